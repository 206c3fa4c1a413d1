"""How a pack's trials stand against its `min_pack_pass_rate`, which is called its floor."""

from dataclasses import dataclass
from enum import StrEnum
from math import ceil


def passes_needed(trials: int, rate: float) -> int:
    # Rounded first, since 0.7 * 10 is a little over 7.
    return ceil(round(rate * trials, 9))


class FloorState(StrEnum):
    MET = "met"
    MISSED = "missed"
    # It depends on trials that have not been graded.
    UNDECIDED = "undecided"
    # The run has only some of the pack's cases.
    NOT_APPLIED = "not_applied"


@dataclass(frozen=True)
class Floor:
    rate: float
    # Graded or not. Skips that --allow-skips forgives are left out, or they would leave room for more failures.
    trials: int
    passed: int
    failed: int
    is_whole_pack: bool

    @property
    def needed(self) -> int:
        """How many trials must pass."""
        return max(passes_needed(self.trials, self.rate), 1)

    @property
    def failures_left(self) -> int:
        """How many more trials may fail. It is negative once the floor is out of reach."""
        return max(self.trials - self.needed, 0) - self.failed

    @property
    def state(self) -> FloorState:
        if not self.is_whole_pack:
            return FloorState.NOT_APPLIED
        if self.passed >= self.needed:
            return FloorState.MET
        return FloorState.MISSED if self.failures_left < 0 else FloorState.UNDECIDED
