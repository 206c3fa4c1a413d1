"""Which of several arms pass less often than the best, beyond noise.

Each arm is a list of counts, with one for each case in the same order. The best arm is picked after the fact, so
any arm might have been tested against any other. The chance of a false alarm is therefore shared among all ordered
pairs of arms (Bonferroni's correction).
"""

from collections.abc import Sequence
from math import sqrt
from statistics import NormalDist, fmean, pvariance

from evals_app.statistics.exact import is_significant, p_worse
from evals_app.statistics.intervals import PassCount

FALSE_ALARMS = 0.05
Counts = Sequence[PassCount]


def level_for(arm_count: int) -> float:
    """The p-value that one arm has to reach against another."""
    return FALSE_ALARMS / (arm_count * (arm_count - 1))


def against_best(best: Counts, arm: Counts, arm_count: int) -> tuple[float, bool]:
    """The p-value of the exact test, paired by case, and whether it shows the arm to be worse."""
    p_value = p_worse(zip(best, arm, strict=True))
    return p_value, is_significant(p_value, level_for(arm_count))


def missable_gap(chosen: Counts, others: Sequence[Counts]) -> float:
    """An upper 95% bound on how far the chosen arm's true pass rate is below that of any other arm."""
    z = NormalDist().inv_cdf(1 - level_for(len(others) + 1))
    bounds = []
    for other in others:
        gaps = [theirs.rate - own.rate for theirs, own in zip(other, chosen, strict=True)]
        # One more case won by each arm, so that arms which never disagreed are not taken to be exactly equal.
        padded = [*gaps, 1.0, -1.0]
        bounds.append(fmean(gaps) + z * sqrt(pvariance(padded) / len(gaps)))
    return min(max(*bounds, 0.0), 1.0)
