"""`user_harness_stats`: lifetime totals and a rolling window for each case, kept per model."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

from django.db import connection

from evals_app.models import CaseStats, Run, StoredPack
from evals_app.models.bulk import insert_rows, update_rows
from harnesses_app.lib.text import Json

WINDOW = 20
# After this many equal outcomes in a row, a case is not called flaky.
SETTLED = 5
_TOTAL = {"pass": "passes", "fail": "failures", "error": "errors", "skip": "skips"}
_FIELDS = ("pack", "model", "case", *_TOTAL.values(), "last_outcome", "last_at", "window")
_KEYS_PER_QUERY = 900


class Tally(NamedTuple):
    pack_run: int
    case: str
    trial: int
    outcome: str
    error_code: str
    at: datetime


def count(run: Run, tallies: Sequence[Tally]) -> None:
    _apply(run, tallies, +1)


def withdraw(run: Run, tallies: Sequence[Tally]) -> None:
    """Take back trials that are about to be retried, so that each counts once."""
    _apply(run, tallies, -1)


def _apply(run: Run, tallies: Sequence[Tally], change: int) -> None:
    if not (run.feeds_stats and run.options["record_stats"]):
        return
    by_pack_run: dict[int, list[Tally]] = defaultdict(list)
    for tally in tallies:
        # Missing credentials say something about the agent. A trial that was never reached does not.
        if tally.outcome != "skip" or tally.error_code == "no_credentials":
            by_pack_run[tally.pack_run].append(tally)
    packs = run.pack_runs.filter(pk__in=by_pack_run).order_by("pack_id").values_list("pack", "model", "pk")
    for pack, model, pack_run in packs:
        if connection.features.has_select_for_update:
            # Another run of this pack may be storing results too.
            StoredPack.objects.select_for_update(no_key=True).values("pk").get(pk=pack)
        found = by_pack_run[pack_run]
        for start in range(0, len(found), _KEYS_PER_QUERY):
            _update(pack, model, found[start : start + _KEYS_PER_QUERY], change)


def _update(pack: int, model: str, tallies: list[Tally], change: int) -> None:
    stored = CaseStats.objects.filter(pack=pack, model=model, case__in={tally.case for tally in tallies})
    rows: dict[str, dict[str, Any]] = {row["case"]: dict(row) for row in stored.values(*_FIELDS)}
    for tally in tallies:
        if tally.case not in rows:
            fresh = {"pack": pack, "model": model, "case": tally.case, "window": [], "last_at": tally.at}
            rows[tally.case] = fresh | dict.fromkeys(_TOTAL.values(), 0) | {"last_outcome": tally.outcome}
        row = rows[tally.case]
        row[_TOTAL[tally.outcome]] = max(row[_TOTAL[tally.outcome]] + change, 0)
        if change < 0:
            row["window"] = [entry for entry in row["window"] if entry[1] != tally.trial]
            continue
        if tally.at >= row["last_at"]:
            row["last_outcome"], row["last_at"] = tally.outcome, tally.at
        if tally.outcome != "skip":
            row["window"] = sorted([*row["window"], [tally.at.timestamp(), tally.trial, tally.outcome]])[
                -WINDOW:
            ]
    values = ([*(row[name] for name in _FIELDS), *_read_off(row["window"])] for row in rows.values())
    names = (*_FIELDS, "rolling_passes", "rolling_runs", "trouble")
    insert_rows(CaseStats, names, values, replacing=("pack", "model", "case"))


def _read_off(window: list[Any]) -> tuple[int, int, str]:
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
    totals = {name: sum(getattr(row, name) for row in rows) for name in _TOTAL.values()}
    window = [outcome for _, _, outcome in sorted(entry for row in rows for entry in row.window)[-WINDOW:]]
    return {
        "last_status": "fail" if last.last_outcome == "error" else last.last_outcome,
        "last_ts": last.last_at.isoformat(),
        "harness_pack": last.pack.name,
        "runs": totals["passes"] + totals["failures"],
        **totals,
        "last_outcome": last.last_outcome,
        **_rolling(window),
    }


def _rolling(window: Iterable[str]) -> Json:
    outcomes = list(window)
    passes, graded = outcomes.count("pass"), outcomes.count("pass") + outcomes.count("fail")
    return {
        "rolling_runs": graded,
        "rolling_passes": passes,
        "rolling_failures": graded - passes,
        "rolling_errors": outcomes.count("error"),
        "rolling_pass_rate": passes / graded if graded else None,
        "rolling_outcomes": outcomes,
    }
