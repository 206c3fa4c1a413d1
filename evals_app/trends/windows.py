"""A case's recent trials on one model, in the order in which their runs' setups were frozen."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any

from evals_app.models import CaseStats
from evals_app.statistics.intervals import PassCount

WINDOW = 20
# One run's repeats, or an outage, can fill the window. So the totals of this many graded runs are kept beside it.
RUNS_KEPT = 5
# After this many equal outcomes in a row, a case is not called flaky.
SETTLED = 5
# The columns of CaseStats that `derived_columns` gives values for.
DERIVED = (
    "rolling_passes",
    "rolling_runs",
    "rolling_errors",
    "recent_passes",
    "recent_runs",
    "has_failed_last_run",
    "error_trial",
    "trouble",
)
# The forms of these two are described on CaseStats.
Window = list[list[Any]]
Overflow = list[list[Any]]


def trimmed(entries: Window, overflow: Overflow) -> tuple[Window, Overflow]:
    """Keep the newest trials as the window, and add the others to their runs' totals."""
    entries.sort()
    if len(entries) <= WINDOW:
        return entries, overflow
    window = entries[-WINDOW:]
    graded_runs = {frozen for frozen, _, outcome in window if outcome != "error"}
    if len(graded_runs) > RUNS_KEPT:
        return window, []
    totals = _totals_by_run(entries[:-WINDOW], overflow)
    kept = sorted(graded_runs | totals.keys())[-RUNS_KEPT:]
    return window, [[frozen, *totals[frozen]] for frozen in kept if frozen in totals]


def recent_runs(window: Window, overflow: Overflow) -> list[PassCount]:
    """The graded trials of each run, oldest first."""
    return [PassCount(*totals) for _, totals in sorted(_totals_by_run(window, overflow).items())]


def _totals_by_run(entries: Window, overflow: Overflow) -> dict[float, tuple[int, int]]:
    totals = {frozen: (passes, graded) for frozen, passes, graded in overflow}
    for frozen, _, outcome in entries:
        if outcome != "error":
            passes, graded = totals.get(frozen, (0, 0))
            totals[frozen] = (passes + (outcome == "pass"), graded + 1)
    return totals


def derived_columns(window: Window, overflow: Overflow) -> Sequence[object]:
    """The values of DERIVED. This runs for every stored trial, so it counts and does not test."""
    letters = "".join([entry[2][0] for entry in window])
    passes, errors = letters.count("p"), letters.count("e")
    recent_passes, recent_graded = passes, len(letters) - errors
    for _, run_passes, run_graded in overflow:
        recent_passes += run_passes
        recent_graded += run_graded
    error_trial = _newest_error(window) if errors else None
    has_failed, trouble = False, ""
    if recent_passes < recent_graded:
        last_passes, last_graded = _last_run(window, overflow)
        has_failed = last_passes < last_graded
        if has_failed and last_passes:
            trouble = CaseStats.Trouble.FLAKY
        else:
            trouble = trouble_in(letters.replace("e", "") or ("f" if has_failed else ""))
    if error_trial and not trouble:
        trouble = CaseStats.Trouble.ERRORING
    rolling = (passes, len(letters) - errors, errors)
    return (*rolling, recent_passes, recent_graded, has_failed, error_trial, trouble)


def _newest_error(window: Window) -> int | None:
    """The number of the last trial that was an error, if that is in the newest run."""
    frozen, trial, _ = next(entry for entry in reversed(window) if entry[2] == "error")
    return int(trial) if frozen == window[-1][0] else None


def _last_run(window: Window, overflow: Overflow) -> tuple[int, int]:
    """The passes and graded trials of the newest run that has any."""
    newest = next((frozen for frozen, _, outcome in reversed(window) if outcome != "error"), 0)
    totals = _totals_by_run([entry for entry in window if entry[0] == newest], overflow)
    return totals[max(totals)]


@lru_cache(maxsize=4096)
def trouble_in(outcomes: str) -> str:
    """`outcomes` has a "p" or an "f" for each graded trial, oldest first."""
    streaks = [len(list(same)) for _, same in groupby(outcomes)]
    if len(streaks) > 2 and streaks[-1] < SETTLED:
        return CaseStats.Trouble.FLAKY
    return CaseStats.Trouble.FAILING if outcomes.endswith("f") else ""
