"""Grading a trial's answer: first its assertions, then the judge."""

from evals_app.grading.evidence import Evidence, Services
from evals_app.grading.findings import JUDGE_OFF
from evals_app.grading.grader import run_checks
from evals_app.trials.attempt import Attempt
from evals_app.trials.decision import decide
from evals_app.trials.judge_trial import judge_trial
from evals_app.trials.opening import history_length
from evals_app.trials.results import Answer
from evals_app.trials.similarity import TrialSimilarity
from harnesses_app.runtime.providers.base import CallLog, Stop
from harnesses_app.runtime.providers.client import ClientPool


def can_be_judged(answer: Answer) -> bool:
    return bool(answer.text) and answer.stop is not Stop.REFUSED


async def grade(attempt: Attempt, pool: ClientPool, *, judges_failures: bool) -> None:
    """Fill in the result's findings and outcome. Without `judges_failures`, a failed check spares the judge."""
    answer, findings = attempt.result.answer, attempt.result.findings
    log = CallLog(usage=findings.judge_usage)
    similarity = TrialSimilarity(attempt, pool, log)
    evidence = Evidence(
        answer.text,
        events=answer.events,
        start=history_length(answer.events),
        documents=attempt.case.documents,
        cost_usd=answer.usage.cost_usd,
        duration_s=answer.duration_ms / 1000,
        inputs=attempt.case.inputs | attempt.case.structures,
        reference=attempt.case.reference,
        services=Services(pool, log, attempt.frozen.pack.texts, similarity=similarity.measure),
        is_own_agent=bool(attempt.frozen.snapshot.model.external),
    )
    findings.checks = await run_checks(attempt.assertions, evidence)
    findings.judge_usage = log.usage
    findings.warnings += log.warnings
    for check in findings.checks:
        findings.warnings += [f"{attempt.case.name}, {check.label}: {warning}" for warning in check.warnings]
    rubric, judge_errors = attempt.frozen.snapshot.rubric(attempt.case), {}
    if rubric and (judges_failures or all(check.passed for check in findings.checks)):
        if not attempt.frozen.options.use_judge:
            findings.judgement = JUDGE_OFF
            findings.relaxed.append("judge_off")
        elif can_be_judged(answer):
            attempt.result.judge_key = attempt.frozen.judge_key(attempt.case)
            judge_errors = await judge_trial(attempt, pool, rubric)
    decide(attempt.result, attempt.case, judge_errors)
