"""A scenario's inputs and matrix, and the mistakes that would keep them from reaching the model."""

from collections import Counter
from collections.abc import Collection
from functools import lru_cache
from itertools import chain
from typing import Any

from evals_app.packs import schema
from evals_app.packs.assertions import (
    advice_for_placeholder,
    check_filled,
    has_table,
    read_assertions,
    unfilled_settings,
)
from evals_app.packs.fields import Section
from evals_app.packs.limits import MAX_TASK_CHARACTERS, MAX_VARIANTS
from evals_app.packs.pack import PLACEHOLDER, Case, Variant, fillable_texts
from evals_app.packs.validation import validate
from evals_app.packs.yaml_reader import Document, Location
from harnesses_app.lib.text import Json, strings_in

_SETTINGS = ("execution_backend", "timeout_s", "allow_truncated", "min_pass_rate")
_TEMPLATES = ("description", "expected_output", "description_append", "expected_output_append")
MATRIX: Location = ("inputs", "matrix")


def texts_of(written: Any, without: Collection[str] = ()) -> dict[str, str]:
    """The inputs of one layer that are text, and so can fill a placeholder."""
    if not isinstance(written, dict):
        return {}
    return {
        key: str(value) for key, value in written.items() if isinstance(value, str) and key not in without
    }


def settings_of(section: Section | None) -> Json:
    """The settings, such as `timeout_s`, to which a section gives a value."""
    settings = {}
    for name in _SETTINGS:
        value = getattr(section, name, None)
        if value is not None:
            settings[name] = value
    return settings


@lru_cache(maxsize=256)
def placeholders_in(text: str) -> Counter[str]:
    return Counter(PLACEHOLDER.findall(text))


def _part(data: Any, key: str, kind: type) -> Any:
    """The value under `key` if it is of type `kind`, and otherwise an empty value of that type."""
    return data[key] if isinstance(data, dict) and isinstance(data.get(key), kind) else kind()


def written_matrix(data: Any) -> list[Any]:
    return list(_part(_part(data, "inputs", dict), "matrix", list))


def written_turns(data: Any) -> list[Any]:
    return list(_part(data, "turns", list))


def placeholders_of(data: Any) -> set[str]:
    """The names of the placeholders in all the texts of a scenario that inputs fill."""
    turns = written_turns(data)
    texts = list(turns)
    for layer in (data, _part(data, "inputs", dict), *written_matrix(data), *turns):
        if not isinstance(layer, dict):
            continue
        texts += [layer.get(key) for key in (*_TEMPLATES, "say")]
        if "assertions" in layer:
            texts += fillable_texts(layer["assertions"])
    for tool in _part(data, "tools", list):
        if isinstance(tool, dict):
            texts += strings_in([_part(tool, "cases", list), tool.get("returns")])
    return {name for text in texts if isinstance(text, str) for name in placeholders_in(text)}


def read_matrix(document: Document, matrix: list[Any], placeholders: set[str]) -> list[Variant]:
    if len(matrix) > MAX_VARIANTS:
        message = f"the matrix has {len(matrix):,} variants, over the limit of {MAX_VARIANTS:,}. Split it."
        document.error(MATRIX, message)
        return []
    variants: dict[str, Variant] = {}
    for index, written in enumerate(matrix):
        where = (*MATRIX, index)
        section = validate(
            schema.Variant, document, where, written, name="a variant", placeholders=placeholders
        )
        if section is None:
            continue
        label = section.label or section.id or f"variant_{index + 1}"
        if label in variants:
            document.error(where, f'the label "{label}" is used twice in this matrix. Rename one.')
        assertions = read_assertions(document, (*where, "assertions"), section.assertions)
        variants[label] = Variant(label, texts_of(written, ("label", "id")), settings_of(section), assertions)
    return list(variants.values())


