"""The table of assertion types. The loader, the JSON Schemas and the grader all read it."""

from collections.abc import Iterable, Iterator, Sequence

from evals_app.grading import conduct_assertions as conduct
from evals_app.grading import json_assertions as structure
from evals_app.grading import text_assertions as text
from evals_app.grading.any_of import AnyOf
from evals_app.grading.checks import Assertion
from evals_app.grading.code_checks import CommandCheck, PythonCheck
from evals_app.grading.grader import NamedAssertion, NamedAssertions
from evals_app.grading.grounding import Grounded
from evals_app.grading.number_assertion import NumberEquals
from evals_app.grading.similar import DEFAULT_MODEL, Similar
from evals_app.grading.todo import Todo
from harnesses_app.lib.text import Json

ASSERTIONS: dict[str, type[Assertion]] = {
    "min_chars": text.MinChars,
    "max_chars": text.MaxChars,
    "bullet_count": text.BulletCount,
    "equals": text.Equals,
    "number": NumberEquals,
    "contains_any": text.ContainsAny,
    "contains_all": text.ContainsAll,
    "contains_none": text.ContainsNone,
    "regex": text.Regex,
    "forbids_regex": text.ForbidsRegex,
    "grounded": Grounded,
    "similar": Similar,
    "json_parse": structure.JsonParse,
    "json_schema": structure.JsonSchema,
    "json_match": structure.JsonMatch,
    "state_match": structure.StateMatch,
    "tool_called": conduct.ToolCalled,
    "tool_not_called": conduct.ToolNotCalled,
    "tool_order": conduct.ToolOrder,
    "max_tool_calls": conduct.MaxToolCalls,
    "file_contains": conduct.FileContains,
    "max_cost": conduct.MaxCost,
    "max_duration_s": conduct.MaxDuration,
    "any_of": AnyOf,
    "python": PythonCheck,
    "command": CommandCheck,
    "todo": Todo,
}


def build_assertions(stored: Sequence[Json]) -> NamedAssertions:
    return [_build(fields) for fields in stored]


def _build(fields: Json) -> NamedAssertion:
    assertion = ASSERTIONS[fields["type"]].model_validate(fields)
    if isinstance(assertion, AnyOf):
        assertion.hold(build_assertions(assertion.assertions))
    if assertion.negated:
        assertion.invert()
    return NamedAssertion(fields["type"], assertion, fields.get("turn"))


def with_inner(stored: Iterable[Json]) -> Iterator[Json]:
    """These stored assertions, each followed by all those inside it."""
    for fields in stored:
        yield fields
        if "assertions" in fields:
            yield from with_inner(fields["assertions"])


def embedding_model_names(stored: Iterable[Json]) -> set[str]:
    """The embedding models that these stored assertions use, as they name them."""
    names = [fields.get("model") for fields in with_inner(stored) if fields["type"] == "similar"]
    return {DEFAULT_MODEL if name is None else str(name).strip() for name in names}


def with_inversion(stored: Iterable[Json], *, is_inverted: bool = False) -> Iterator[tuple[Json, bool]]:
    """As `with_inner`, and for each assertion whether `not`, on it or around it, reverses its meaning."""
    for fields in stored:
        is_reversed = is_inverted != bool(fields.get("not"))
        yield fields, is_reversed
        if "assertions" in fields:
            yield from with_inversion(fields["assertions"], is_inverted=is_reversed)


def without_score_names(fields: Json) -> Json:
    if "assertions" in fields:
        fields = fields | {"assertions": [without_score_names(inner) for inner in fields["assertions"]]}
    return ASSERTIONS[fields["type"]].without_score_name(fields)
