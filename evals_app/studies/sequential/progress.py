"""How far the evidence has grown toward each verdict, as data and in words."""

from math import log

from evals_app.models import Study
from evals_app.statistics.tolerance import WITHIN_AT, WORSE_AT, ToleranceTest
from evals_app.studies.sequential.evidence import Evidence, has_tolerance, read_evidence
from harnesses_app.lib.text import Json, counted


def evidence_progress(study: Study) -> Json | None:
    """None unless it is a comparison with a tolerance. `sentence` says the rest in words."""
    return progress_json(read_evidence(study)) if has_tolerance(study) else None


def progress_json(evidence: Evidence) -> Json:
    test = evidence.test
    return {
        "tolerance": test.tolerance,
        "toward_worse": _toward_worse(test),
        "toward_within": _toward_within(test),
        "is_within_tolerance": test.is_within,
        "pairs": sum(test.counts_for_worse),
        "rounds": test.rounds,
        "pairs_in_round": test.pairs_in_round,
        "round_size": test.round_size,
        "suspects": len(test.rechecks),
        "suspects_left": _suspects_left(test),
        "trials_used": evidence.trials_used,
        "max_trials": evidence.trial_limit if evidence.budget.trials else None,
        "max_cost": evidence.cost_limit,
        "warnings": evidence.warnings,
        "sentence": f"{evidence_in_words(evidence)}.",
    }


def evidence_in_words(evidence: Evidence) -> str:
    """A sentence without its full stop."""
    test = evidence.test
    after, within = f"After {counted(evidence.trials_used, 'trial')}", f"within {points(test.tolerance)}"
    if test.is_worse:
        return f"{after}, the candidate is shown to be worse"
    if test.is_within:
        said = f"{after}, the pass rate is shown to be {within}"
        if left := _suspects_left(test):
            return f"{said}, with {left:,} of {counted(len(test.rechecks), 'suspect')} still to be cleared"
        return said
    said = (
        f"{after}, the evidence is {_percent(_toward_worse(test))} of the way to worse, "
        f"and {_percent(_toward_within(test))} of the way to {within}"
    )
    if _toward_within(test) == 1:
        to_go = counted(test.round_size - test.pairs_in_round, "case")
        return f"{said}, which counts only at the end of the round, in {to_go}"
    return said


def points(share: float) -> str:
    """A difference between two pass rates."""
    number = f"{100 * share:.4g}"
    return "1 point" if number == "1" else f"{number} points"


def _toward_worse(test: ToleranceTest) -> float:
    return 1.0 if test.is_worse else _share(test.log_evidence_worse, WORSE_AT)


def _toward_within(test: ToleranceTest) -> float:
    return _share(test.log_evidence_within, WITHIN_AT)


def _share(log_evidence: float, threshold: float) -> float:
    """Of the logarithm, which grows by about the same with each pair."""
    return min(max(log_evidence / log(threshold), 0.0), 1.0)


def _percent(share: float) -> str:
    """Rounded down, so that 100% is never said too early."""
    return f"{int(100 * share)}%"


def _suspects_left(test: ToleranceTest) -> int:
    return sum(recheck.state != "cleared" for recheck in test.rechecks.values())
