"""Checking a part of a YAML document against its schema, in words that say what to do."""

from collections.abc import Collection
from functools import cache, lru_cache
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from evals_app.packs.fields import Section
from evals_app.packs.yaml_text.reader import Document, Location
from harnesses_app.lib.errors import closest, did_you_mean, suggest
from harnesses_app.lib.text import clip, quoted, strings_in

Model = TypeVar("Model", bound=BaseModel)

NEEDS_DECISION = "needs_decision"
_DECISION_CHARACTERS = 1000
# Keys that would be lost without a word if they were indented wrongly, and where they go.
_TOP = "at the top level of a scenario"
_TOP_OF_EITHER = "at the top level of a scenario or of harness.yaml"
HOMES = {
    "assertions": _TOP_OF_EITHER,
    "fixtures": _TOP,
    "optional_eval": _TOP_OF_EITHER,
    "inputs": _TOP,
    "mcp_providers": _TOP_OF_EITHER,
    "agent_provider_id": "at the top level of harness.yaml",
    "defaults": "at the top level of harness.yaml",
    "min_pack_pass_rate": "at the top level of harness.yaml",
    "harness_name": 'under "defaults" in harness.yaml',
    "matrix": 'directly under a scenario\'s "inputs"',
    "matrix_file": 'directly under a scenario\'s "inputs"',
    "rubric_file": 'under "optional_eval"',
    "rubric": 'under "optional_eval"',
    "min_score": 'under "optional_eval"',
}
_INPUT = 'under "inputs" in a scenario, or "defaults" in harness.yaml'
_ASSERTION = 'in an item of "assertions"'
# These are fair names for a placeholder, so they are misplaced only outside the inputs.
_HOMES_OUTSIDE_INPUTS = {
    **dict.fromkeys(("topic", "timeout_s", "execution_backend", "allow_truncated"), _INPUT),
    **dict.fromkeys(("description_append", "expected_output_append"), _INPUT),
    **dict.fromkeys(("type", "pattern", "values", "value", "min", "max", "case_sensitive"), _ASSERTION),
    "min_pass_rate": "at the top level of a scenario or of harness.yaml",
    **dict.fromkeys(("workspace", "tools", "turns", "tags"), _TOP),
    "say": 'in an item of "turns"',
    "label": 'in an item of "matrix"',
    "model": 'under "optional_eval" for the judge, or in the agent\'s catalog entry',
}
_ALSO_MEANT = {
    "assert": "assertions",
    "asserts": "assertions",
    "checks": "assertions",
    "timeout": "timeout_s",
}
# A hint at one of these inputs says what it does, since someone who meant a placeholder would not expect it.
_EFFECTS = {
    "description": "That replaces the scenario's task. For a placeholder, write this key in {braces} in a text.",
    "expected_output": "The agent is shown that. For the right answer, write this key in {braces} in an assertion.",
}
_WANTED = {
    "string_type": "text",
    "list_type": "a list",
    "dict_type": "a mapping of keys and values",
    "model_type": "a mapping of keys and values",
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float", "int_parsing_size"), "a whole number"),
    **dict.fromkeys(("float_type", "float_parsing", "finite_number"), "a number, such as 0.5"),
    **dict.fromkeys(("bool_type", "bool_parsing"), "true or false"),
    "greater_than": "more than {gt:g}",
    "greater_than_equal": "{ge:g} or more",
    "less_than_equal": "at most {le:g}",
    "literal_error": "{expected}",
}


def validate(
    schema: type[Model],
    document: Document,
    location: Location,
    value: Any,
    *,
    name: str = "the file",
    placeholders: Collection[str] = (),
    no_other_keys: bool = False,
) -> Model | None:
    """Validate a value as `schema`, and report all its problems in the document. Return None if it is
    invalid.

    A key among `placeholders` is never reported as a misspelling, however much it resembles a known key.
    """
    if isinstance(value, dict):
        value = _check_keys(schema, document, location, value, placeholders, no_other_keys)
    try:
        return schema.model_validate(value)
    except ValidationError as invalid:
        for error in invalid.errors(include_url=False):
            document.error((*location, *error["loc"]), _explain(error, name))
        return None


def _check_keys(
    schema: type[BaseModel],
    document: Document,
    location: Location,
    mapping: dict[str, Any],
    placeholders: Collection[str],
    no_other_keys: bool = False,
) -> dict[str, Any]:
    """Report unknown and empty keys, and return what is left to validate."""
    fields = _fields(schema)
    known = {}
    for key, value in mapping.items():
        where = (*location, key)
        if key not in fields:
            if not key.startswith("x-") and key not in placeholders:
                _check_unknown_key(schema, document, where, key, no_other_keys)
        elif key == NEEDS_DECISION:
            _report_decisions(document, where, value)
        elif value is None and key not in _required(schema):
            # `id:` would once have meant "None", and an empty `min_score:` would switch the gate off.
            message = f'"{key}" has no value. Give it one, or remove the line.'
            if key in ("id", "label", "agent_provider_id", "min_score", "min", "min_pack_pass_rate"):
                document.error(where, message)
            else:
                document.warning(where, message)
        else:
            section = fields[key]
            if section and isinstance(value, dict):
                value = _check_keys(section, document, where, value, placeholders)
            known[key] = value
    return known


