"""The change in a number that trials have, such as a score, with a 95% interval paired by case.

Cases are the units, since repeats of one case are not independent evidence. Each counts once, by its mean.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import comb, exp, expm1, fsum, log, sqrt
from statistics import fmean

from evals_app.statistics.student import t_95, upper_tail

# For each case, the values of the baseline's trials and those of the candidate's. Neither is empty.
Samples = Sequence[tuple[Sequence[float], Sequence[float]]]
_TAIL_95 = 0.025
# Keeps the top of a very wide interval of a ratio finite.
_LARGEST_LOG_RATIO = 20


@dataclass(frozen=True)
class Change:
    baseline: float
    candidate: float
    # A difference, or for a ratio the share by which it rose. None for a rise from zero.
    size: float | None
    # None if there are too few cases or trials for one, and for a ratio with a side at zero.
    interval: tuple[float, float] | None
    # One-sided, in the direction of the change.
    p_value: float
    # No change in so few trials could have a smaller p-value.
    least_p_value: float


def least_p_value(trial_counts: Sequence[tuple[int, int]]) -> float:
    """The chance that, with no change, every trial of every case falls on the same side of the other side's.

    A t test knows nothing of this. It would be certain of two cases that each went from 1 to 0 in one trial.
    """
    if len(trial_counts) < 2:
        return 1.0
    return exp(-fsum(log(comb(before + after, before)) for before, after in trial_counts))


def mean_change(samples: Samples) -> Change:
    """The paired t test and interval, on the difference between each case's means."""
    means = [(fmean(before), fmean(after)) for before, after in samples]
    differences = [after - before for before, after in means]
    # Rounded, so that 0.8 - 0.7 is not beyond a limit of 0.1, and equal sides differ by nothing.
    size = round(fmean(differences), 12) + 0.0
    least = least_p_value([(len(before), len(after)) for before, after in samples])
    baseline, candidate = (fmean(side) for side in zip(*means, strict=True))
    if least > _TAIL_95:
        return Change(baseline, candidate, size, None, 1.0, least)
    cases = len(samples)
    between_cases = _squared_deviations(differences) / (cases - 1) / cases
    # A few cases can agree by luck, though their own repeats show that they are noisy.
    error = sqrt(max(between_cases, _variance_from_repeats(samples)))
    reach = t_95(cases - 1) * error
    p_value = 0.5
    if size:
        p_value = upper_tail(abs(size) / error, cases - 1) if error else 0.0
    return Change(baseline, candidate, size, (size - reach, size + reach), max(p_value, least), least)


def ratio_of_means(samples: Samples) -> Change:
    """For amounts that add up, as costs do. The interval is the delta method's, on the logarithm of the ratio."""
    plain = mean_change(samples)
    baseline, candidate = plain.baseline, plain.candidate
    if baseline == candidate == 0:
        return plain
    if baseline == 0 or candidate == 0:
        # What is free is not so by chance.
        return replace(plain, size=-1.0 if baseline else None, interval=None, p_value=plain.least_p_value)
    # The mean difference of these is the logarithm of the ratio, and their spread is its spread.
    shift = log(candidate / baseline)
    scaled = _mapped(samples, lambda value: value / baseline, lambda value: value / candidate + shift)
    return _as_ratio(mean_change(scaled), baseline, candidate)


def ratio_of_geometric_means(samples: Samples) -> Change:
    """For positive values with a long tail, as times have. One slow call hardly moves it."""
    logarithms = mean_change(_mapped(samples, log, log))
    return _as_ratio(logarithms, exp(logarithms.baseline), exp(logarithms.candidate))


def _as_ratio(logarithms: Change, baseline: float, candidate: float) -> Change:
    interval = None
    if logarithms.interval:
        low, high = logarithms.interval
        interval = (expm1(low), expm1(min(high, _LARGEST_LOG_RATIO)))
    size = round(candidate / baseline - 1, 9) + 0.0
    return replace(logarithms, baseline=baseline, candidate=candidate, size=size, interval=interval)


def _mapped(samples: Samples, first: Callable[[float], float], second: Callable[[float], float]) -> Samples:
    return [(list(map(first, before)), list(map(second, after))) for before, after in samples]


def _variance_from_repeats(samples: Samples) -> float:
    """The variance that the mean difference has from the noise within cases alone."""
    total = 0.0
    for before, after in samples:
        if degrees := len(before) + len(after) - 2:
            pooled = (_squared_deviations(before) + _squared_deviations(after)) / degrees
            total += pooled * (1 / len(before) + 1 / len(after))
    return total / len(samples) ** 2


def _squared_deviations(values: Sequence[float]) -> float:
    mean = fmean(values)
    return fsum((value - mean) ** 2 for value in values)
