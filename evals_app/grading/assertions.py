"""The table of assertion types. The loader, the JSON Schemas and the grader all read it."""

from collections.abc import Sequence
from typing import NamedTuple

from evals_app.grading import conduct_assertions as conduct
from evals_app.grading import json_assertions as structure
from evals_app.grading import text_assertions as text
from evals_app.grading.checks import Assertion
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
    # The one turn that it checks. If None, it checks the last answer and the whole conversation.
    turn: int | None


NamedAssertions = Sequence[NamedAssertion]


def build_assertions(stored: Sequence[Json]) -> NamedAssertions:
    return [
        NamedAssertion(fields["type"], ASSERTIONS[fields["type"]].model_validate(fields), fields.get("turn"))
        for fields in stored
    ]
