"""`user_harness_stats`: lifetime totals and a rolling window for each case, kept per model."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any

from django.db import connection

from evals_app.grading.outcomes import Outcome, original_status
from evals_app.models import CaseStats, Run, StoredPack
from evals_app.models.bulk import insert_rows, update_rows
from evals_app.models.stats import COUNTER_BY_OUTCOME
from evals_app.trials.results import TrialSummary
from harnesses_app.lib.text import Json

WINDOW = 20
# After this many equal outcomes in a row, a case is not called flaky.
SETTLED = 5
_FIELDS = ("pack", "model", "case", *COUNTER_BY_OUTCOME.values(), "last_outcome", "last_at", "window")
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
        if connection.features.has_select_for_update:
            # Another run of this pack may be storing results too.
            StoredPack.objects.select_for_update(no_key=True).values("pk").get(pk=pack)
        found = by_pack_run[pack_run]
        for start in range(0, len(found), _KEYS_PER_QUERY):
            _update(run, pack, model, found[start : start + _KEYS_PER_QUERY], change)


def _fresh(run: Run, trials: Sequence[TrialSummary]) -> list[TrialSummary]:
    """A reused trial says nothing that the run which paid for it has not said."""
    reused: set[int] = set()
    for start in range(0, len(trials), _KEYS_PER_QUERY):
        ids = [trial.id for trial in trials[start : start + _KEYS_PER_QUERY]]
        reused.update(run.trials.reused().filter(pk__in=ids).values_list("pk", flat=True))
    return [trial for trial in trials if trial.id not in reused]


def _update(run: Run, pack: int, model: str, trials: list[TrialSummary], change: int) -> None:
    stored = CaseStats.objects.filter(pack=pack, model=model, case__in={trial.case for trial in trials})
    rows: dict[str, dict[str, Any]] = {row["case"]: dict(row) for row in stored.values(*_FIELDS)}
    for trial in trials:
        at = trial.started_at or run.created_at
        if trial.case not in rows:
            key = {"pack": pack, "model": model, "case": trial.case}
            zeros = dict.fromkeys(COUNTER_BY_OUTCOME.values(), 0)
            rows[trial.case] = key | zeros | {"window": [], "last_at": at, "last_outcome": trial.outcome}
        row, counter = rows[trial.case], COUNTER_BY_OUTCOME[trial.outcome]
        row[counter] = max(row[counter] + change, 0)
        if change < 0:
            row["window"] = [entry for entry in row["window"] if entry[1] != trial.id]
            continue
        if at >= row["last_at"]:
            row["last_outcome"], row["last_at"] = trial.outcome, at
        if trial.outcome != Outcome.SKIP:
            window = sorted([*row["window"], [at.timestamp(), trial.id, trial.outcome]])
            row["window"] = window[-WINDOW:]
    values = ([*(row[name] for name in _FIELDS), *_window_columns(row["window"])] for row in rows.values())
    names = (*_FIELDS, "rolling_passes", "rolling_runs", "trouble")
    insert_rows(CaseStats, names, values, replacing=("pack", "model", "case"))


def _window_columns(window: list[Any]) -> tuple[int, int, str]:
    """The values of rolling_passes, rolling_runs and trouble."""
    letters = "".join([entry[2][0] for entry in window])
    return letters.count("p"), len(letters) - letters.count("e"), trouble_in(letters)


@lru_cache(maxsize=4096)
def trouble_in(outcomes: str) -> str:
    """`outcomes` has each trial's first letter, oldest first."""
    if outcomes.endswith("e"):
        return CaseStats.Trouble.ERRORING
    streaks = [len(list(same)) for _, same in groupby(outcomes.replace("e", ""))]
    if not outcomes.endswith("f"):
        return CaseStats.Trouble.FLAKY if len(streaks) > 2 and streaks[-1] < SETTLED else ""
    if len(streaks) > 2 and streaks[-2] < SETTLED and streaks[-1] < SETTLED:
        return CaseStats.Trouble.FLAKY
    is_new = len(streaks) > 1 and streaks[-1] <= WINDOW // 2
    return CaseStats.Trouble.NEWLY_FAILING if is_new else CaseStats.Trouble.FAILING


def retire_other_cases(pack: StoredPack, cases: Collection[str]) -> None:
    """A case that was removed from its pack keeps its numbers, but is no longer anyone's trouble."""
    troubled = pack.stats.exclude(trouble="").values_list("pk", "case")
    update_rows(CaseStats, ("trouble",), (("", pk) for pk, case in troubled if case not in cases))


def user_harness_stats(
    org_id: str, *, agent_id: str | None = None, model: str | None = None
) -> dict[str, Json]:
    """By `<agent id>::<case>`. Each entry covers all models, and has each model's own under `models`."""
    rows = (
        CaseStats.objects.filter(pack__org=org_id)
        .select_related("pack")
        .order_by("pack__agent_id", "case", "model")
    )
    rows = rows.filter(pack__agent_id=agent_id) if agent_id else rows
    by_case: dict[str, list[CaseStats]] = defaultdict(list)
    for row in rows.filter(model=model) if model else rows:
        by_case[f"{row.pack.agent_id}::{row.case}"].append(row)
    return {
        key: summarise(found) | {"models": {row.model: summarise([row]) for row in found}}
        for key, found in by_case.items()
    }


def summarise(rows: Sequence[CaseStats]) -> Json:
    last = max(rows, key=lambda row: row.last_at)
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
