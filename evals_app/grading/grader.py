"""Running a case's assertions on an answer."""

from dataclasses import replace

from evals_app.grading.assertions import NamedAssertion, NamedAssertions
from evals_app.grading.evidence import Evidence, Undecidable
from evals_app.grading.findings import Check


async def run_checks(assertions: NamedAssertions, evidence: Evidence) -> list[Check]:
    """Every assertion's result, in order. One that could not be decided has an `error_code`."""
    return [await _run_check(named, evidence) for named in assertions]


async def _run_check(named: NamedAssertion, evidence: Evidence) -> Check:
    try:
        check = await _grade(named, evidence)
    except Undecidable as reason:
        check = Check(False, reason.wanted, reason.found, reason.found, error_code=reason.code)
    return replace(check, name=named.name, turn=named.turn)


async def _grade(named: NamedAssertion, whole: Evidence) -> Check:
    evidence = whole.of_turn(named.turn) if named.turn else whole
    if evidence is None:
        return Check(False, "a reply", "the conversation had ended", "not reached")
    try:
        check = await named.assertion.grade(evidence)
    except TimeoutError:
        found = f"no result after {evidence.patience_s:g} s. Simplify the pattern"
        raise Undecidable("regex_timeout", "the pattern to finish", found) from None
    if evidence.answer != whole.answer:
        # Pages mark spans in the last answer, so those of an earlier answer would mark the wrong text.
        return replace(check, spans=None)
    return check