def _report_decisions(document: Document, where: Location, written: Any) -> None:
    items = written if isinstance(written, list) else [written]
    for index, item in enumerate(items):
        if item is not None:
            text = clip(" ".join(strings_in(item)), _DECISION_CHARACTERS)
            document.error((*where, index), f"needs a decision: {text} Then delete this item.")


@cache
def _fields(schema: type[BaseModel]) -> dict[str, type[Section] | None]:
    """Map each key of a schema to the Section class that it holds, or to None if it holds a plain value."""
    return {field.alias or name: _section_in(field.annotation) for name, field in schema.model_fields.items()}


def _section_in(annotation: Any) -> type[Section] | None:
    for member in get_args(annotation):
        if isinstance(member, type) and issubclass(member, Section):
            return member
    return None


@cache
def _required(schema: type[BaseModel]) -> set[str]:
    return {field.alias or name for name, field in schema.model_fields.items() if field.is_required()}


def _check_unknown_key(
    schema: type[BaseModel], document: Document, where: Location, key: str, no_other_keys: bool
) -> None:
    policy = "error" if no_other_keys else getattr(schema, "other_keys", "error")
    if mistake := _evident_mistake(schema, key):
        document.error(where, mistake)
    elif policy == "error":
        # The loader sets a code check's "frozen" itself.
        keys = [name for name in _fields(schema) if name != "frozen"]
        takes = suggest(key, keys) if keys else "This takes no settings."
        document.error(where, f"unknown key {quoted(key)}. {takes}")
    elif policy == "warning":
        document.warning(where, f'unknown key {quoted(key)} is ignored. Remove it, or start it with "x-".')


@lru_cache(maxsize=1024)
def _evident_mistake(schema: type[BaseModel], key: str) -> str | None:
    """The message for an unknown key that is clearly misspelt or misplaced, or None for any other."""
    fields = _fields(schema)
    policy = getattr(schema, "other_keys", "error")
    candidates = list(fields)
    takes_inputs = "topic" in fields
    if takes_inputs:
        homes = HOMES
        candidates += HOMES
    elif policy == "free":
        homes = {}
    else:
        homes = HOMES | _HOMES_OUTSIDE_INPUTS
    if key in homes and issubclass(schema, Section):
        return f'"{key}" has no effect here. It belongs {homes[key]}: check the indentation.'
    # Where keys are free, a short name is too easily near another by chance: "mode" is not "model".
    cutoff = 0.9 if policy == "free" and len(key) < 5 else 0.8
    meant = _ALSO_MEANT.get(key.lower()) or closest(key, candidates, cutoff)
    if meant not in fields and meant not in homes:
        return None
    question = did_you_mean(key, meant)
    if not question:
        return f"unknown key {quoted(key)}. Remove it. The keys here are: {', '.join(sorted(fields))}."
    if meant not in fields:
        return f"unknown key {quoted(key)}. {question} It belongs {homes[meant]}."
    if takes_inputs and meant in _EFFECTS:
        return f"unknown key {quoted(key)}. {question} {_EFFECTS[meant]}"
    return f"unknown key {quoted(key)}. {question}"


def _explain(error: ErrorDetails, name: str) -> str:
    steps = error["loc"]
    subject = name
    if keys := [step for step in steps if isinstance(step, str)]:
        subject = f'"{keys[-1]}"'
        if isinstance(steps[-1], int):
            subject = f"item {steps[-1] + 1} of {subject}"
    context = error.get("ctx", {})
    match error["type"]:
        case "missing":
            return f"{name} needs {subject}. Add it."
        case "extra_forbidden":
            return f"unknown key {subject}. Remove it."
        case "string_too_short":
            return f"{subject} is blank. Give it a value, or remove it."
        case "too_short":
            return f"{subject} is empty. Add at least one item."
        case "string_too_long" | "too_long":
            unit = "items" if error["type"] == "too_long" else "characters"
            return f"{subject} is over the limit of {context['max_length']:,} {unit}."
        case "value_error":
            return f"{subject} {context['error']}." if keys else f"{context['error']}."
        case kind if kind in _WANTED:
            wanted = _WANTED[kind].format(**context).replace("'", "")
            return f"{subject} must be {wanted}, but is {describe(error['input'])}.{_advice(kind, error['input'])}"
    return f"{subject} is not valid: {error['msg']}."


def _advice(kind: str, value: Any) -> str:
    if kind == "list_type" and isinstance(value, str):
        return " Put it in [square brackets]."
    if kind == "string_type" and isinstance(value, dict | list):
        return ' Put text that holds ": " or starts with { or [ in quotes.'
    return ""


def describe(value: Any) -> str:
    if value is None:
        return "empty"
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    return quoted(value, 40) if isinstance(value, str) else str(value)
