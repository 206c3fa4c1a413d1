"""Evidence by betting against a claim, pair by pair.

While the claim is true no bet is expected to gain, so the chance that the stake is ever multiplied by K is at most
1/K (Ville's inequality). That holds however often one looks, which is what lets a test stop as soon as it knows.
"""

from collections.abc import Sequence
from math import exp, fsum, log, log1p

# The shares of the stake that are bet. The small ones find small differences, and the large ones find large ones fast.
BETS = (0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9)
DIFFERENCES = (-1, 0, 1)
# How many pairs had each of DIFFERENCES. A product does not depend on its order, so this is all that it needs.
Counts = Sequence[float]


def log_evidence_of_drop(counts: Counts, bets: Sequence[float] = BETS) -> float:
    """Against the claim that the candidate is at least as good as the baseline."""
    return _log_mean_stake(counts, [-difference for difference in DIFFERENCES], bets)


def log_evidence_within(counts: Counts, tolerance: float) -> float:
    """Against the claim that the pass rate fell by the tolerance or more."""
    return _log_mean_stake(counts, [difference + tolerance for difference in DIFFERENCES], BETS)


def _log_mean_stake(counts: Counts, gains: Sequence[float], bets: Sequence[float]) -> float:
    logs = [sum(count * log1p(bet * gain) for count, gain in zip(counts, gains, strict=True)) for bet in bets]
    largest = max(logs)
    return largest + log(fsum(exp(each - largest) for each in logs) / len(logs))
