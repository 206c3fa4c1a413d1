"""Filling `{placeholders}` in texts and assertions with a case's inputs."""

import re
from collections.abc import Mapping
from typing import Any

from evals_app.grading.assertions import with_inner
from harnesses_app.lib.text import Json, map_strings, strings_in

PLACEHOLDER = re.compile(r"\{([^{}\n]{1,200})\}")
# The settings of an assertion that inputs fill. A pattern's braces mean something else.
FILLED_SETTINGS = ("value", "values", "arguments")
# The types of assertion whose `value` is filled as `arguments` are.
JSON_VALUE_TYPES = ("json_match", "state_match")


def fill_assertion(fields: Json, inputs: Mapping[str, str], structures: Json) -> Json:
    """Fill an assertion's placeholders. One that stands alone for a list or mapping takes it item by item."""
    filled = dict(fields)
    for key in fields.keys() & FILLED_SETTINGS:
        if key == "values" and isinstance(fields[key], list):
            filled[key] = _fill_values(fields[key], inputs, structures)
        elif key == "arguments" or fields.get("type") in JSON_VALUE_TYPES:
            filled[key] = fill_arguments(fields[key], inputs, structures)
        else:
            filled[key] = fill_all(fields[key], inputs)
    if "assertions" in fields:
        filled["assertions"] = [fill_assertion(inner, inputs, structures) for inner in fields["assertions"]]
    return filled


def _fill_values(values: list[Any], inputs: Mapping[str, str], structures: Json) -> list[Any]:
    filled = []
    for value in values:
        name = whole_placeholder(value)
        if name and isinstance(structures.get(name), list):
            filled += _with_topic(structures[name], inputs)
        else:
            filled.append(fill_all(value, inputs))
    return filled


def fill_arguments(value: Any, inputs: Mapping[str, str], structures: Json) -> Any:
    if isinstance(value, dict):
        return {fill(key, inputs): fill_arguments(item, inputs, structures) for key, item in value.items()}
    if isinstance(value, list):
        return [fill_arguments(item, inputs, structures) for item in value]
    name = whole_placeholder(value)
    if name and name in structures:
        return _with_topic(structures[name], inputs)
    return fill_all(value, inputs)


def _with_topic(structure: Any, inputs: Mapping[str, str]) -> Any:
    """Fill `{topic}`, the one placeholder that is filled inside an input."""
    return map_strings(structure, lambda text: text.replace("{topic}", inputs["topic"]))


def whole_placeholder(value: Any) -> str | None:
    """The name of the placeholder, if the value is one placeholder and nothing else."""
    match = PLACEHOLDER.fullmatch(value) if isinstance(value, str) else None
    return match[1] if match else None


def fill_all(value: Any, inputs: Mapping[str, str]) -> Any:
    return map_strings(value, lambda text: fill(text, inputs))


def fillable_texts(assertions: list[Json]) -> list[str]:
    """The texts of these stored assertions that inputs fill."""
    texts = []
    for fields in with_inner(assertions):
        for key in FILLED_SETTINGS:
            if key in fields:
                texts += strings_in(fields[key])
    return texts


def fill(template: str, inputs: Mapping[str, str]) -> str:
    """Replace a template's placeholders with inputs.

    Braces inside an input's value stay as they are, apart from `{topic}`.
    """
    if "{" not in template:
        return template

    def value(match: re.Match[str]) -> str:
        name = match[1]
        if name not in inputs:
            return match[0]
        if name == "topic":
            return inputs[name]
        return inputs[name].replace("{topic}", inputs["topic"])

    return PLACEHOLDER.sub(value, template)
