"""`min_pass_rate`: how many of a case's trials may fail."""

from collections import Counter
from collections.abc import Iterable, Mapping
from math import ceil


def failures_allowed(trials: int, min_pass_rate: float) -> int:
    # Rounded first, since 0.7 * 10 is a little over 7.
    return trials - ceil(round(min_pass_rate * trials, 9))


def forgiven_failures(outcomes: Iterable[tuple[str, str]], rates: Mapping[str, float]) -> dict[str, int]:
    """By case, where its failures are few enough. Errors and skips are never forgiven: they leave a run incomplete."""
    trials, failures = Counter[str](), Counter[str]()
    for case, outcome in outcomes if rates else ():
        trials[case] += 1
        failures[case] += outcome == "fail"
    return {
        case: n for case, n in failures.items() if 0 < n <= failures_allowed(trials[case], rates.get(case, 1))
    }
