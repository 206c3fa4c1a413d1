"""The regression gate: is the candidate worse than the baseline, beyond noise?

Two tests share the 5% of false alarms that are allowed: one of the whole pack, and one of single cases. A case
is tested on fresh trials only, since those that made it a suspect were picked for looking bad.

Where stored trials stand in for fresh ones, they were picked too: among enough flaky cases, some always had a
lucky stored run. Such a fall blocks only if it stands out from what that many flaky cases do by chance.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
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
# The most for a fall's p-value times the number of flaky cases. It is looser than LEVEL, because few trials
# seldom reach a given p-value at all. It lets 5 of 5 against 0 of 13 block among 2,000 flaky cases.
STORED_LEVEL = 0.25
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
    # The unconfirmed cases whose fall may be chance. They are shown, and do not block.
    within_noise: set[Key]
    flaky_count: int


class Gate(Generic[Key]):
    def __init__(self, pairs: Mapping[Key, Pair], earlier_suspects: Sequence[Key] = ()) -> None:
        """`earlier_suspects` were rechecked before all the first trials were in. They stay suspects."""
        self.pairs, self._earlier_suspects = pairs, earlier_suspects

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
        return list(dict.fromkeys([*self._moved(+1)[:most], *self._earlier_suspects]))

    @cached_property
    def improved(self) -> list[Key]:
        """The cases whose pass rate rose by half or more, the largest rise first."""
        risen = [key for key in self._moved(-1) if key not in self._earlier_suspects]
        return risen[:MOST_RECHECKED_WHEN_DECIDED]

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
        totals = {
            key: Pair(
                _added(pair.baseline, fresh_baseline.get(key)),
                _added(pair.candidate, fresh_candidate.get(key)),
            )
            for key, pair in self.pairs.items()
        }
        flaky_count = sum(map(_is_flaky, totals.values()))
        fresh = fresh_baseline.keys() & fresh_candidate.keys()
        worse = {key: _fisher(again[key]) for key in self.suspects}
        better = {key: _fisher(again[key].mirrored) for key in self.improved}
        since = {
            key: Pair(self.pairs[key].baseline, fresh_baseline[key])
            for key in worse
            if is_baseline_old and key in fresh_baseline
        }
        drifted = holm({key: _fisher(pair) for key, pair in since.items()}, LEVEL)
        regressed = holm(worse, LEVEL)

        states = {key: _first_state(pair) for key, pair in self.pairs.items()}
        within_noise = set()
        for key in worse:
            is_down = again[key].drop >= SUSPECT_DROP
            has_fallen = key not in fresh and stands_out(totals[key], flaky_count)
            # Too few old trials can never show drift, but both sides failing now clears nobody.
            may_have_drifted = key in drifted or (key in since and _do_both_fail(since[key], again[key]))
            has_drifted = may_have_drifted and stands_out(
                Pair(since[key].baseline, _added(totals[key].candidate, since[key].candidate)), flaky_count
            )
            if key in regressed and (key in fresh or has_fallen):
                states[key] = "regressed"
            elif has_drifted:
                states[key] = "drifted" if key in drifted else "unconfirmed"
            elif (is_down and has_fallen) or not all(side.trials for side in again[key]):
                states[key] = "unconfirmed"
            elif is_down or may_have_drifted or key in regressed:
                states[key] = "unconfirmed"
                within_noise.add(key)
            else:
                states[key] = "cleared"
        for key in holm(better, LEVEL):
            if key in fresh or stands_out(totals[key].mirrored, flaky_count):
                states[key] = "fixed"
        evidence = {key: (again[key], p_value) for key, p_value in (worse | better).items()}
        is_collapsed = not any(pair.candidate.passes for pair in totals.values())
        return Decision(states, evidence, is_collapsed, within_noise, flaky_count)

    def verdict(self, decision: Decision[Key], *, has_gaps: bool) -> str:
        """`has_gaps` if a trial errored or was skipped, or a case fails that could not be compared."""
        states = {state for key, state in decision.states.items() if key not in decision.within_noise}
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


def stands_out(pair: Pair, flaky_count: int) -> bool:
    """Whether this fall is more than chance would give one of so many flaky cases. With none, any fall is."""
    return is_significant(_fisher(pair) * flaky_count, STORED_LEVEL)


def can_block(baseline_trials: int, candidate_trials: int, *, flaky_count: int) -> bool:
    """Whether a case that went from always passing to always failing would stand out in so many trials."""
    broken = Pair(PassCount(baseline_trials, baseline_trials), PassCount(0, candidate_trials))
    return stands_out(broken, flaky_count)


@lru_cache(maxsize=4096)
def _fisher(pair: Pair) -> float:
    return p_worse([pair])


def _added(first: PassCount, more: PassCount | None) -> PassCount:
    return PassCount(first.passes + more.passes, first.trials + more.trials) if more else first


def _is_flaky(pair: Pair) -> bool:
    """Whether one side both passed and failed the case. A case that the candidate broke outright is not flaky."""
    baseline, candidate = pair
    if baseline.trials == candidate.trials == 1:
        # Without repeats, a failure of the baseline is the only sign there can be.
        return not baseline.passes
    return 0 < baseline.passes < baseline.trials or 0 < candidate.passes < candidate.trials


def _do_both_fail(since: Pair, again: Pair) -> bool:
    """Whether both sides now nearly always fail, or are half or more below the baseline's stored trials."""
    if not all(side.trials for side in again):
        return False
    best = max(again, key=lambda side: side.rate)
    return best.rate <= COLLAPSED_RATE or Pair(since.baseline, best).drop >= SUSPECT_DROP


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
