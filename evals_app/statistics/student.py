"""Student's t distribution, for whole degrees of freedom."""

from functools import lru_cache
from math import atan, cos, pi, sin, sqrt

# Beyond this the distribution hardly changes, and using fewer only widens an interval.
_MOST_DEGREES = 2000


def upper_tail(t: float, degrees: int) -> float:
    """The chance of a value above `t`, by the finite series in the angle atan(t / √degrees)."""
    degrees = min(degrees, _MOST_DEGREES)
    angle, is_odd = atan(t / sqrt(degrees)), degrees % 2
    term, total = cos(angle) if is_odd else 1.0, 0.0
    for power in range(is_odd, degrees - 1, 2):
        total += term
        term *= cos(angle) ** 2 * (power + 1) / (power + 2)
    central = (angle + sin(angle) * total) * 2 / pi if is_odd else sin(angle) * total
    return min(max((1 - central) / 2, 0.0), 1.0)


@lru_cache(maxsize=256)
def t_95(degrees: int) -> float:
    """How many standard errors a 95% interval reaches on each side."""
    low, high = 1.9, 13.0
    while high - low > 1e-9:
        middle = (low + high) / 2
        if upper_tail(middle, degrees) > 0.025:
            low = middle
        else:
            high = middle
    return high
