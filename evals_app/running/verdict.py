"""From an answer, its checks and the judge's score to an outcome."""

import asyncio

from evals_app.grading.assertions import NamedAssertions, check_all
from evals_app.grading.checks import Evidence
from evals_app.grading.judge import JudgeError
from evals_app.packs.pack import Case
from evals_app.running.results import Answer, Result
from harnesses_app.runtime.providers.base import Stop
from harnesses_app.runtime.text import Json, quoted

# Nearly every pattern finishes in this time, and so can run on the event loop.
QUICK_PATTERN_S = 0.02


async def run_checks(assertions: NamedAssertions, answer: Answer) -> list[Json]:
    checks = check_all(assertions, Evidence(answer.text, QUICK_PATTERN_S))
    if any("timed_out" in check for check in checks):
        checks = await asyncio.to_thread(check_all, assertions, Evidence(answer.text))
    return checks


def decide(result: Result, case: Case, judge_error: JudgeError | None) -> Result:
    """A proven failure stands, even where something else could not be graded."""
    scenario = case.scenario
    failures = [*_answer_faults(result, case), *_check_faults(result), *_score_faults(result, case)]
    unknowns = [
        ("regex_timeout", f"{c['name']}: {c['found']}. Simplify the pattern")
        for c in result.checks
        if "timed_out" in c
    ]
    if judge_error:
        unknowns.append((judge_error.code, str(judge_error)))
    if failures:
        return result.end("fail", "; ".join(failures + [reason for _, reason in unknowns]))
    if unknowns:
        return result.end("error", "; ".join(reason for _, reason in unknowns), unknowns[0][0])
    if not scenario.can_fail:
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
    failed = (check for check in result.checks if not check["pass"] and "timed_out" not in check)
    return [f"{check['name']}: wanted {check['wanted']}, found {check['found']}" for check in failed]


def _score_faults(result: Result, case: Case) -> list[str]:
    rubric, verdict = case.scenario.rubric, result.verdict or {}
    if rubric is None or verdict.get("score") is None or verdict["score"] >= rubric.min_score:
        return []
    said = f" ({quoted(verdict['verdict'], 200)})" if verdict["verdict"] else ""
    return [f"min_score: wanted at least {rubric.min_score:g}, found {verdict['score']:g}{said}"]
