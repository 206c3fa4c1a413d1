"""Storing results. Callers hold the run's lock, so rows, totals and statistics change together."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from django.db.models import F

from evals_app.grading.outcomes import Outcome
from evals_app.models import PackRun, Run, Trial
from evals_app.models.runs import TOTAL_BY_OUTCOME
from evals_app.runs.results import read_summaries, write_details, write_reuse, write_trials
from evals_app.statistics.intervals import pack_interval
from evals_app.statistics.policy import FORGIVABLE_SKIP, forgiven_failures
from evals_app.statistics.score_means import ScoreMeans
from evals_app.trends import case_totals
from evals_app.trends.removals import mark_removed_after
from evals_app.trials import figures
from evals_app.trials.results import Result, TrialSummary


def lock_run(run_id: str) -> Run:
    """Call this inside a transaction. On SQLite, the transaction's write lock does the job of the row lock."""
    return Run.objects.select_for_update().defer("warnings").get(pk=run_id)


def lock_run_if_free(run_id: str) -> Run | None:
    """As `lock_run`, but None if another transaction holds the lock."""
    return Run.objects.select_for_update(skip_locked=True).defer("warnings").filter(pk=run_id).first()


def record(run: Run, results: Sequence[Result]) -> None:
    """Store finished trials, and add them to the totals of their run, their packs and their cases."""
    if not results:
        return
    summaries = write_trials(results)
    write_details((result.claim.trial, result.answer, result.findings) for result in results)
    if run.is_rubric_try:
        # Without these keys, no label finds the trials, and they count in no judge's standing.
        Trial.objects.filter(pk__in=[each.id for each in summaries]).update(answer_key="", judge_key="")
    if run.may_reuse:
        write_reuse(results)
    changes = _increments(results)
    if limit := run.options.get("max_cost"):
        run.spent_usd += sum(result.cost(if_unknown=limit) for result in results)
        changes["spent_usd"] = run.spent_usd
    Run.objects.filter(pk=run.pk).update(**changes)
    by_pack_run: dict[int, list[Result]] = defaultdict(list)
    for result in results:
        by_pack_run[result.claim.pack_run].append(result)
    for pack_run, found in by_pack_run.items():
        PackRun.objects.filter(pk=pack_run).update(**_increments(found))
    case_totals.count(run, summaries)


def _increments(results: Sequence[Result]) -> dict[str, object]:
    counts = Counter(TOTAL_BY_OUTCOME[result.outcome] for result in results)
    return {total: F(total) + count for total, count in counts.items()}


def recount(run: Run) -> None:
    """Set the run's totals, and each pack's totals and figures, from the trial rows."""
    by_pack_run: dict[int, list[TrialSummary]] = defaultdict(list)
    for trial in read_summaries(run.trials.all()):
        by_pack_run[trial.pack_run].append(trial)
    # A pass rate over earlier failures would be a dip that says nothing about the pack.
    may_be_in_trends = (
        run.feeds_stats and run.status == Run.Status.FINISHED and not run.options.get("only_failed")
    )
    run_totals: Counter[str] = Counter()
    for pack_run in run.pack_runs.defer("snapshot", "sealed_servers").order_by("pack_id"):
        trials = by_pack_run[pack_run.pk]
        totals = _totals(pack_run, trials, allow_skips=run.options["allow_skips"])
        totals["reused"] = pack_run.trials.reused().count() if run.may_reuse else 0
        is_in_trends = may_be_in_trends and not totals["reused"]
        PackRun.objects.filter(pk=pack_run.pk).update(is_in_trends=is_in_trends, **totals, **_figures(trials))
        run_totals.update(totals)
        if run.feeds_stats and not run.is_active:
            mark_removed_after(pack_run, {trial.case for trial in trials})
    for name, total in run_totals.items():
        setattr(run, name, total)
    run.save(update_fields=list(run_totals))


def _totals(pack_run: PackRun, trials: list[TrialSummary], *, allow_skips: bool) -> dict[str, int]:
    outcomes = Counter(trial.outcome for trial in trials)
    skips = Counter(trial.error_code for trial in trials if trial.outcome == Outcome.SKIP)
    forgiven_skips = skips[FORGIVABLE_SKIP] if allow_skips else 0
    floor = pack_run.floor_given(outcomes, forgiven_skips)
    endings = ((trial.case, trial.outcome) for trial in trials)
    forgiven = forgiven_failures(endings, pack_run.min_pass_rates, floor)
    return {
        **{total: outcomes[outcome] for outcome, total in TOTAL_BY_OUTCOME.items()},
        "forgiven": sum(forgiven.values()),
        "forgiven_skips": forgiven_skips,
    }


def _figures(trials: list[TrialSummary]) -> dict[str, object]:
    interval = pack_interval(list(figures.passes_by_case(trials).values()))
    costs = (cost for trial in trials for cost in (trial.cost_usd, trial.judge_cost_usd, trial.user_cost_usd))
    means = ScoreMeans()
    for trial in trials:
        means.add(trial.outcome, trial.named_scores)
    return {
        **means.figures(),
        "pass_rate": interval and interval.rate,
        "pass_rate_low": interval and interval.low,
        "pass_rate_high": interval and interval.high,
        "mean_score": figures.mean_score(trials),
        "median_ms": figures.median_ms(trials),
        "cost_usd": figures.total_cost(costs),
    }
