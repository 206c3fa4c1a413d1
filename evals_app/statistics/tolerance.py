"""The gate with a tolerance: a test that is fed pairs of trials in the order drawn, and stops as soon as it knows.

It first tests the whole pack, in rounds of every case. Once the pack is within the tolerance, it rechecks the cases
that fell. Cases are known by their numbers, and the whole state is plain data, so it can be stored between pairs.
"""

from dataclasses import dataclass, field
from enum import StrEnum
from math import log

from evals_app.statistics.betting import log_evidence_of_drop, log_evidence_within

# The pack and the single cases each get half of the 5% of false alarms.
WORSE_AT = 40
WITHIN_AT = 20
SUSPECT_DROP = 0.5
RECHECK_BET = 0.9
MOST_RECHECKS = 30
# A case that a side has never had graded is given up after this many tries.
MOST_TRIES = 4
# So many pairs in a row with an ungraded trial mean that a provider is down, and going on would only use up the budget.
OUTAGE_PAIRS = 20
# The graded trials that the candidate gets on each case that cannot be compared.
UNCOMPARED_TRIALS = 3

# Whether a trial passed. None if it was not graded.
Passed = bool | None


class Pause(StrEnum):
    """Why a test has stopped without knowing. It can go on from any of these."""

    BUDGET = "budget"
    OUTAGE = "outage"
    UNGRADED = "ungraded"


@dataclass
class Recheck:
    """One suspect's fresh pairs."""

    # Pairs by their difference, with each ungraded trial taken in the candidate's favour.
    counts: list[int] = field(default_factory=lambda: [0, 0, 0])
    # The pairs lost less the pairs won, with each ungraded trial taken against the candidate.
    net_losses: int = 0
    has_ungraded: bool = False
    # regressed, cleared or unconfirmed, once that is known.
    state: str = ""

    @property
    def pairs(self) -> int:
        return sum(self.counts)

    @property
    def log_evidence(self) -> float:
        return log_evidence_of_drop(self.counts, [RECHECK_BET])


@dataclass
class Ungraded:
    """A case that has no graded trial yet on one side, or on both."""

    baseline: bool = True
    candidate: bool = True
    tries: int = 0


@dataclass
class Uncompared:
    """A case that only the candidate runs, because it is new or its checks have changed."""

    trials_left: int = UNCOMPARED_TRIALS
    tries_left: int = MOST_TRIES


