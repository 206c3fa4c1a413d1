"""What a user can have forgiven: failures within a minimum pass rate, and skips under `--allow-skips`."""

from collections import Counter
from collections.abc import Iterable, Mapping

from evals_app.grading.outcomes import Outcome
from evals_app.statistics.floor import Floor, FloorState, passes_needed

# The error code of the only skips that --allow-skips forgives in a run.
FORGIVABLE_SKIP = "no_credentials"
# The two relaxations that forgive a failure.
CASE_RATE, PACK_RATE = "min_pass_rate", "min_pack_pass_rate"
FAILURE_RELAXATIONS = (CASE_RATE, PACK_RATE)


def failures_allowed(trials: int, min_pass_rate: float) -> int:
    return trials - passes_needed(trials, min_pass_rate)


def forgiven_failures(
    outcomes: Iterable[tuple[str, str]], rates: Mapping[str, float], floor: Floor | None
) -> dict[str, int]:
    """The number of failures of each case of a pack whose failures do not fail the run.

    Every minimum that the user wrote must hold: the pack's floor, and the case's own `min_pass_rate` in `rates`.
    `outcomes` has the case and outcome of every trial, unfinished ones included. Errors and skips are never forgiven.
    """
    state = floor.state if floor else FloorState.NOT_APPLIED
    is_within_floor = state in (FloorState.MET, FloorState.UNDECIDED)
    if state is FloorState.MISSED or not (rates or is_within_floor):
        return {}
    default_rate = 0 if is_within_floor else 1
    trials, failures = Counter[str](), Counter[str]()
    for case, outcome in outcomes:
        trials[case] += 1
        if outcome == Outcome.FAIL:
            failures[case] += 1
    return {
        case: count
        for case, count in failures.items()
        if count <= failures_allowed(trials[case], rates.get(case, default_rate))
    }
