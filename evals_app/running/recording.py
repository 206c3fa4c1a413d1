"""Storing results. Callers hold the run's lock, so rows, totals and statistics change together."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from django.db.models import Count, F

from evals_app import stats
from evals_app.models import PackRun, Run, Trial, TrialDetail
from evals_app.models.bulk import insert_rows, update_rows
from evals_app.models.runs import TOTAL_BY_OUTCOME
from evals_app.running.results import Result

_TRIAL_FIELDS = (
    "lease",
    "outcome",
    "error_code",
    "reason",
    "score",
    "started_at",
    "duration_ms",
    "tokens",
    "cost_usd",
    "judge_cost_usd",
)


def lock_run(run_id: str) -> Run:
    """Inside a transaction. SQLite's write lock does the same job without a row lock."""
    return Run.objects.select_for_update().defer("warnings").get(pk=run_id)


def record(run: Run, results: Sequence[Result]) -> None:
    if not results:
        return
    update_rows(Trial, _TRIAL_FIELDS, map(_trial_row, results))
    details = ((r.claim.trial, r.findings(), r.answer.text, r.answer.events) for r in results)
    insert_rows(TrialDetail, ("trial", "findings", "answer", "events"), details, replacing=("trial",))
    by_pack_run: dict[int, list[Result]] = defaultdict(list)
    for result in results:
        by_pack_run[result.claim.pack_run].append(result)
    Run.objects.filter(pk=run.pk).update(**_increments(results))
    for pack_run, found in by_pack_run.items():
        PackRun.objects.filter(pk=pack_run).update(**_increments(found))
    stats.count(run, [_tally(result) for result in results])


def _trial_row(result: Result) -> tuple[object, ...]:
    return (
        None,
        result.outcome,
        result.error_code,
        result.reason,
        result.verdict and result.verdict["score"],
        result.started_at,
        result.duration_ms,
        result.usage.all_input_tokens + result.usage.output_tokens,
        result.usage.cost_usd,
        result.judge_usage.cost_usd,
        result.claim.trial,
    )


def _tally(result: Result) -> stats.Tally:
    claim = result.claim
    return stats.Tally(
        claim.pack_run, claim.case, claim.trial, result.outcome, result.error_code, result.started_at
    )


def _increments(results: Sequence[Result]) -> dict[str, object]:
    counts = Counter(TOTAL_BY_OUTCOME[result.outcome] for result in results)
    return {total: F(total) + count for total, count in counts.items()}


def recount(run: Run) -> None:
    """Set the totals from the trial rows."""
    zero = dict.fromkeys(TOTAL_BY_OUTCOME.values(), 0)
    totals = {pk: dict(zero) for pk in run.pack_runs.values_list("pk", flat=True)}
    for pack_run, outcome, count in (
        run.trials.exclude(outcome="").values_list("pack_run", "outcome").annotate(n=Count("*"))
    ):
        totals[pack_run][TOTAL_BY_OUTCOME[outcome]] = count
    for pack_run, counts in totals.items():
        PackRun.objects.filter(pk=pack_run).update(**counts)
    for total in zero:
        setattr(run, total, sum(counts[total] for counts in totals.values()))
    run.save(update_fields=list(zero))
