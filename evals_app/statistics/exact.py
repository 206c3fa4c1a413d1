"""Exact tests of whether a candidate passes less often than a baseline."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import reduce
from math import exp, fsum, lgamma
from operator import mul
from typing import NamedTuple, TypeVar

from evals_app.statistics.intervals import PassCount

Key = TypeVar("Key")
# A long distribution loses its tails below this share of its peak, which keeps 10,000 cases quick.
_NEGLIGIBLE, _LONG = 1e-20, 200
# So that rounding cannot push a p-value of exactly 1/40 over 0.025.
_ROUNDING = 1e-12


class _Distribution(NamedTuple):
    least: int
    chances: list[float]


def p_worse(pairs: Iterable[tuple[PassCount, PassCount]]) -> float:
    """The exact Cochran-Mantel-Haenszel test, one-sided, on each case's baseline and candidate.

    With one case it is Fisher's test. A p-value under 1e-15 is only known to be that small.
    """
    margins: Counter[tuple[int, int, int]] = Counter()
    observed = 0
    for baseline, candidate in pairs:
        passes, trials = baseline.passes + candidate.passes, baseline.trials + candidate.trials
        if baseline.trials and candidate.trials and 0 < passes < trials:
            margins[trials, passes, candidate.trials] += 1
            observed += candidate.passes
    parts = sorted(
        (_power(hypergeometric(*margin), count) for margin, count in margins.items()),
        key=lambda d: len(d.chances),
    )
    total = reduce(_convolve, parts, _Distribution(0, [1.0]))
    return fsum(total.chances[: max(observed - total.least + 1, 0)]) / fsum(total.chances)


def is_significant(p_value: float, level: float) -> bool:
    return p_value <= level * (1 + _ROUNDING)


def holm(p_values: Mapping[Key, float], level: float) -> set[Key]:
    """Those that stay significant when the chance of any false alarm among them all is held to `level`."""
    survivors: set[Key] = set()
    for key in sorted(p_values, key=p_values.__getitem__):
        if not is_significant(p_values[key], level / (len(p_values) - len(survivors))):
            break
        survivors.add(key)
    return survivors


def hypergeometric(trials: int, passes: int, drawn: int) -> _Distribution:
    counts = range(max(drawn + passes - trials, 0), min(drawn, passes) + 1)
    every_draw = log_comb(trials, drawn)
    chances = [exp(log_comb(passes, n) + log_comb(trials - passes, drawn - n) - every_draw) for n in counts]
    return _trimmed(counts.start, chances)


def log_comb(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


def _power(one: _Distribution, count: int) -> _Distribution:
    if count == 1:
        return one
    half = _power(one, count // 2)
    even = _convolve(half, half)
    return _convolve(even, one) if count % 2 else even


def _convolve(first: _Distribution, second: _Distribution) -> _Distribution:
    short, long = sorted((first.chances, second.chances), key=len)
    edge, backwards = [0.0] * (len(short) - 1), short[::-1]
    padded = edge + long + edge
    sums = [
        sum(map(mul, backwards, padded[start : start + len(short)])) for start in range(len(long) + len(edge))
    ]
    return _trimmed(first.least + second.least, sums)


def _trimmed(least: int, chances: list[float]) -> _Distribution:
    floor = max(chances) * _NEGLIGIBLE if len(chances) > _LONG else 0
    kept = [index for index, chance in enumerate(chances) if chance >= floor]
    return _Distribution(least + kept[0], chances[kept[0] : kept[-1] + 1])
