"""Turning a trial's rows into a `Result` and back. No other module knows how findings are laid out in a row."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from operator import attrgetter

from django.db.models import QuerySet
from django.db.models.functions import Substr

from evals_app.grading.findings import Findings, Judgement
from evals_app.models import PackRun, Trial, TrialDetail
from evals_app.models.bulk import insert_rows, update_rows
from evals_app.trials.results import Answer, Claim, Result, TrialSummary
from evals_app.trials.search_columns import SearchColumns, search_columns

CLAIM_FIELDS = ("pk", "pack_run", "position", "case", "repeat")
_ENDING_FIELDS = ("outcome", "error_code", "reason", "started_at", "duration_ms")
_FIGURE_FIELDS = ("score", "scores", "cost_usd", "judge_cost_usd", "user_cost_usd")
# How many trials are in memory at once, with their answers and transcripts.
WHOLE_TRIALS_AT_ONCE = 20


def write_trials(results: Iterable[Result]) -> list[TrialSummary]:
    """Store how these trials ended, and free them from their lease. Returns what was stored."""
    names = (*_ENDING_FIELDS, *_FIGURE_FIELDS)
    read_columns = attrgetter(*names)
    summaries, rows = [], []
    for result in results:
        summary, usage = result.summary, result.findings.usage
        tokens = usage.all_input_tokens + usage.output_tokens
        summaries.append(summary)
        rows.append((*read_columns(summary), *search_columns(result), tokens, None, summary.id))
    update_rows(Trial, (*names, *SearchColumns._fields, "tokens", "lease"), rows)
    return summaries


def write_reuse(results: Iterable[Result]) -> None:
    """Store which of these finished trials are reused. Their earlier judgements are no longer needed."""
    rows = ((result.findings.reused_from, None, result.claim.trial) for result in results)
    update_rows(Trial, ("reused_from", "earlier_judgements"), rows)


def with_earlier_judgements(claims: list[Claim]) -> list[Claim]:
    """For the claims of a run that reuses another."""
    rows = Trial.objects.filter(pk__in=[claim.trial for claim in claims], earlier_judgements__isnull=False)
    stored = {
        pk: {digest: Judgement.from_json(each) for digest, each in (written or {}).items()}
        for pk, written in rows.values_list("pk", "earlier_judgements")
    }
    return [replace(claim, earlier_judgements=stored.get(claim.trial)) for claim in claims]


def write_details(trials: Iterable[tuple[int, Answer, Findings]]) -> None:
    """Store the answer, transcript and findings of each trial, which is given by its row's id."""
    rows = (
        (trial, findings.as_json() | {"answer": answer.facts()}, answer.text, answer.events)
        for trial, answer, findings in trials
    )
    insert_rows(TrialDetail, ("trial", "findings", "answer", "events"), rows, replacing=("trial",))


def read_answer(detail: TrialDetail) -> Answer:
    return Answer.restore(detail.findings["answer"], detail.answer, detail.events)


def read_findings(detail: TrialDetail) -> Findings:
    return Findings.from_json(detail.findings)


def read_result(trial: Trial) -> Result:
    """The whole trial. One that never ran has an empty answer and no findings."""
    result = Result(
        Claim(trial.pk, trial.pack_run_id, trial.position, trial.case, trial.repeat),
        trial.started_at or trial.run.created_at,
        outcome=trial.outcome,
        error_code=trial.error_code,
        reason=trial.reason,
        duration_ms=trial.duration_ms,
        judge_key=trial.judge_key,
    )
    if hasattr(trial, "detail"):
        result.answer, result.findings = read_answer(trial.detail), read_findings(trial.detail)
    return result


def read_results(trials: QuerySet[Trial]) -> Iterator[Result]:
    """As `read_result`, for any number of trials.

    It reads plain rows. A `Trial` and its `TrialDetail` refer to each other, so they would stay in memory until
    the next garbage collection.
    """
    details = ("detail__findings", "detail__answer", "detail__events")
    rows = trials.values_list(*CLAIM_FIELDS, *_ENDING_FIELDS, "run__created_at", *details)
    for row in rows.iterator(WHOLE_TRIALS_AT_ONCE):
        *claim, outcome, error_code, reason, started_at, duration_ms, created_at, findings, text, events = row
        result = Result(
            Claim(*claim),
            started_at or created_at,
            outcome=outcome,
            error_code=error_code,
            reason=reason,
            duration_ms=duration_ms,
        )
        if findings:
            result.answer = Answer.restore(findings["answer"], text, events)
            result.findings = Findings.from_json(findings)
        yield result


def read_brief_results(pack_run: PackRun, answer_characters: int) -> Iterator[Result]:
    """A pack run's trials in the order of its cases, with only the start of each answer and no transcript."""
    excerpt = Substr("detail__answer", 1, answer_characters)
    rows = pack_run.trials.order_by("position", "repeat").values_list(
        *CLAIM_FIELDS, *_ENDING_FIELDS, "detail__findings", excerpt
    )
    for *claim, outcome, error_code, reason, started_at, duration_ms, findings, text in rows.iterator():
        yield Result(
            Claim(*claim),
            started_at or pack_run.created_at,
            Answer(text or ""),
            Findings.from_json(findings) if findings else Findings(),
            outcome,
            error_code,
            reason,
            duration_ms,
        )


def read_summaries(trials: QuerySet[Trial]) -> list[TrialSummary]:
    return [TrialSummary._make(row) for row in trials.values_list(*TrialSummary._fields)]


def with_masked_answers(trials: QuerySet[Trial]) -> list[int]:
    """The ids of those trials whose stored answer had a secret masked in it."""
    details = TrialDetail.objects.filter(trial__in=trials).values_list("pk", "findings")
    return [pk for pk, findings in details.iterator() if findings["answer"]["is_masked"]]
