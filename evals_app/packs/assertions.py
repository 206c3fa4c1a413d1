"""Reading a scenario's assertions, and checking them again once a case's inputs have filled them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evals_app.grading.assertions import ASSERTIONS
from evals_app.packs.pack import FILLED_SETTINGS, PLACEHOLDER, Case, fillable_texts
from evals_app.packs.problems import Problems
from evals_app.packs.validation import describe, validate
from evals_app.packs.yaml_reader import Document, Location
from harnesses_app.lib.errors import closest, suggest
from harnesses_app.lib.text import Json, quoted


def read_assertions(document: Document, location: Location, items: Any) -> list[Json]:
    listed = enumerate(items if isinstance(items, list) else ())
    return [found for index, item in listed if (found := _read_assertion(document, (*location, index), item))]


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
            (*where, "type"), f"there is no assertion named {quoted(kind)}. {suggest(kind, ASSERTIONS)}"
        )
        return None
    fields = {key: value for key, value in item.items() if key != "type"}
    # A number that an input gives can be checked only for each case.
    template = {"value": str(fields["value"])} if _has_placeholder(fields.get("value")) else {}
    assertion = validate(ASSERTIONS[kind], document, where, fields | dict.fromkeys(template, "1"), name=kind)
    if assertion is None:
        return None
    for doubt in assertion.doubts():
        document.warning(where, f"{kind}: {doubt}")
    return {
        "type": kind,
        **assertion.model_dump(mode="json", exclude_defaults=True, by_alias=True),
        **template,
    }


def _has_placeholder(value: Any) -> bool:
    return isinstance(value, str) and bool(PLACEHOLDER.search(value))


def check_filled(document: Document, where: Location, case: Case, written_names: set[str]) -> None:
    """`written_names` are the inputs of any of the scenario's cases. `where` is this one's variant."""
    written, inputs = case.scenario.assertions + case.variant.assertions, case.inputs
    for name in {
        name for text in fillable_texts(written) for name in PLACEHOLDER.findall(text)
    } - inputs.keys():
        if name in written_names:
            document.error(where, f'an assertion has {{{name}}}, but {case.name} has no "{name}". Set it.')
        elif name.isidentifier() and has_table(document):
            document.error(
                ("assertions",), f"an assertion has {{{name}}}, but the table has no such column. Add it."
            )
        elif '"' not in name and (meant := closest(name, written_names, cutoff=0.7)):
            document.warning(
                ("assertions",),
                f"{{{name}}} matches no input, so it is looked for as it is. Did you mean {{{meant}}}?",
            )
    for template, filled in zip(written, case.assertions, strict=True):
        if template != filled or _has_placeholder(template.get("value")):
            for message in faults_of(filled):
                document.error(where, f"with the inputs of {case.name}, {filled['type']}'s {message}")


def has_table(document: Document) -> bool:
    return "matrix_file" in (document.data.get("inputs") or ())


def faults_of(fields: Json) -> list[str]:
    """Of an assertion as it is stored."""
    scratch, kind = Document(Path(), None, Problems()), ASSERTIONS[fields["type"]]
    validate(kind, scratch, (), {key: value for key, value in fields.items() if key not in ("type", "turn")})
    return [problem.message for problem in scratch.problems.errors]


def unfilled_settings(assertions: list[Json], written_names: set[str]) -> Iterator[str]:
    """Warnings. A pattern that holds an input's name would look for the braces, and so might never object."""
    for fields in assertions:
        for key in (
            key for key, value in fields.items() if isinstance(value, str) and key not in FILLED_SETTINGS
        ):
            for name in written_names.intersection(PLACEHOLDER.findall(fields[key])):
                yield f'{fields["type"]}: inputs do not fill "{key}", so {{{name}}} is taken as it is written.'
