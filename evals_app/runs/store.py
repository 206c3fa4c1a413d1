"""Storing results. Callers hold the run's lock, so rows, totals and statistics change together."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import F

from evals_app.models import PackRun, Run, Trial, TrialDetail
from evals_app.models.bulk import insert_rows, update_rows
from evals_app.models.runs import TOTAL_BY_OUTCOME
from evals_app.statistics.intervals import pack_interval, pass_counts
from evals_app.statistics.policy import forgiven_failures
from evals_app.trends import case_totals
from evals_app.trials.results import Result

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
    changes = _increments(results)
    if limit := run.options.get("max_cost"):
        run.spent_usd = changes["spent_usd"] = run.spent_usd + sum(
            result.cost(if_unknown=limit) for result in results
        )
    Run.objects.filter(pk=run.pk).update(**changes)
    for pack_run, found in by_pack_run.items():
        PackRun.objects.filter(pk=pack_run).update(**_increments(found))
    case_totals.count(run, [_tally(result) for result in results])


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


def _tally(result: Result) -> case_totals.Tally:
    claim = result.claim
    return case_totals.Tally(
        claim.pack_run, claim.case, claim.trial, result.outcome, result.error_code, result.started_at
    )


def _increments(results: Sequence[Result]) -> dict[str, object]:
    counts = Counter(TOTAL_BY_OUTCOME[result.outcome] for result in results)
    return {total: F(total) + count for total, count in counts.items()}


def recount(run: Run) -> None:
    """Set the totals, and each pack's figures, from the trial rows."""
    rates = dict(run.pack_runs.values_list("pk", "min_pass_rates"))
    rows: dict[int, list[_Done]] = {pk: [] for pk in rates}
    for row in map(_Done._make, run.trials.exclude(outcome="").values_list(*_Done._fields)):
        rows[row.pack_run].append(row)
    is_in_trends = run.feeds_stats and run.status == Run.Status.FINISHED
    forgiven = {pack_run: _forgiven(done, rates[pack_run]) for pack_run, done in rows.items()}
    for pack_run, done in rows.items():
        PackRun.objects.filter(pk=pack_run).update(
            is_in_trends=is_in_trends, forgiven=forgiven[pack_run], **_totals(done), **_figures(done)
        )
    totals = _totals([row for done in rows.values() for row in done]) | {"forgiven": sum(forgiven.values())}
    vars(run).update(totals)
    run.save(update_fields=list(totals))


class _Done(NamedTuple):
    pack_run: int
    case: str
    outcome: str
    score: float | None
    duration_ms: int
    cost_usd: float | None
    judge_cost_usd: float | None


def _forgiven(done: list[_Done], rates: dict[str, float]) -> int:
    return sum(forgiven_failures(((row.case, row.outcome) for row in done), rates).values())


def _totals(done: list[_Done]) -> dict[str, int]:
    counts = Counter(row.outcome for row in done)
    return {total: counts[outcome] for outcome, total in TOTAL_BY_OUTCOME.items()}


def _figures(done: list[_Done]) -> dict[str, float | None]:
    graded = [row for row in done if row.outcome in ("pass", "fail")]
    interval = pack_interval(list(pass_counts((row.case, row.outcome) for row in graded).values()))
    scores = [row.score for row in graded if row.score is not None]
    durations = sorted(row.duration_ms for row in graded)
    costs = [cost for row in done for cost in (row.cost_usd, row.judge_cost_usd)]
    return dict(
        zip(("pass_rate", "pass_rate_low", "pass_rate_high"), interval or [None] * 3, strict=True)
    ) | {
        "mean_score": sum(scores) / len(scores) if scores else None,
        "median_ms": durations[len(durations) // 2] if durations else None,
        "cost_usd": None if None in costs else sum(filter(None, costs)),
    }
