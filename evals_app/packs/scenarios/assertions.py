"""Reading a scenario's assertions, and checking them again once a case's inputs have filled them."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from evals_app.grading.any_of import MAX_DEPTH, AnyOf
from evals_app.grading.assertions import ASSERTIONS, with_inner
from evals_app.grading.json_assertions import read_structure
from evals_app.packs.pack import Case
from evals_app.packs.placeholders import (
    FILLED_SETTINGS,
    JSON_VALUE_TYPES,
    PLACEHOLDER,
    fill_assertion,
    fillable_texts,
)
from evals_app.packs.problems import Problems
from evals_app.packs.scenarios.assertion_hints import advice_for_type
from evals_app.packs.validation import describe, validate
from evals_app.packs.yaml_text.reader import Document, Location, list_or_empty
from harnesses_app.lib.errors import closest, suggest
from harnesses_app.lib.opposites import differ_in_meaning
from harnesses_app.lib.text import Json, quoted, strings_in


def read_assertions(document: Document, location: Location, items: Any) -> list[Json]:
    """Validate a list of assertions, and return the valid ones in the form that is stored."""
    assertions = []
    for index, item in enumerate(list_or_empty(items)):
        assertion = _read_assertion(document, (*location, index), item)
        if assertion:
            assertions.append(assertion)
    return assertions


def _read_assertion(document: Document, where: Location, item: Any) -> Json | None:
    if not isinstance(item, dict):
        example = item if isinstance(item, str) and item in ASSERTIONS else "min_chars"
        document.error(
            where, f'an assertion must be a mapping, but is {describe(item)}. Write "- type: {example}".'
        )
        return None
    if not isinstance(item.get("type"), str):
        named = next((key for key in item if key in ASSERTIONS), None)
        advice = f'Write "type: {named}".' if named else suggest("", ASSERTIONS)
        document.error(where, f'the assertion needs a "type". {advice}')
        return None
    kind = item["type"].strip().lower()
    if kind not in ASSERTIONS:
        document.error(
            (*where, "type"), f"there is no assertion named {quoted(kind)}. {advice_for_type(kind)}"
        )
        return None
    fields = {key: value for key, value in item.items() if key != "type"}
    if kind in JSON_VALUE_TYPES and isinstance(fields.get("value"), str):
        # The braces of JSON text would otherwise be taken for a placeholder.
        with suppress(ValueError):
            fields["value"] = read_structure(fields["value"])
    # A value that an input gives can be checked only for each case. Until then, a valid one takes its place.
    template = {"value": str(fields["value"])} if _has_placeholder(fields.get("value")) else {}
    sample = dict.fromkeys(template, '{"a": 1}' if kind in JSON_VALUE_TYPES else "1")
    assertion = validate(ASSERTIONS[kind], document, where, fields | sample, name=kind)
    if assertion is None:
        return None
    for doubt in assertion.doubts():
        document.warning(where, f"{kind}: {doubt}")
    stored = {
        "type": kind,
        **assertion.model_dump(mode="json", exclude_defaults=True, by_alias=True),
        **template,
    }
    if isinstance(assertion, AnyOf):
        if where.count("assertions") > MAX_DEPTH:
            document.error(where, f"any_of is nested more than {MAX_DEPTH} deep. List the assertions in one.")
            return None
        stored["assertions"] = read_assertions(document, (*where, "assertions"), item["assertions"])
        if len(stored["assertions"]) < len(assertion.assertions):
            return None
    return stored


def _has_placeholder(value: Any) -> bool:
    return isinstance(value, str) and bool(PLACEHOLDER.search(value))


def check_filled(
    document: Document, where: Location, case: Case, written_names: set[str], explained: set[str]
) -> None:
    """Check a case's assertions once its inputs have filled their placeholders.

    `written_names` are the input names of all the scenario's cases. `where` is the location of this case's
    variant. The placeholders in `explained` have been reported already.
    """
    written, inputs = case.scenario.assertions + case.variant.assertions, case.inputs
    for name in _text_placeholders(written, case.structures) - inputs.keys() - explained:
        if name in written_names:
            advice = 'Set it. A list can fill only a whole item of "values", or a whole argument.'
            document.error(
                where, f'an assertion has {{{name}}}, but {case.name} has no "{name}" as text. {advice}'
            )
        elif name.isidentifier() and has_table(document):
            document.error(
                ("assertions",), f"an assertion has {{{name}}}, but the table has no such column. Add it."
            )
        elif hint := advice_for_placeholder(name, frozenset(written_names)):
            document.warning(
                ("assertions",), f"{{{name}}} matches no input, so it is looked for as it is. {hint}"
            )
    for template, filled in zip(with_inner(written), with_inner(case.assertions), strict=True):
        if template.get("values") and not filled["values"]:
            advice = "Give its list an item, or move the case to a scenario without this assertion."
            document.error(
                where, f"with the inputs of {case.name}, {filled['type']} has nothing to look for. {advice}"
            )
        elif template != filled or _has_placeholder(template.get("value")):
            errors = assertion_errors(filled)
            for message in errors:
                document.error(where, f"with the inputs of {case.name}, {filled['type']}'s {message}")
            if filled["type"] in JSON_VALUE_TYPES and not errors:
                for doubt in ASSERTIONS[filled["type"]].model_validate(filled).doubts():
                    document.warning(where, f"{filled['type']}: with the inputs of {case.name}, {doubt}")


def _text_placeholders(assertions: list[Json], structures: Json) -> set[str]:
    """The placeholders of these assertions that no list or mapping fills, and that therefore need a text."""
    if structures:
        emptied = {name: type(structure)() for name, structure in structures.items()}
        assertions = [fill_assertion(fields, {}, emptied) for fields in assertions]
    return {name for text in fillable_texts(assertions) for name in PLACEHOLDER.findall(text)}


@lru_cache(maxsize=1024)
def advice_for_placeholder(placeholder: str, names: frozenset[str]) -> str | None:
    """What to do about a placeholder that resembles an input's name, or None if it resembles none."""
    # Braces around quotes are JSON.
    if '"' in placeholder:
        return None
    meant = closest(placeholder, names, cutoff=0.7)
    if meant is None:
        return None
    if differ_in_meaning(placeholder, meant):
        return f'Set "{placeholder}" among the inputs.'
    return f"Did you mean {{{meant}}}?"


def has_table(document: Document) -> bool:
    """Whether the scenario takes variants from a `matrix_file`."""
    return "matrix_file" in (document.data.get("inputs") or ())


def assertion_errors(fields: Json) -> list[str]:
    """Validate an assertion in its stored form, and return the error messages."""
    scratch = Document(Path(), None, Problems())
    settings = {key: value for key, value in fields.items() if key not in ("type", "turn")}
    validate(ASSERTIONS[fields["type"]], scratch, (), settings)
    return [problem.message for problem in scratch.problems.errors]


def unfilled_settings(assertions: list[Json], written_names: set[str]) -> Iterator[str]:
    """Yield a warning for each placeholder in a setting that inputs do not fill.

    A pattern with one would search for the braces themselves, and so might never fail an answer.
    """
    for fields in with_inner(assertions):
        for key, value in fields.items():
            if key in (*FILLED_SETTINGS, "assertions"):
                continue
            for name in written_names.intersection(PLACEHOLDER.findall("\n".join(strings_in(value)))):
                yield f'{fields["type"]}: inputs do not fill "{key}", so {{{name}}} is taken as it is written.'
