"""Grading a trial's answer: first its assertions, then the judge."""

import time
from dataclasses import replace

from evals_app.grading.evidence import TURN_END, Evidence, Services
from evals_app.grading.findings import JUDGE_OFF
from evals_app.grading.grader import run_checks
from evals_app.grading.judge import JudgeError, Submission, ask_judge
from evals_app.packs.pack import Rubric
from evals_app.trials.attempt import Attempt
from evals_app.trials.decision import decide
from evals_app.trials.step import out_of_time
from harnesses_app.runtime.providers.base import CallLog, ProviderError, Stop
from harnesses_app.runtime.providers.client import ClientPool


async def grade(attempt: Attempt, pool: ClientPool, *, judges_failures: bool) -> None:
    """Fill in the result's findings and outcome. Without `judges_failures`, a failed check spares the judge."""
    answer, findings = attempt.result.answer, attempt.result.findings
    log = CallLog(usage=findings.judge_usage)
    evidence = Evidence(
        answer.text,
        events=answer.events,
        documents=attempt.case.documents,
        cost_usd=answer.usage.cost_usd,
        duration_s=answer.duration_ms / 1000,
        inputs=attempt.case.inputs | attempt.case.structures,
        reference=attempt.case.reference,
        services=Services(pool, log, attempt.frozen.pack.texts),
        is_own_agent=bool(attempt.frozen.snapshot.model.external),
    )
    findings.checks = await run_checks(attempt.assertions, evidence)
    findings.judge_usage = log.usage
    findings.warnings += log.warnings
    for check in findings.checks:
        findings.warnings += [f"{attempt.case.name}, {check.label}: {warning}" for warning in check.warnings]
    rubric, judge_error = attempt.case.scenario.rubric, None
    if rubric and (judges_failures or all(check.passed for check in findings.checks)):
        if not attempt.frozen.options.use_judge:
            findings.judgement = JUDGE_OFF
            findings.relaxed.append("judge_off")
        elif answer.text and answer.stop is not Stop.REFUSED:
            judge_error = await _judge(attempt, pool, rubric, _submission(attempt, rubric, evidence))
    decide(attempt.result, attempt.case, judge_error)


def _submission(attempt: Attempt, rubric: Rubric, evidence: Evidence) -> Submission:
    """The judge scores the last reply, and reads the conversation before it as part of the task."""
    task = attempt.task
    replies = [event["data"]["answer"] for event in evidence.events if event["type"] == TURN_END]
    parts = [task.description]
    for reply, said in zip(replies[:-1], task.turns, strict=False):
        parts.append(f"## The agent replied\n{reply}\n\n## The user then said\n{said}")
    context = attempt.frozen.snapshot.domain_context
    return Submission("\n\n".join(parts), task.expected_output, rubric.text, evidence.answer, context)


async def _judge(
    attempt: Attempt, pool: ClientPool, rubric: Rubric, submission: Submission
) -> JudgeError | None:
    result, findings = attempt.result, attempt.result.findings
    choice, timeout_s = attempt.frozen.snapshot.judge(rubric), attempt.frozen.timeout_s(attempt.case)
    log, error = CallLog(usage=findings.judge_usage), None
    started = time.monotonic()
    try:
        judge = await pool.client(choice)
        await attempt.slot.move_to(judge.throttle)
        # Time spent waiting for a slot, or on an answer from an earlier attempt, is not counted.
        started = time.monotonic()
        spent_s = 0 if result.claim.answer else result.answer.duration_ms / 1000
        async with log.time_limit(timeout_s - spent_s):
            judgement = await ask_judge(judge, submission, log)
    except ProviderError as failure:
        error = JudgeError.unasked(failure)
    except TimeoutError:
        error = JudgeError("judge_timeout", out_of_time("the judge", timeout_s, log))
    except JudgeError as failure:
        error = failure
    if error:
        judgement = error.judgement
    findings.judgement = replace(judgement, model=choice.label, min_score=rubric.min_score)
    findings.judge_usage = log.usage
    findings.warnings += log.warnings
    result.duration_ms += max(round((time.monotonic() - started - log.waited_s) * 1000), 0)
    return error
