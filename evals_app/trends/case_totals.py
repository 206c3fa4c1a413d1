"""`user_harness_stats`: lifetime totals and a rolling window for each case, kept per model."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from evals_app.grading.outcomes import Outcome, original_status
from evals_app.models import CaseStats, Run
from evals_app.models.bulk import insert_rows
from evals_app.models.stats import COUNTER_BY_OUTCOME
from evals_app.trends.removals import lock_stats
from evals_app.trends.windows import DERIVED, WINDOW, derived_columns, trimmed
from evals_app.trials.results import TrialSummary
from harnesses_app.lib.batches import batches
from harnesses_app.lib.text import Json

_FIELDS = (
    *("pack", "model", "case", *COUNTER_BY_OUTCOME.values()),
    *("last_outcome", "last_at", "frozen_at", "window", "overflow", "removed", "is_cleared"),
)
_KEYS_PER_QUERY = 900


def count(run: Run, trials: Sequence[TrialSummary]) -> None:
    _apply(run, trials, +1)


def withdraw(run: Run, trials: Sequence[TrialSummary]) -> None:
    """Take back trials that are about to be retried, so that each counts once."""
    _apply(run, trials, -1)


def _apply(run: Run, trials: Sequence[TrialSummary], change: int) -> None:
    if not (run.feeds_stats and run.options["record_stats"]):
        return
    if run.may_reuse:
        trials = _fresh(run, trials)
    by_pack_run: dict[int, list[TrialSummary]] = defaultdict(list)
    for trial in trials:
        # Missing credentials say something about the agent. A trial that was never reached does not.
        if trial.outcome != Outcome.SKIP or trial.error_code == "no_credentials":
            by_pack_run[trial.pack_run].append(trial)
    packs = run.pack_runs.filter(pk__in=by_pack_run).order_by("pack_id").values_list("pack", "model", "pk")
    for pack, model, pack_run in packs:
        lock_stats(pack)
        for batch in batches(by_pack_run[pack_run], _KEYS_PER_QUERY):
            _update(run, pack, model, batch, change)


def _fresh(run: Run, trials: Sequence[TrialSummary]) -> list[TrialSummary]:
    """A reused trial says nothing that the run which paid for it has not said."""
    reused: set[int] = set()
    for ids in batches((trial.id for trial in trials), _KEYS_PER_QUERY):
        reused.update(run.trials.reused().filter(pk__in=ids).values_list("pk", flat=True))
    return [trial for trial in trials if trial.id not in reused]


def _update(run: Run, pack: int, model: str, trials: list[TrialSummary], change: int) -> None:
    stored = CaseStats.objects.filter(pack=pack, model=model, case__in={trial.case for trial in trials})
    rows: dict[str, dict[str, Any]] = {row["case"]: dict(row) for row in stored.values(*_FIELDS)}
    # A retry or a resume tests the setup that its run froze, so its trials are as old as the run.
    frozen_at = run.created_at.timestamp()
    for trial in trials:
        at = trial.started_at or run.created_at
        if trial.case not in rows:
            key = {"pack": pack, "model": model, "case": trial.case}
            zeros = dict.fromkeys(COUNTER_BY_OUTCOME.values(), 0)
            last = {"last_outcome": trial.outcome, "last_at": at, "frozen_at": frozen_at}
            empty = {"window": [], "overflow": [], "removed": "", "is_cleared": False}
            rows[trial.case] = key | zeros | last | empty
        row, counter = rows[trial.case], COUNTER_BY_OUTCOME[trial.outcome]
        row[counter] = max(row[counter] + change, 0)
        if change < 0:
            row["window"] = [entry for entry in row["window"] if entry[1] != trial.id]
            continue
        if frozen_at > row["frozen_at"]:
            row["removed"] = ""
        if (frozen_at, at) >= (row["frozen_at"], row["last_at"]):
            row.update(last_outcome=trial.outcome, last_at=at, frozen_at=frozen_at, is_cleared=False)
        if trial.outcome != Outcome.SKIP:
            row["window"].append([frozen_at, trial.id, trial.outcome])
    values = []
    for row in rows.values():
        row["window"], row["overflow"] = trimmed(row["window"], row["overflow"])
        values.append([*(row[name] for name in _FIELDS), *derived_columns(row["window"], row["overflow"])])
    insert_rows(CaseStats, (*_FIELDS, *DERIVED), values, replacing=("pack", "model", "case"))


def stats_rows(org_id: str, *, agent_id: str | None = None, model: str | None = None) -> list[CaseStats]:
    rows = (
        CaseStats.objects.filter(pack__org=org_id)
        .select_related("pack")
        .order_by("pack__agent_id", "case", "model")
    )
    rows = rows.filter(pack__agent_id=agent_id) if agent_id else rows
    return list(rows.filter(model=model) if model else rows)


def user_harness_stats(
    org_id: str, *, agent_id: str | None = None, model: str | None = None
) -> dict[str, Json]:
    return stats_by_case(stats_rows(org_id, agent_id=agent_id, model=model))


def stats_by_case(rows: Iterable[CaseStats]) -> dict[str, Json]:
    """By `<agent id>::<case>`. Each entry covers all models, and has each model's own under `models`."""
    by_case: dict[str, list[CaseStats]] = defaultdict(list)
    for row in rows:
        by_case[f"{row.pack.agent_id}::{row.case}"].append(row)
    return {
        key: summarise(found) | {"models": {row.model: summarise([row]) for row in found}}
        for key, found in by_case.items()
    }


def summarise(rows: Sequence[CaseStats]) -> Json:
    last = max(rows, key=lambda row: (row.frozen_at, row.last_at))
    totals = {name: sum(getattr(row, name) for row in rows) for name in COUNTER_BY_OUTCOME.values()}
    window = [outcome for _, _, outcome in sorted(entry for row in rows for entry in row.window)[-WINDOW:]]
    return {
        "last_status": original_status(last.last_outcome),
        "last_ts": last.last_at.isoformat(),
        "harness_pack": last.pack.name,
        "runs": totals["passes"] + totals["failures"],
        **totals,
        "last_outcome": last.last_outcome,
        **_rolling(window),
    }


def _rolling(window: Iterable[str]) -> Json:
    outcomes = list(window)
    passes = outcomes.count(Outcome.PASS)
    graded = passes + outcomes.count(Outcome.FAIL)
    return {
        "rolling_runs": graded,
        "rolling_passes": passes,
        "rolling_failures": graded - passes,
        "rolling_errors": outcomes.count(Outcome.ERROR),
        "rolling_pass_rate": passes / graded if graded else None,
        "rolling_outcomes": outcomes,
    }
