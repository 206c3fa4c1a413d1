"""A scenario's inputs and matrix, and the mistakes that would keep them from reaching the model."""

from collections import Counter
from collections.abc import Collection
from functools import lru_cache
from itertools import chain
from typing import Any

from evals_app.packs import schema
from evals_app.packs.assertions import check_filled, has_table, read_assertions, unfilled_settings
from evals_app.packs.fields import Section
from evals_app.packs.limits import MAX_TASK_CHARACTERS, MAX_VARIANTS
from evals_app.packs.pack import PLACEHOLDER, Case, Variant, fillable_texts
from evals_app.packs.validation import validate
from evals_app.packs.yaml_reader import Document, Location
from harnesses_app.lib.errors import closest
from harnesses_app.lib.text import Json, strings_in

_SETTINGS = ("execution_backend", "timeout_s", "allow_truncated", "min_pass_rate")
_TEMPLATES = ("description", "expected_output", "description_append", "expected_output_append")
MATRIX: Location = ("inputs", "matrix")


def texts_of(written: Any, without: Collection[str] = ()) -> dict[str, str]:
    """The inputs that can fill a placeholder, as they were written."""
    items = written.items() if isinstance(written, dict) else ()
    return {key: str(value) for key, value in items if isinstance(value, str) and key not in without}


def settings_of(section: Section | None) -> Json:
    return {name: value for name in _SETTINGS if (value := getattr(section, name, None)) is not None}


@lru_cache(maxsize=256)
def placeholders_in(text: str) -> Counter[str]:
    return Counter(PLACEHOLDER.findall(text))


def _part(data: Any, key: str, kind: type) -> Any:
    return data[key] if isinstance(data, dict) and isinstance(data.get(key), kind) else kind()


def written_matrix(data: Any) -> list[Any]:
    return list(_part(_part(data, "inputs", dict), "matrix", list))


def written_turns(data: Any) -> list[Any]:
    return list(_part(data, "turns", list))


def placeholders_of(data: Any) -> set[str]:
    """Every name that a scenario writes in braces, anywhere that inputs fill."""
    turns = written_turns(data)
    layers = [
        layer
        for layer in (data, _part(data, "inputs", dict), *written_matrix(data), *turns)
        if isinstance(layer, dict)
    ]
    texts = [layer.get(key) for layer in layers for key in (*_TEMPLATES, "say")] + turns
    texts += [
        text for layer in layers if "assertions" in layer for text in fillable_texts(layer["assertions"])
    ]
    texts += strings_in(
        [
            [_part(tool, "cases", list), tool.get("returns")]
            for tool in _part(data, "tools", list)
            if isinstance(tool, dict)
        ]
    )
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
    """`written_names` are the inputs of any layer or variant, whatever their values."""
    reported: set[tuple[str, str]] = set()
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
            if (
                inputs.get(key, "").strip()
                and inputs.get(f"{key}_append", "").strip()
                and (key, "") not in reported
            ):
                reported.add((key, ""))
                message = f'"{key}_append" is ignored for {case.name}, because "{key}" replaces the text. Join them.'
                document.warning(where, message)
        for name in {name for template in templates for name in placeholders_in(template)}:
            if ("placeholder", name) not in reported and (
                doubt := _doubt(name, case, inputs, written_names) or _missing_column(name, inputs, document)
            ):
                reported.add(("placeholder", name))
                is_scenario_wide = name not in written_names and name in placeholders_in(
                    case.scenario.description
                )
                document.warning(("description",) if is_scenario_wide else where, doubt)


def check_variants(document: Document, cases: list[Case]) -> None:
    """A variant's input that nothing uses makes two cases ask the same thing under different names."""
    used = (
        placeholders_of(document.data)
        | placeholders_of(cases[0].pack.inputs)
        | schema.Inputs.model_fields.keys()
    )
    for index, case in enumerate(cases):
        for name in [name for name in case.variant.inputs if name not in used and not name.startswith("x-")]:
            used.add(name)
            document.warning(
                (*MATRIX, index, name), f'"{name}" never reaches the model, because no text has {{{name}}}.'
            )


def _doubt(name: str, case: Case, inputs: dict[str, str], written_names: set[str]) -> str | None:
    if name in inputs:
        inner = (
            inputs.keys() & placeholders_in(inputs[name]).keys() - {"topic"} if "{" in inputs[name] else ()
        )
        if inner:
            return f'the input "{name}" holds {{{min(inner)}}}, but values are not filled in. Write the text out.'
        return None
    if name in written_names or name == "label":
        return f'{{{name}}} is sent as it is, because {case.name} has no text for it. Set "{name}" among its inputs.'
    if meant := _resembled(name, frozenset(written_names | {"topic"})):
        return f"{{{name}}} matches no input, so it is sent as it is. Did you mean {{{meant}}}?"
    return None


def _missing_column(name: str, inputs: dict[str, str], document: Document) -> str | None:
    is_missing = name not in inputs and name.isidentifier() and has_table(document)
    return (
        f"{{{name}}} is sent as it is, because the table has no such column. Add it." if is_missing else None
    )


@lru_cache(maxsize=1024)
def _resembled(name: str, names: frozenset[str]) -> str | None:
    return None if '"' in name else closest(name, names, cutoff=0.7)


def task_length(case: Case, inputs: dict[str, str]) -> int:
    """Worked out without building the task, which a few placeholders could make enormous."""
    topic = len(inputs["topic"])

    def filled(text: str) -> int:
        return len(text) + (placeholders_in(text)["topic"] * topic if "{" in text else 0)

    length = sum(filled(case.pack.texts[key]) for _, key in case.scenario.fixtures)
    templates = [*chain(*case.templates(inputs)), *case.scenario.further_templates]
    if not case.has_scenario_assertions:
        templates += fillable_texts(case.scenario.assertions + case.variant.assertions)
    for template in templates:
        uses = placeholders_in(template).items()
        length += len(template) + sum(count * filled(inputs[name]) for name, count in uses if name in inputs)
    return length
