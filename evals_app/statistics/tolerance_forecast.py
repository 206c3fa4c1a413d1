"""How many trials the gate with a tolerance may take, and how many more it is likely to."""

from bisect import bisect_left
from collections.abc import Callable
from math import ceil, log

from evals_app.statistics.betting import Counts, log_evidence_of_drop, log_evidence_within
from evals_app.statistics.tolerance import UNCOMPARED_TRIALS, WITHIN_AT, WORSE_AT, ToleranceTest

SMALLEST_DEFAULT_BUDGET = 1000
# What it takes to clear a suspect that has not changed, on average.
PAIRS_PER_SUSPECT = 4
_MOST_PAIRS = 10_000_000


def default_budget(cases: int, tolerance: float) -> int:
    """In trials: enough for the slowest verdict, at a drop of half the tolerance, and a round with its rechecks."""
    return max(round(50 / tolerance**2) + 8 * cases, SMALLEST_DEFAULT_BUDGET)


def trials_if_alike(cases: int, uncompared: int, tolerance: float) -> int:
    """What `no_worse` takes if the two sides agree on every pair."""
    rounds = ceil(
        _pairs_until(lambda counts: log_evidence_within(counts, tolerance), WITHIN_AT, [0, 0, 0]) / cases
    )
    return 2 * rounds * cases + UNCOMPARED_TRIALS * uncompared


def trials_to_go(test: ToleranceTest) -> int:
    """About how many more trials a verdict takes, if the pairs go on as they have so far."""
    uncompared = sum(each.trials_left for each in test.uncompared.values())
    if test.is_within:
        open_rechecks = [test.rechecks[case] for case in test.open_suspects]
        pairs = sum(max(PAIRS_PER_SUSPECT + 2 * each.net_losses - each.pairs, 1) for each in open_rechecks)
        return 2 * pairs + uncompared
    to_worse = _pairs_until(log_evidence_of_drop, WORSE_AT, test.counts_for_worse)
    to_within = _pairs_until(
        lambda counts: log_evidence_within(counts, test.tolerance), WITHIN_AT, test.counts_for_within
    )
    size = max(test.round_size, 1)
    to_round_end = ceil((test.pairs_in_round + to_within) / size) * size - test.pairs_in_round
    cases_seen = size if test.rounds else max(test.pairs_in_round, 1)
    rechecks = PAIRS_PER_SUSPECT * len(test.suspects()) * size // cases_seen
    return min(2 * to_worse, 2 * (to_round_end + rechecks) + uncompared)


def _pairs_until(log_evidence: Callable[[Counts], float], threshold: float, counts: Counts) -> int:
    # One more tie, so that there are shares before the first pair.
    shares = [each / (sum(counts) + 1) for each in (counts[0], counts[1] + 1, counts[2])]

    def is_enough(pairs: int) -> bool:
        later = [count + pairs * share for count, share in zip(counts, shares, strict=True)]
        return log_evidence(later) >= log(threshold)

    return 1 + bisect_left(range(1, _MOST_PAIRS), True, key=is_enough)
