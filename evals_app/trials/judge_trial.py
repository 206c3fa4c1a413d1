"""Having the judge score a trial's answer on each criterion."""

import time
from dataclasses import replace

from evals_app.grading.findings import Judgement
from evals_app.grading.judge import JudgeError, Submission, ask_judge
from evals_app.packs.pack import Rubric
from evals_app.trials.attempt import Attempt
from evals_app.trials.step import out_of_time
from evals_app.trials.stored_judgements import still_true
from evals_app.trials.submissions import submissions_of
from harnesses_app.runtime.providers.base import CallLog, ProviderError
from harnesses_app.runtime.providers.choice import ModelChoice
from harnesses_app.runtime.providers.client import ClientPool


async def judge_trial(attempt: Attempt, pool: ClientPool, rubric: Rubric) -> dict[str, JudgeError]:
    """Put the judgement in the result's findings, and return the errors, by the name of their criterion.

    A criterion that the claim already has a judgement on is not asked about again.
    """
    result, findings = attempt.result, attempt.result.findings
    choice, kept = attempt.frozen.snapshot.judge(rubric), result.claim.judgements
    submissions = submissions_of(attempt.frozen, attempt.case, attempt.task, result.answer)
    if result.claim.earlier_judgements:
        kept = {**still_true(result.claim.earlier_judgements, submissions), **kept}
    unjudged = {name: submission for name, submission in submissions.items() if name not in kept}
    replies = await _ask(attempt, pool, choice, unjudged) if unjudged else {}
    errors = {name: reply for name, reply in replies.items() if isinstance(reply, JudgeError)}
    judgements = {}
    for criterion in rubric.calls:
        reply = kept.get(criterion.name) or replies[criterion.name]
        judgement = reply.judgement if isinstance(reply, JudgeError) else reply
        judgements[criterion.name] = replace(judgement, model=choice.label, min_score=criterion.min_score)
    if rubric.criteria:
        findings.judgement = _combined(judgements, choice.label, rubric.min_mean)
    else:
        (findings.judgement,) = judgements.values()
    return errors


async def _ask(
    attempt: Attempt, pool: ClientPool, choice: ModelChoice, submissions: dict[str, Submission]
) -> dict[str, Judgement | JudgeError]:
    """One call after another, since the trial holds one slot. A failed call does not keep the rest from being made."""
    result, timeout_s = attempt.result, attempt.frozen.timeout_s(attempt.case)
    log = CallLog(usage=result.findings.judge_usage)
    replies: dict[str, Judgement | JudgeError] = {}
    started = time.monotonic()
    try:
        judge = await pool.client(choice)
        await attempt.slot.move_to(judge.throttle)
        # Time spent waiting for a slot, or on an answer from an earlier attempt, is not counted.
        started = time.monotonic()
        spent_s = 0 if result.claim.answer else result.answer.duration_ms / 1000
        async with log.time_limit(timeout_s - spent_s):
            for name, submission in submissions.items():
                try:
                    replies[name] = await ask_judge(judge, submission, log)
                except JudgeError as error:
                    replies[name] = error
    except ProviderError as error:
        replies = dict.fromkeys(submissions, JudgeError.unasked(error))
    except TimeoutError:
        late = JudgeError("judge_timeout", out_of_time("the judge", timeout_s, log))
        replies = {name: replies.get(name, late) for name in submissions}
    result.findings.judge_usage = log.usage
    result.findings.warnings += log.warnings
    result.duration_ms += max(round((time.monotonic() - started - log.waited_s) * 1000), 0)
    return replies


def _combined(judgements: dict[str, Judgement], model: str, min_mean: float | None) -> Judgement:
    """The mean of the criteria's scores. If one has none, neither has the whole."""
    whole = Judgement(model=model, min_score=min_mean, criteria=judgements)
    errors = [f"{name}: {each.error}" for name, each in judgements.items() if each.error]
    if errors:
        return replace(whole, verdict="error", error="; ".join(errors))
    scores = [each.score or 0 for each in judgements.values()]
    verdict = " ".join(f"{name}: {each.verdict}" for name, each in judgements.items() if each.verdict)
    # Rounded, so that the mean of 0.7 and 0.9 is not just under 0.8.
    return replace(whole, score=round(sum(scores) / len(scores), 10), verdict=verdict)
