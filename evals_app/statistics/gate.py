"""The regression gate: is the candidate worse than the baseline, beyond noise?

Two tests share the 5% of false alarms that are allowed: one of the whole pack, and one of single cases. A case
is tested on fresh trials only, since those that made it a suspect were picked for looking bad.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import sqrt
from typing import Generic, NamedTuple

from evals_app.statistics.exact import Key, holm, is_significant, p_worse
from evals_app.statistics.intervals import Z_95, PassCount

LEVEL = 0.025
SUSPECT_DROP = 0.5
FRESH_TRIALS = 10
# Once the whole pack has decided the verdict, more suspects than this would only cost money.
MOST_RECHECKED_WHEN_DECIDED = 100
MOST_RECHECKED = 5000
COLLAPSED_RATE = 0.2
_Z_80 = 0.84


class Pair(NamedTuple):
    baseline: PassCount
    candidate: PassCount

    @property
    def drop(self) -> float:
        # Rounded, so that 5/6 - 1/3 is a half.
        return round(self.baseline.rate - self.candidate.rate, 9) if all(side.trials for side in self) else 0

    @property
    def mirrored(self) -> "Pair":
        return Pair(self.candidate, self.baseline)


@dataclass(frozen=True)
class Decision(Generic[Key]):
    # regressed, drifted, unconfirmed, cleared, fixed, still_failing, lower or same.
    states: dict[Key, str]
    # For the cases that were looked at again: the trials that decided, and their p-value.
    evidence: dict[Key, tuple[Pair, float]]
    # The candidate passed nothing at all, which says nothing good of it whatever the baseline did.
    is_collapsed: bool


class Gate(Generic[Key]):
    def __init__(self, pairs: Mapping[Key, Pair]) -> None:
        self.pairs = pairs

    @cached_property
    def p_worse(self) -> float:
        return p_worse(self.pairs.values())

    @cached_property
    def p_better(self) -> float:
        return p_worse(pair.mirrored for pair in self.pairs.values())

    @cached_property
    def suspects(self) -> list[Key]:
        """The cases whose pass rate fell by half or more, the largest fall first."""
        most = MOST_RECHECKED_WHEN_DECIDED if is_significant(self.p_worse, LEVEL) else MOST_RECHECKED
        return self._moved(+1)[:most]

    @cached_property
    def improved(self) -> list[Key]:
        """The cases whose pass rate rose by half or more, the largest rise first."""
        return self._moved(-1)[:MOST_RECHECKED_WHEN_DECIDED]

    def decide(
        self,
        fresh_baseline: Mapping[Key, PassCount],
        fresh_candidate: Mapping[Key, PassCount],
        *,
        is_baseline_old: bool,
    ) -> Decision[Key]:
        """A side that could not be run again lacks the case, and is represented by its first trials."""
        again = {
            key: Pair(
                fresh_baseline.get(key, self.pairs[key].baseline),
                fresh_candidate.get(key, self.pairs[key].candidate),
            )
            for key in (*self.suspects, *self.improved)
        }
        worse = {key: p_worse([again[key]]) for key in self.suspects}
        better = {key: p_worse([again[key].mirrored]) for key in self.improved}
        since = {
            key: Pair(self.pairs[key].baseline, fresh_baseline[key])
            for key in worse
            if is_baseline_old and key in fresh_baseline
        }
        states = {key: _first_state(pair) for key, pair in self.pairs.items()}
        for key in worse:
            is_fresh = (
                key in fresh_baseline and key in fresh_candidate and all(side.trials for side in again[key])
            )
            is_down = again[key].drop >= SUSPECT_DROP or not all(side.trials for side in again[key])
            # Too few old trials can never show drift, but both sides failing now clears nobody.
            has_collapsed = (
                key in since and is_fresh and max(side.rate for side in again[key]) <= COLLAPSED_RATE
            )
            states[key] = "unconfirmed" if (is_down and not is_fresh) or has_collapsed else "cleared"
        states |= dict.fromkeys(holm({key: p_worse([pair]) for key, pair in since.items()}, LEVEL), "drifted")
        states |= dict.fromkeys(holm(worse, LEVEL), "regressed") | dict.fromkeys(holm(better, LEVEL), "fixed")
        passes = sum(pair.candidate.passes for pair in (*self.pairs.values(), *again.values()))
        return Decision(states, {key: (again[key], p) for key, p in (worse | better).items()}, not passes)

    def verdict(self, decision: Decision[Key], *, has_gaps: bool) -> str:
        """`has_gaps` if a trial errored or was skipped, or a case fails that could not be compared."""
        states = set(decision.states.values())
        if is_significant(self.p_worse, LEVEL) or "regressed" in states:
            return "worse"
        if has_gaps or decision.is_collapsed or states & {"unconfirmed", "drifted"}:
            return "incomplete"
        return (
            "better" if is_significant(self.p_better, LEVEL) or "fixed" in states else "no_difference_found"
        )

    def missable_drop(self) -> float:
        """A fall of the pass rate, spread over all cases, that the pack test would catch only four times in five."""
        kinds = Counter(
            (2 * a.trials * b.trials / (a.trials + b.trials), (a.passes + b.passes) / (a.trials + b.trials))
            for a, b in self.pairs.values()
        )
        mean_rate = sum(rate * count for (_, rate), count in kinds.items()) / len(self.pairs)
        return mean_rate * next(
            (share / 200 for share in range(1, 200) if _would_catch(kinds, share / 200)), 1
        )

    def _moved(self, direction: int) -> list[Key]:
        moves = {key: direction * pair.drop for key, pair in self.pairs.items()}
        return sorted((key for key in moves if moves[key] >= SUSPECT_DROP), key=lambda key: -moves[key])


def _first_state(pair: Pair) -> str:
    if pair.drop >= SUSPECT_DROP:
        return "unconfirmed"
    if all(side.passes < side.trials for side in pair):
        return "still_failing"
    return "lower" if pair.drop > 0 else "same"


def _would_catch(kinds: Counter[tuple[float, float]], share: float) -> bool:
    """By the normal approximation, if every case's rate fell by this share. A kind is a number of trials and a rate."""
    lost = unchanged_variance = variance = 0.0
    for (trials, rate), count in kinds.items():
        after, middle = rate * (1 - share), rate * (1 - share / 2)
        lost += count * trials * (rate - after)
        unchanged_variance += count * trials * 2 * middle * (1 - middle)
        variance += count * trials * (rate * (1 - rate) + after * (1 - after))
    return lost >= Z_95 * sqrt(unchanged_variance) + _Z_80 * sqrt(variance) + 1
