"""What a user can have forgiven: failures within `min_pass_rate`, and skips under `--allow-skips`."""

from collections import Counter
from collections.abc import Iterable, Mapping
from math import ceil

from evals_app.grading.outcomes import Outcome

# The error code of the only skips that --allow-skips forgives in a run.
FORGIVABLE_SKIP = "no_credentials"


def failures_allowed(trials: int, min_pass_rate: float) -> int:
    # Rounded first, since 0.7 * 10 is a little over 7.
    return trials - ceil(round(min_pass_rate * trials, 9))


def forgiven_failures(outcomes: Iterable[tuple[str, str]], rates: Mapping[str, float]) -> dict[str, int]:
    """The number of failures of each case that still meets its `min_pass_rate`.

    `outcomes` has the case and outcome of every trial, unfinished ones included. Errors and skips are never forgiven.
    """
    if not rates:
        return {}
    trials, failures = Counter[str](), Counter[str]()
    for case, outcome in outcomes:
        trials[case] += 1
        if outcome == Outcome.FAIL:
            failures[case] += 1
    return {
        case: count
        for case, count in failures.items()
        if count <= failures_allowed(trials[case], rates.get(case, 1))
    }
