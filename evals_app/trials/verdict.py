"""From an answer, its checks and the judge's score to an outcome."""

import asyncio
from dataclasses import replace

from evals_app.grading.assertions import NamedAssertions, check_all
from evals_app.grading.checks import check_label
from evals_app.grading.evidence import TURN_END, Evidence
from evals_app.grading.judge import JudgeError, Submission
from evals_app.packs.pack import Case, Rubric, Task
from evals_app.trials.results import Answer, Result
from harnesses_app.lib.text import Json, quoted
from harnesses_app.runtime.providers.base import Stop

# Nearly every pattern finishes in this time, and so can run on the event loop.
QUICK_PATTERN_S = 0.02


def evidence_of(case: Case, answer: Answer) -> Evidence:
    return Evidence(
        answer.text,
        events=answer.events,
        documents=case.documents,
        cost_usd=answer.usage.cost_usd,
        duration_s=answer.duration_ms / 1000,
    )


def submission_of(task: Task, rubric: Rubric, evidence: Evidence, domain_context: str) -> Submission:
    """The judge scores the last reply, and reads the conversation before it as part of the task."""
    replies = [event["data"]["answer"] for event in evidence.events if event["type"] == TURN_END]
    exchanges = (
        f"## The agent replied\n{reply}\n\n## The user then said\n{said}"
        for reply, said in zip(replies[:-1], task.turns, strict=False)
    )
    asked = "\n\n".join([task.description, *exchanges])
    return Submission(asked, task.expected_output, rubric.text, evidence.answer, domain_context)


async def run_checks(assertions: NamedAssertions, evidence: Evidence) -> list[Json]:
    checks = check_all(assertions, replace(evidence, patience_s=QUICK_PATTERN_S))
    if any(check.get("error_code") == "regex_timeout" for check in checks):
        checks = await asyncio.to_thread(check_all, assertions, evidence)
    return checks


def decide(result: Result, case: Case, judge_error: JudgeError | None) -> Result:
    """A proven failure stands, even where something else could not be graded."""
    failures = [*_answer_faults(result, case), *_check_faults(result), *_score_faults(result, case)]
    unknowns = [
        (c["error_code"], f"{check_label(c)}: {c['found']}") for c in result.checks if "error_code" in c
    ]
    if judge_error:
        unknowns.append((judge_error.code, str(judge_error)))
    if failures:
        return result.end("fail", "; ".join(failures + [reason for _, reason in unknowns]))
    if unknowns:
        return result.end("error", "; ".join(reason for _, reason in unknowns), unknowns[0][0])
    if not case.can_fail:
        result.relaxed.append("no_checks")
    return result.end("pass")


def _answer_faults(result: Result, case: Case) -> list[str]:
    answer = result.answer
    if answer.stop is Stop.REFUSED:
        return [f"the model refused: {quoted(answer.detail, 200)}"]
    if answer.stop is Stop.STEP_LIMIT:
        return [f"the agent reached its step limit of {answer.detail} without answering"]
    if answer.stop is Stop.TRUNCATED:
        if not answer.text:
            return [f"the answer was cut off by {answer.detail} while it was still empty"]
        if not case.settings.get("allow_truncated"):
            return [f"the answer was cut off by {answer.detail}"]
        result.relaxed.append("allow_truncated")
    return [] if answer.text else ["the answer is empty"]


def _check_faults(result: Result) -> list[str]:
    failed = (check for check in result.checks if not check["pass"] and "error_code" not in check)
    return [f"{check_label(check)}: wanted {check['wanted']}, found {check['found']}" for check in failed]


def _score_faults(result: Result, case: Case) -> list[str]:
    rubric, verdict = case.scenario.rubric, result.verdict or {}
    if rubric is None or verdict.get("score") is None or verdict["score"] >= rubric.min_score:
        return []
    said = f" ({quoted(verdict['verdict'], 200)})" if verdict["verdict"] else ""
    return [f"min_score: wanted at least {rubric.min_score:g}, found {verdict['score']:g}{said}"]