@dataclass
class ToleranceTest:
    tolerance: float
    # The cases that are compared have the numbers below this.
    cases: int
    uncompared: dict[int, Uncompared] = field(default_factory=dict)
    # The rounds' pairs by their difference. An ungraded trial counts as whatever hurts the claim that is tested.
    counts_for_worse: list[int] = field(default_factory=lambda: [0, 0, 0])
    counts_for_within: list[int] = field(default_factory=lambda: [0, 0, 0])
    rounds: int = 0
    pairs_in_round: int = 0
    # As `Recheck.net_losses`, over the rounds, for the cases where it is not 0.
    net_losses: dict[int, int] = field(default_factory=dict)
    ungraded: dict[int, Ungraded] = field(default_factory=dict)
    ungraded_in_a_row: int = 0
    # The cases whose skips the user has forgiven.
    left_out: set[int] = field(default_factory=set)
    has_candidate_passed: bool = False
    is_worse: bool = False
    is_within: bool = False
    rechecks: dict[int, Recheck] = field(default_factory=dict)
    # The suspects whose rechecks have no state yet, so that a large pack's need not be searched for each pair.
    open_suspects: list[int] = field(default_factory=list)
    pause: Pause | None = None

    @property
    def log_evidence_worse(self) -> float:
        return log_evidence_of_drop(self.counts_for_worse)

    @property
    def log_evidence_within(self) -> float:
        return log_evidence_within(self.counts_for_within, self.tolerance)

    @property
    def round_size(self) -> int:
        return self.cases - len(self.left_out)

    @property
    def verdict(self) -> str | None:
        """None while more pairs are needed."""
        if self.is_worse:
            return "worse"
        if self.pause or not self.round_size:
            return "incomplete"
        if not self.is_within or self._has_cases_to_run():
            return None
        is_unsettled = any(recheck.state != "cleared" for recheck in self.rechecks.values())
        return "incomplete" if is_unsettled or not self.has_candidate_passed else "no_worse"

    def suspects(self) -> list[int]:
        """The cases to recheck after the rounds so far: those that fell, the furthest first, then the ungraded."""
        least = SUSPECT_DROP * max(self.rounds, 1)
        fallen = [case for case, losses in self.net_losses.items() if losses >= least]
        fallen.sort(key=lambda case: (-self.net_losses[case], case))
        return list(dict.fromkeys([*fallen, *sorted(self.ungraded)]))

    def needs_recheck(self, case: int) -> bool:
        if case not in self.rechecks or self.rechecks[case].state:
            return False
        return case not in self.ungraded or self.ungraded[case].tries < MOST_TRIES

    def uncompared_trials_needed(self, case: int) -> int:
        return self.uncompared[case].trials_left if self.uncompared[case].tries_left else 0

    def given_up(self) -> list[int]:
        """The cases that are still ungraded on a side after being tried again."""
        compared = [case for case, ungraded in self.ungraded.items() if ungraded.tries >= MOST_TRIES]
        return compared + [case for case, each in self.uncompared.items() if not each.tries_left]

    def count_pair(self, case: int, baseline: Passed, candidate: Passed) -> None:
        """Count the next pair of the current round."""
        if not self.rounds and None in (baseline, candidate):
            self.ungraded[case] = Ungraded()
        self._note_grades(case, baseline, candidate)
        best, worst = _differences(baseline, candidate)
        self.counts_for_worse[best + 1] += 1
        self.counts_for_within[worst + 1] += 1
        if losses := self.net_losses.pop(case, 0) - worst:
            self.net_losses[case] = losses
        self.is_worse = best < 0 and self.log_evidence_worse >= log(WORSE_AT)
        self.pairs_in_round += 1
        self._end_round_if_whole()

    def leave_out(self, case: int) -> None:
        """Take a case out of the test, in place of counting its first pair."""
        self.left_out.add(case)
        self._end_round_if_whole()

    def count_recheck(self, case: int, baseline: Passed, candidate: Passed) -> None:
        self._note_grades(case, baseline, candidate)
        best, worst = _differences(baseline, candidate)
        recheck = self.rechecks[case]
        recheck.counts[best + 1] += 1
        recheck.net_losses -= worst
        recheck.has_ungraded |= None in (baseline, candidate)
        if recheck.log_evidence >= log(WORSE_AT * len(self.rechecks)):
            recheck.state, self.is_worse = "regressed", True
        elif recheck.net_losses <= recheck.pairs / 2 - 1.5 and case not in self.ungraded:
            recheck.state = "cleared"
        elif recheck.pairs >= MOST_RECHECKS:
            recheck.state = "unconfirmed" if recheck.has_ungraded else "cleared"
        if recheck.state:
            self.open_suspects.remove(case)
        self._pause_if_only_ungraded_are_left()

    def count_uncompared(self, case: int, *, is_settled: bool) -> None:
        """`is_settled` if the trial was graded, or its skip is forgiven."""
        if is_settled:
            self.uncompared[case].trials_left -= 1
        else:
            self.uncompared[case].tries_left -= 1
        self._pause_if_only_ungraded_are_left()

    def resume(self) -> None:
        """Go on after a pause. Every pair that was counted stays counted, so the error rates still hold."""
        self.pause, self.ungraded_in_a_row = None, 0
        for ungraded in self.ungraded.values():
            ungraded.tries = 0
        for uncompared in self.uncompared.values():
            uncompared.tries_left = MOST_TRIES

    def _note_grades(self, case: int, baseline: Passed, candidate: Passed) -> None:
        self.has_candidate_passed |= bool(candidate)
        self.ungraded_in_a_row = self.ungraded_in_a_row + 1 if None in (baseline, candidate) else 0
        if self.ungraded_in_a_row >= OUTAGE_PAIRS:
            self.pause = Pause.OUTAGE
        if ungraded := self.ungraded.get(case):
            ungraded.baseline &= baseline is None
            ungraded.candidate &= candidate is None
            ungraded.tries += 1
            if not (ungraded.baseline or ungraded.candidate):
                del self.ungraded[case]

    def _end_round_if_whole(self) -> None:
        """Cases differ in difficulty, so only whole rounds say anything of the pack's mean."""
        if self.is_worse or self.pairs_in_round < self.round_size or not self.round_size:
            return
        self.rounds, self.pairs_in_round = self.rounds + 1, 0
        if self.log_evidence_within >= log(WITHIN_AT):
            self.is_within = True
            self.open_suspects, self.net_losses = self.suspects(), {}
            self.rechecks = {case: Recheck() for case in self.open_suspects}
            self._pause_if_only_ungraded_are_left()
        elif self.given_up():
            self.pause = Pause.UNGRADED

    def _has_cases_to_run(self) -> bool:
        return any(map(self.needs_recheck, self.open_suspects)) or any(
            map(self.uncompared_trials_needed, self.uncompared)
        )

    def _pause_if_only_ungraded_are_left(self) -> None:
        if not self._has_cases_to_run() and self.given_up():
            self.pause = Pause.UNGRADED


def _differences(baseline: Passed, candidate: Passed) -> tuple[int, int]:
    """The candidate's result less the baseline's, at best and at worst. They differ only if a trial is ungraded."""
    best = (candidate is not False) - (baseline is True)
    worst = (candidate is True) - (baseline is not False)
    return best, worst
