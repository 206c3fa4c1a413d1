"""How sure a pass rate is."""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import comb, fsum, sqrt
from typing import NamedTuple

from evals_app.grading.outcomes import GRADED, Outcome

Z_95 = 1.96


class PassCount(NamedTuple):
    """One case's graded trials. Errors and skips are never among them."""

    passes: int
    trials: int

    @property
    def rate(self) -> float:
        return self.passes / self.trials


class Interval(NamedTuple):
    rate: float
    low: float
    high: float


def pass_counts(outcomes: Iterable[tuple[str, str]]) -> dict[str, PassCount]:
    """Count each case's passes from pairs of a case and an outcome. A case with no graded trial is left out."""
    counts = Counter(outcomes)
    found = {}
    for case, outcome in counts:
        if outcome in GRADED:
            passes = counts[case, Outcome.PASS]
            found[case] = PassCount(passes, passes + counts[case, Outcome.FAIL])
    return found


def wilson(rate: float, size: float) -> Interval:
    spread = Z_95**2 / size
    middle, reach = rate + spread / 2, Z_95 * sqrt(rate * (1 - rate) / size + spread / (4 * size))
    low, high = (middle - reach) / (1 + spread), (middle + reach) / (1 + spread)
    return Interval(rate, low if rate > 0 else 0.0, high if rate < 1 else 1.0)


def effective_size(counts: Sequence[PassCount]) -> float:
    """Repeats of one case are not independent evidence, so they count for less the more the cases differ."""
    cases, trials = len(counts), sum(count.trials for count in counts)
    rate = _mean_rate(counts)
    if rate in (0, 1) or cases == 1:
        return cases
    variance = fsum((count.rate - rate) ** 2 for count in counts) / (cases - 1)
    return min(max(rate * (1 - rate) * cases / variance, cases), trials) if variance else trials


def pack_interval(counts: Sequence[PassCount]) -> Interval | None:
    """The mean of the cases' pass rates, with its 95% interval."""
    graded = [count for count in counts if count.trials]
    return wilson(_mean_rate(graded), effective_size(graded)) if graded else None


def all_pass_chance(counts: Sequence[PassCount], tries: int) -> float | None:
    """pass^k: the chance that `tries` trials of a case all pass, as a mean over the cases that have so many."""
    chances = [comb(passes, tries) / comb(trials, tries) for passes, trials in counts if trials >= tries]
    return fsum(chances) / len(chances) if chances else None


def _mean_rate(counts: Sequence[PassCount]) -> float:
    return fsum(count.rate for count in counts) / len(counts)
