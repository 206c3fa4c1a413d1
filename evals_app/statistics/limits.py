"""Whether a change in a score, cost or time is clear, and whether it breaks its limit."""

from typing import Literal, NamedTuple

from evals_app.statistics.exact import is_significant
from evals_app.statistics.paired import Change

# One-sided. All the limits of a comparison share it, and so do all its measures in each direction.
LEVEL = 0.025

LimitState = Literal["exceeded", "undecided", "within", "unchecked"]


class Scale(NamedTuple):
    """How to read the changes of one kind of measure."""

    # +1 if a rise is bad, and -1 if a fall is.
    bad_direction: int
    # A smaller change is not worth a headline, however certain it is.
    least_clear_size: float
    # The same for the gap between the sides' values, in their own unit.
    least_clear_gap: float = 0
    # A smaller gap breaks no limit. A busy machine slows a whole run, which pairing cannot see.
    jitter: float = 0


SCALES = {
    "score": Scale(-1, least_clear_size=0.02),
    "cost": Scale(+1, least_clear_size=0.05),
    "latency": Scale(+1, least_clear_size=0.1, least_clear_gap=50, jitter=20),
}


def is_clear(change: Change, scale: Scale, measure_count: int) -> bool:
    is_large = change.size is None or abs(change.size) >= scale.least_clear_size
    is_wide = abs(change.candidate - change.baseline) >= scale.least_clear_gap
    return is_large and is_wide and is_significant(change.p_value, LEVEL / measure_count)


def can_check(least_p_value: float, limit_count: int) -> bool:
    return is_significant(least_p_value, LEVEL / limit_count)


def limit_state(change: Change | None, scale: Scale, limit: float, limit_count: int) -> LimitState:
    """`undecided` is a change that is beyond its limit, but not beyond noise."""
    if change is None or not can_check(change.least_p_value, limit_count):
        return "unchecked"
    is_beyond = change.size is None or scale.bad_direction * change.size > limit
    if not is_beyond or abs(change.candidate - change.baseline) < scale.jitter:
        return "within"
    return "exceeded" if is_significant(change.p_value, LEVEL / limit_count) else "undecided"
