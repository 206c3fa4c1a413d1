"""The table of assertion types. The loader, the JSON Schemas and the grader all read it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from evals_app.grading import conduct_assertions as conduct
from evals_app.grading import json_assertions as structure
from evals_app.grading import text_assertions as text
from evals_app.grading.checks import Assertion, Check
from evals_app.grading.evidence import Evidence, Undecidable
from evals_app.grading.grounding import Grounded
from harnesses_app.lib.text import Json

ASSERTIONS: dict[str, type[Assertion]] = {
    "min_chars": text.MinChars,
    "max_chars": text.MaxChars,
    "bullet_count": text.BulletCount,
    "equals": text.Equals,
    "contains_any": text.ContainsAny,
    "contains_all": text.ContainsAll,
    "contains_none": text.ContainsNone,
    "regex": text.Regex,
    "forbids_regex": text.ForbidsRegex,
    "grounded": Grounded,
    "json_parse": structure.JsonParse,
    "json_schema": structure.JsonSchema,
    "tool_called": conduct.ToolCalled,
    "tool_not_called": conduct.ToolNotCalled,
    "tool_order": conduct.ToolOrder,
    "max_tool_calls": conduct.MaxToolCalls,
    "file_contains": conduct.FileContains,
    "max_cost": conduct.MaxCost,
    "max_duration_s": conduct.MaxDuration,
}


class NamedAssertion(NamedTuple):
    name: str
    assertion: Assertion
    # The one turn that it checks. Without it, the last answer and the whole conversation.
    turn: int | None


NamedAssertions = Sequence[NamedAssertion]


def build_assertions(stored: Sequence[Json]) -> NamedAssertions:
    return [
        NamedAssertion(fields["type"], ASSERTIONS[fields["type"]].model_validate(fields), fields.get("turn"))
        for fields in stored
    ]


def check_all(assertions: NamedAssertions, evidence: Evidence) -> list[Json]:
    """Every assertion's result. One that could not be decided has an `error_code`, and has not passed."""
    results = []
    for name, assertion, turn in assertions:
        try:
            check = _check(assertion, turn, evidence)
        except Undecidable as reason:
            check = Check(False, reason.wanted, reason.found, reason.found, error_code=reason.code)
        results.append(check.as_json(name) | {"turn": turn} if turn else check.as_json(name))
    return results


def _check(assertion: Assertion, turn: int | None, whole: Evidence) -> Check:
    evidence = whole.of_turn(turn) if turn else whole
    if evidence is None:
        return Check(False, "a reply", "the conversation had ended", "not reached")
    try:
        check = assertion.check(evidence)
    except TimeoutError:
        found = f"no result after {evidence.patience_s:g} s. Simplify the pattern"
        raise Undecidable("regex_timeout", "the pattern to finish", found) from None
    # Spans are shown in the last answer, so those of an earlier one would mark the wrong text.
    return check if evidence.answer == whole.answer else replace(check, spans=())
