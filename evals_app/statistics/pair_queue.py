"""Drawing a test's pairs a little ahead of need, and counting them in the order drawn.

Wrong answers are often the quick ones, so counting pairs as they finish would bias the test.
"""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from functools import lru_cache
from random import Random

from evals_app.statistics.tolerance import MOST_RECHECKS, Passed, ToleranceTest

BASELINE, CANDIDATE = 0, 1
# For each slot: one trial that runs, and one that is ready to take its place.
UNFINISHED_PER_SLOT = 2
# Behind one slow trial, finished pairs wait to be counted. This bounds what they can waste.
UNCOUNTED_PAIRS_PER_SLOT = 6


class Purpose(StrEnum):
    ROUND = "round"
    RECHECK = "recheck"
    UNCOMPARED = "uncompared"


class Ending(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    UNGRADED = "ungraded"
    # A skip that the user has forgiven.
    FORGIVEN = "forgiven"


_PASSED: dict[Ending | None, Passed] = {Ending.PASSED: True, Ending.FAILED: False}


@dataclass
class DrawnTrial:
    side: int
    # Its row, which is the caller's to make.
    id: int | None = None
    ending: Ending | None = None


@dataclass
class Draw:
    """A pair of trials of one case, or the candidate's alone if the case cannot be compared."""

    case: int
    purpose: Purpose
    trials: list[DrawnTrial]


@dataclass
class PairQueue:
    test: ToleranceTest
    seed: int
    # Drawn and not yet counted, the oldest first.
    draws: list[Draw] = field(default_factory=list)
    # How far the drawing has got in the endless sequence of rounds.
    position: int = 0

    @property
    def unfinished(self) -> list[tuple[Draw, DrawnTrial]]:
        return [(draw, trial) for draw in self.draws for trial in draw.trials if trial.ending is None]

    def count_finished(self) -> list[Draw]:
        """Feed the test up to the first draw that is unfinished. Returns the draws that it no longer needs."""
        unneeded = []
        while self.draws and not self.test.verdict and all(trial.ending for trial in self.draws[0].trials):
            draw = self.draws.pop(0)
            if self._is_needed(draw):
                self._count(draw)
            else:
                unneeded.append(draw)
        unneeded += [draw for draw in self.draws if not self._is_needed(draw)]
        self.draws = [draw for draw in self.draws if self._is_needed(draw)]
        return unneeded

    def draw_ahead(self, slots: int, trials_left: int) -> list[Draw]:
        """Draw enough to keep this many slots busy, in no more than `trials_left` trials."""
        first_new, unfinished = len(self.draws), len(self.unfinished)
        while (
            unfinished < UNFINISHED_PER_SLOT * slots
            and len(self.draws) < UNCOUNTED_PAIRS_PER_SLOT * slots
            and not self.test.verdict
            and (draw := self._draw(trials_left))
        ):
            self.draws.append(draw)
            unfinished += len(draw.trials)
            trials_left -= len(draw.trials)
        return self.draws[first_new:]

    def _is_needed(self, draw: Draw) -> bool:
        if draw.purpose == Purpose.ROUND:
            return not self.test.is_within and draw.case not in self.test.left_out
        if draw.purpose == Purpose.RECHECK:
            return self.test.needs_recheck(draw.case)
        return self.test.uncompared_trials_needed(draw.case) > 0

    def _count(self, draw: Draw) -> None:
        endings = [trial.ending for trial in draw.trials]
        passed = [_PASSED.get(ending) for ending in endings]
        if draw.purpose == Purpose.UNCOMPARED:
            self.test.count_uncompared(draw.case, is_settled=Ending.UNGRADED not in endings)
        elif draw.purpose == Purpose.RECHECK:
            self.test.count_recheck(draw.case, *passed)
        elif Ending.FORGIVEN in endings and not self.test.rounds:
            # Later on, the case has results that leaving it out would hide.
            self.test.leave_out(draw.case)
        else:
            self.test.count_pair(draw.case, *passed)

    def _draw(self, trials_left: int) -> Draw | None:
        if not self.test.is_within:
            return _pair(self._next_in_rounds(), Purpose.ROUND) if trials_left >= 2 else None
        drawn = Counter(draw.case for draw in self.draws)
        for case in self.test.uncompared:
            if drawn[case] < self.test.uncompared_trials_needed(case) and trials_left >= 1:
                return Draw(case, Purpose.UNCOMPARED, [DrawnTrial(CANDIDATE)])
        suspect = self._next_suspect(drawn)
        return _pair(suspect, Purpose.RECHECK) if suspect is not None and trials_left >= 2 else None

    def _next_in_rounds(self) -> int:
        while True:
            round_number, place = divmod(self.position, self.test.cases)
            self.position += 1
            case = _order(self.seed, round_number, self.test.cases)[place]
            if case not in self.test.left_out:
                return case

    def _next_suspect(self, drawn: Counter[int]) -> int | None:
        """The one with the fewest pairs under way, since any pair may be the last that a suspect needs."""
        with_room = []
        for case in self.test.open_suspects:
            if self.test.needs_recheck(case) and self.test.rechecks[case].pairs + drawn[case] < MOST_RECHECKS:
                if not drawn[case]:
                    return case
                with_room.append(case)
        return min(with_room, key=drawn.__getitem__, default=None)


def _pair(case: int, purpose: Purpose) -> Draw:
    return Draw(case, purpose, [DrawnTrial(BASELINE), DrawnTrial(CANDIDATE)])


@lru_cache(maxsize=16)
def _order(seed: int, round_number: int, cases: int) -> list[int]:
    """Python promises the same numbers in every version only for `random`, so `shuffle` is not used."""
    random = Random(f"{seed}/{round_number}")
    return sorted(range(cases), key=lambda _: random.random())