def check_inputs(document: Document, cases: list[Case], written_names: set[str]) -> None:
    """Report the placeholders and inputs of a scenario's cases that would not work as they are written.

    `written_names` are the input names in the manifest, the scenario and all its variants.
    """
    # Each warning is given for the first case that meets it.
    reported_keys: set[str] = set()
    reported_placeholders: set[str] = set()
    for warning in unfilled_settings(cases[0].scenario.assertions, written_names):
        document.warning(("assertions",), warning)
    for index, case in enumerate(cases):
        inputs = case.inputs
        where = (*MATRIX, index) if case.variant.label else ("description",)
        templates = [paragraph for part in case.templates(inputs) for paragraph in part]
        templates += case.scenario.further_templates
        if task_length(case, inputs) > MAX_TASK_CHARACTERS:
            limit = f"{MAX_TASK_CHARACTERS:,} characters"
            document.error(where, f"with its inputs and fixtures, {case.name} is over the limit of {limit}.")
            return
        if not case.has_scenario_assertions:
            check_filled(document, where if case.variant.label else ("assertions",), case, written_names)
        for key in ("description", "expected_output"):
            is_replaced_and_appended = inputs.get(key, "").strip() and inputs.get(f"{key}_append", "").strip()
            if is_replaced_and_appended and key not in reported_keys:
                reported_keys.add(key)
                message = f'"{key}_append" is ignored for {case.name}, because "{key}" replaces the text. Join them.'
                document.warning(where, message)
        placeholders = {name for template in templates for name in placeholders_in(template)}
        for name in placeholders:
            if name in reported_placeholders:
                continue
            problem = _placeholder_warning(document, name, case, inputs, written_names)
            if problem is None:
                continue
            reported_placeholders.add(name)
            is_in_description = name in placeholders_in(case.scenario.description)
            is_scenario_wide = is_in_description and name not in written_names
            document.warning(("description",) if is_scenario_wide else where, problem)


def check_variants(document: Document, cases: list[Case]) -> None:
    """Warn about a variant's input that no text uses, since two cases would then ask the same thing."""
    used = (
        placeholders_of(document.data)
        | placeholders_of(cases[0].pack.inputs)
        | schema.Inputs.model_fields.keys()
    )
    for index, case in enumerate(cases):
        for name in case.variant.inputs:
            if name in used or name.startswith("x-"):
                continue
            used.add(name)
            document.warning(
                (*MATRIX, index, name), f'"{name}" never reaches the model, because no text has {{{name}}}.'
            )


def _placeholder_warning(
    document: Document, name: str, case: Case, inputs: dict[str, str], written_names: set[str]
) -> str | None:
    """Say why a placeholder would not be filled as its author expects, or return None."""
    if name in inputs:
        if "{" not in inputs[name]:
            return None
        # Within an input's value, only {topic} is filled.
        inner = inputs.keys() & (placeholders_in(inputs[name]).keys() - {"topic"})
        if inner:
            return f'the input "{name}" holds {{{min(inner)}}}, but values are not filled in. Write the text out.'
        return None
    if name in written_names or name == "label":
        return f'{{{name}}} is sent as it is, because {case.name} has no text for it. Set "{name}" among its inputs.'
    if advice := advice_for_placeholder(name, frozenset(written_names | {"topic"})):
        return f"{{{name}}} matches no input, so it is sent as it is. {advice}"
    if name.isidentifier() and has_table(document):
        return f"{{{name}}} is sent as it is, because the table has no such column. Add it."
    return None


def task_length(case: Case, inputs: dict[str, str]) -> int:
    """The number of characters in a case's task once it is filled.

    The task itself is not built, because a few placeholders could make it enormous.
    """
    topic_length = len(inputs["topic"])

    def length_with_topic(text: str) -> int:
        if "{" not in text:
            return len(text)
        return len(text) + placeholders_in(text)["topic"] * topic_length

    length = sum(length_with_topic(case.pack.texts[key]) for _, key in case.scenario.fixtures)
    templates = [*chain(*case.templates(inputs)), *case.scenario.further_templates]
    if not case.has_scenario_assertions:
        templates += fillable_texts(case.scenario.assertions + case.variant.assertions)
    for template in templates:
        length += len(template)
        for name, count in placeholders_in(template).items():
            if name in inputs:
                length += count * length_with_topic(inputs[name])
    return length
