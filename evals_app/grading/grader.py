"""Running a case's assertions on an answer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from evals_app.grading.checks import Assertion
from evals_app.grading.evidence import Evidence, Undecidable
from evals_app.grading.findings import Check


class NamedAssertion(NamedTuple):
    # Its type, such as `regex`.
    name: str
    assertion: Assertion
    # The one turn that it checks. If None, it checks the last answer and the whole conversation.
    turn: int | None


NamedAssertions = Sequence[NamedAssertion]


async def run_checks(assertions: NamedAssertions, evidence: Evidence) -> list[Check]:
    """Every assertion's result, in order. One that could not be decided has an `error_code`."""
    return [await _run_check(named, evidence) for named in assertions]


async def _run_check(named: NamedAssertion, evidence: Evidence) -> Check:
    try:
        check = await _grade(named, evidence)
    except Undecidable as reason:
        check = Check(False, reason.wanted, reason.found, reason.found, error_code=reason.code)
    check.name, check.turn, check.score_name = named.name, named.turn, named.assertion.score_name
    return check


async def _grade(named: NamedAssertion, whole: Evidence) -> Check:
    evidence = whole.of_turn(named.turn) if named.turn else whole
    if evidence is None:
        return Check(False, "a reply", "the conversation had ended", "not reached")
    try:
        check = await named.assertion.grade(evidence)
    except TimeoutError:
        found = f"no result after {evidence.patience_s:g} s. Simplify the pattern"
        raise Undecidable("regex_timeout", "the pattern to finish", found) from None
    if named.assertion.negated and not check.error_code:
        check = _negated(check)
    if evidence.answer != whole.answer:
        # Pages mark spans in the last answer, so those of an earlier answer would mark the wrong text.
        check.spans = None
    return check


def _negated(check: Check) -> Check:
    return replace(
        check,
        passed=not check.passed,
        wanted=f"not ({check.wanted})" if check.parts else f"not {check.wanted}",
        detail=f"not: {check.detail}",
        score=None if check.score is None else round(1 - check.score, 10),
        # Spans that marked a fault would now mark text that is right.
        spans=check.spans if check.passed else None,
    )
