"""Figures over some trials. A run's totals and a comparison's sides both use these."""

from collections.abc import Iterable
from statistics import fmean, median

from evals_app.grading.outcomes import GRADED
from evals_app.statistics.intervals import PassCount, pass_counts
from evals_app.trials.results import TrialSummary


def graded(trials: Iterable[TrialSummary]) -> list[TrialSummary]:
    return [trial for trial in trials if trial.outcome in GRADED]


def passes_by_case(trials: Iterable[TrialSummary]) -> dict[str, PassCount]:
    return pass_counts((trial.case, trial.outcome) for trial in trials)


def median_ms(trials: Iterable[TrialSummary]) -> float | None:
    """Over the graded trials only, since an error may take no time or the whole limit."""
    durations = [trial.duration_ms for trial in graded(trials)]
    return median(durations) if durations else None


def mean_score(trials: Iterable[TrialSummary]) -> float | None:
    scores = [trial.score for trial in graded(trials) if trial.score is not None]
    return fmean(scores) if scores else None


def total_cost(costs: Iterable[float | None]) -> float | None:
    """None if any of the costs is unknown."""
    total = 0.0
    for cost in costs:
        if cost is None:
            return None
        total += cost
    return total
