"""Each case's window is made again from its trials, in the order in which their runs' setups were frozen.

It repeats the rules of `trends/windows.py`, so that it does the same after those have changed.
"""

from collections import defaultdict
from itertools import groupby
from typing import Any

from django.db import migrations

WINDOW, RUNS_KEPT, SETTLED = 20, 5, 5


class History:
    """One case's trials on one model, which are added from the newest run to the oldest."""

    def __init__(self) -> None:
        self.last: tuple[float, Any, int, str] | None = None
        self.window: list[list[Any]] = []
        # Passes and graded trials by run, newest first, of those that did not fit in the window and of all.
        self.overflow: dict[float, list[int]] = {}
        self.runs: dict[float, list[int]] = {}

    @property
    def is_full(self) -> bool:
        return len(self.window) == WINDOW and len(self.runs) >= RUNS_KEPT

    def add(self, frozen_at: float, started_at: Any, trial: int, outcome: str) -> None:
        ending = (frozen_at, started_at, trial, outcome)
        self.last = max(self.last or ending, ending)
        if outcome == "skip":
            return
        tables = [self.runs]
        if len(self.window) < WINDOW:
            self.window.insert(0, [frozen_at, trial, outcome])
        elif len(self.runs.keys() | {frozen_at}) <= RUNS_KEPT:
            tables.append(self.overflow)
        else:
            return
        if outcome != "error":
            for table in tables:
                totals = table.setdefault(frozen_at, [0, 0])
                totals[0] += outcome == "pass"
                totals[1] += 1

    def columns(self) -> dict[str, Any]:
        if self.last is None:
            return {"trouble": ""}
        frozen_at, last_at, _, last_outcome = self.last
        outcomes = [outcome for _, _, outcome in self.window]
        errors = [
            trial
            for frozen, trial, outcome in self.window
            if outcome == "error" and frozen == self.window[-1][0]
        ]
        passes, graded = next(iter(self.runs.values()), (0, 0))
        streaks = [len(list(same)) for _, same in groupby(each for each in outcomes if each != "error")]
        trouble = "erroring" if errors else ""
        if 0 < passes < graded or (len(streaks) > 2 and streaks[-1] < SETTLED):
            trouble = "flaky"
        elif passes < graded:
            trouble = "failing"
        return {
            "frozen_at": frozen_at,
            "last_at": last_at,
            "last_outcome": last_outcome,
            "window": self.window,
            "overflow": sorted([frozen, *totals] for frozen, totals in self.overflow.items()),
            "rolling_passes": outcomes.count("pass"),
            "rolling_runs": len(outcomes) - outcomes.count("error"),
            "rolling_errors": outcomes.count("error"),
            "recent_passes": sum(totals[0] for totals in self.runs.values()),
            "recent_runs": sum(totals[1] for totals in self.runs.values()),
            "has_failed_last_run": passes < graded,
            "error_trial": errors[-1] if errors else None,
            "trouble": trouble,
        }


def read_histories(pack_runs: Any, trials: Any, cases: list[str]) -> dict[str, History]:
    histories = {case: History() for case in cases}
    for pack_run, created_at, options in list(pack_runs.values_list("pk", "created_at", "run__options")):
        if not options.get("record_stats", True):
            continue
        rows = trials.filter(pack_run=pack_run, reused_from="").exclude(outcome="").order_by("-pk")
        for pk, case, outcome, code, started_at in rows.values_list(
            "pk", "case", "outcome", "error_code", "started_at"
        ):
            if case in histories and (outcome != "skip" or code == "no_credentials"):
                histories[case].add(created_at.timestamp(), started_at or created_at, pk, outcome)
        if all(history.is_full for history in histories.values()):
            break
    return histories


def case_names(content: dict[str, Any]) -> set[str]:
    return {
        f"{scenario['id']}[{variant['label']}]" if variant["label"] else scenario["id"]
        for scenario in content["scenarios"]
        for variant in scenario.get("variants") or [{"label": ""}]
    }


def present_cases(current: Any, newest: Any) -> set[str] | None:
    """None if it is not known: an imported report names only the cases that were run."""
    if current and (newest is None or current.created_at > newest.created_at):
        return case_names(current.content)
    if newest is None or newest.snapshot.get("check_digests") is not None:
        return None
    return case_names(newest.version.content) | (case_names(current.content) if current else set())


def order_windows(apps: Any, schema_editor: Any) -> None:
    packs, stats, trials = (
        apps.get_model("evals_app", name).objects for name in ("StoredPack", "CaseStats", "Trial")
    )
    for pack in list(packs.filter(pk__in=stats.values("pack"))):
        counted = pack.pack_runs.filter(run__purpose__in=["ordinary", "scheduled"]).order_by(
            "-created_at", "-pk"
        )
        present = present_cases(pack.current, counted.first())
        by_model: dict[str, dict[str, int]] = defaultdict(dict)
        for pk, model, case in stats.filter(pack=pack).values_list("pk", "model", "case"):
            by_model[model][case] = pk
        for model, rows in by_model.items():
            for case, history in read_histories(counted.filter(model=model), trials, list(rows)).items():
                removed = "" if present is None or case in present else "case"
                stats.filter(pk=rows[case]).update(removed=removed, **history.columns())


class Migration(migrations.Migration):
    dependencies = [("evals_app", "0009_attention")]

    operations = [migrations.RunPython(order_windows, migrations.RunPython.noop)]
