"""A scenario's inputs and matrix, and the mistakes that would keep them from reaching the model."""

import re
from collections.abc import Collection
from itertools import chain
from typing import Any

from evals_app.packs import schema
from evals_app.packs.fields import Section
from evals_app.packs.limits import MAX_TASK_CHARACTERS, MAX_VARIANTS
from evals_app.packs.pack import Case, Variant
from evals_app.packs.placeholders import fillable_texts, whole_placeholder
from evals_app.packs.scenarios.assertions import (
    advice_for_placeholder,
    check_filled,
    has_table,
    read_assertions,
    unfilled_settings,
)
from evals_app.packs.scenarios.code_checks import code_reads
from evals_app.packs.scenarios.special_inputs import SETTINGS
from evals_app.packs.scenarios.structures import structure_uses
from evals_app.packs.scenarios.written import (
    MATRIX,
    placeholders_in,
    placeholders_of,
    templates_of,
    written_matrix,
)
from evals_app.packs.validation import HOMES, validate
from evals_app.packs.yaml_text.reader import Document, Location
from harnesses_app.lib.errors import plain_form
from harnesses_app.lib.text import Json, strings_in

# A variable as Jinja and promptfoo write it, with any filters after its name.
_DOUBLE_BRACES = re.compile(r"\{\{(([^{}|\n]{1,200})(?:\|[^{}\n]{0,200})?)\}\}")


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
    for name in SETTINGS:
        value = getattr(section, name, None)
        if value is not None:
            settings[name] = value
    return settings


def read_matrix(document: Document, matrix: list[Any], placeholders: set[str]) -> list[Variant]:
    if len(matrix) > MAX_VARIANTS:
        message = f"the matrix has {len(matrix):,} variants, over the limit of {MAX_VARIANTS:,}. Split it."
        document.error(MATRIX, message)
        return []
    variants: dict[str, Variant] = {}
    repeated_labels: set[str] = set()
    uses = structure_uses([document.data])
    for index, written in enumerate(matrix):
        where = (*MATRIX, index)
        section = validate(
            schema.Variant, document, where, written, name="a variant", placeholders=placeholders
        )
        if section is None:
            continue
        label = section.label or section.id or f"variant_{index + 1}"
        if label in variants and label not in repeated_labels:
            repeated_labels.add(label)
            key = "id" if section.id and not section.label else "label"
            advice = f'"{key}" names the cases: rename one, or rename the column or key if it holds data.'
            document.error(where, f'the label "{label}" is used twice in this matrix. {advice}')
        assertions = read_assertions(document, (*where, "assertions"), section.assertions)
        inputs = {name: value for name, value in written.items() if name not in ("label", "id")}
        variants[label] = Variant(
            label, texts_of(inputs), settings_of(section), assertions, uses.structures_of(inputs)
        )
    return list(variants.values())


def check_double_braces(document: Document, where: Location, data: Any, written_names: set[str]) -> set[str]:
    """Warn about each input that is written as {{name}} in the data at `where`.

    Return the placeholders that this explains, such as " name " with its spaces.
    """
    known = {plain_form(name) for name in written_names} | {"topic"}
    explained = set()
    for template in templates_of(data):
        for match in _DOUBLE_BRACES.finditer(template.text):
            placeholder, name = match[1], match[2].strip()
            if plain_form(name) not in known:
                continue
            if placeholder != name:
                explained.add(placeholder)
            message = f"{match[0]} leaves braces in the text, because a placeholder has only one pair. Write {{{name}}}."
            document.warning((*where, *template.location), message)
    return explained


def check_lengths(document: Document, cases: list[Case]) -> bool:
    """Report the first case whose task is over the limit. Return whether all are small enough to build."""
    for index, case in enumerate(cases):
        if task_length(case, case.inputs) > MAX_TASK_CHARACTERS:
            where = (*MATRIX, index) if case.variant.label else ("description",)
            limit = f"{MAX_TASK_CHARACTERS:,} characters"
            document.error(where, f"with its inputs and fixtures, {case.name} is over the limit of {limit}.")
            return False
    return True


def check_inputs(document: Document, cases: list[Case], written_names: set[str], explained: set[str]) -> None:
    """Report the placeholders and inputs of a scenario's cases that would not work as they are written.

    `written_names` are the input names in the manifest, the scenario and all its variants. The
    placeholders in `explained` have been reported already.
    """
    # Each warning is given for the first case that meets it.
    reported_keys: set[str] = set()
    reported_placeholders = set(explained)
    for warning in unfilled_settings(cases[0].scenario.assertions, written_names):
        document.warning(("assertions",), warning)
    for index, case in enumerate(cases):
        inputs = case.inputs
        where = (*MATRIX, index) if case.variant.label else ("description",)
        templates = [paragraph for part in case.templates(inputs) for paragraph in part]
        templates += _further_texts(case)
        if not case.has_scenario_assertions:
            location = where if case.variant.label else ("assertions",)
            check_filled(document, location, case, written_names, explained)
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


def _further_texts(case: Case) -> list[str]:
    """The texts of a case's turns and stand-in tools, without the arguments that a list or mapping fills."""
    texts, structures = list(case.scenario.further_templates), case.structures
    if structures:
        arguments = [each.when for tool in case.scenario.tools for each in tool.cases]
        for text in strings_in(arguments):
            if whole_placeholder(text) in structures:
                texts.remove(text)
    return texts


def check_variants(document: Document, cases: list[Case]) -> None:
    """Warn about a variant's input that no text uses, since two cases would then ask the same thing."""
    used = (
        placeholders_of(document.data)
        | placeholders_of(cases[0].pack.inputs)
        | schema.Variant.model_fields.keys()
    )
    for index, variant in enumerate(written_matrix(document.data)):
        for name, value in variant.items():
            if name in used or name in HOMES or name.startswith("x-") or value is None:
                continue
            if code_reads(cases[index], "inputs"):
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
    templates = [
        *chain(*case.templates(inputs)),
        *case.scenario.further_templates,
        *case.scenario.judge_templates,
    ]
    if not case.has_scenario_assertions:
        templates += case.scenario.assertion_templates + fillable_texts(case.variant.assertions)
    structures = {name: str(structure) for name, structure in case.structures.items()}
    fixtures_length = sum(_length_with_topic(case.pack.texts[key], inputs) for _, key in case.fixtures)
    return fixtures_length + filled_length(templates, inputs, structures)


def filled_length(templates: list[str], inputs: dict[str, str], structures: dict[str, str]) -> int:
    """An upper bound on the number of characters in these texts once they are filled."""
    length = 0
    for template in templates:
        length += len(template)
        for name, count in placeholders_in(template).items():
            values = (inputs.get(name, ""), structures.get(name, ""))
            length += count * max(_length_with_topic(value, inputs) for value in values)
    return length


def _length_with_topic(text: str, inputs: dict[str, str]) -> int:
    if "{" not in text:
        return len(text)
    return len(text) + placeholders_in(text)["topic"] * len(inputs["topic"])
