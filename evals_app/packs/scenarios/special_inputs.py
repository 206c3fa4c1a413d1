"""Warnings about inputs whose names have a meaning of their own, which a table's column may have by chance."""

from collections.abc import Iterator
from typing import Any

from evals_app.grading.assertions import with_inversion
from evals_app.packs.pack import DEFAULT_EXPECTED_OUTPUT, Case
from evals_app.packs.placeholders import fill
from evals_app.packs.scenarios.written import (
    MATRIX,
    input_layers,
    placeholders_in,
    placeholders_of,
    templates_of,
)
from evals_app.packs.yaml_text.reader import Document, Location
from harnesses_app.lib.errors import plain_form
from harnesses_app.lib.text import quoted

SETTINGS = ("execution_backend", "timeout_s", "allow_truncated", "min_pass_rate")
_SPECIAL_INPUTS = frozenset(("description", "expected_output", "expected_output_append", *SETTINGS))
_SCENARIO_KEYS = {"history", "state", "user", "verbatim"}
_NAMING_KEYS = ("label", "id")
_CHECKS_OF_THE_ANSWER = ("equals", "number", "contains_any", "contains_all")
# An expected output this short, with no full stop, is more likely an answer than a description of one.
_MOST_WORDS_OF_BARE_ANSWER = 3


def check_naming_keys(document: Document, input_names: set[str], defaults: set[str]) -> set[str]:
    """Report placeholders for `label` and `id`, which name the cases and fill nothing. Return their names.

    `input_names` are the inputs of any case, and `defaults` those that every case has.
    """
    variants = [layer for where, layer in input_layers(document.data) if where[:2] == MATRIX]
    keys = {key for key in _NAMING_KEYS if any(key in variant for variant in variants)}
    reported = set()
    for template in templates_of(document.data):
        for name in placeholders_in(template.text):
            key = plain_form(name)
            is_other_input = name != key and name in input_names
            if key not in keys or is_other_input:
                continue
            reported.add(name)
            message = (
                f'"{key}" names the cases, so it does not fill {{{name}}}. '
                "Give the column or key another name, and use that in the braces."
            )
            if template.is_in_assertion and name not in defaults:
                document.error(template.location, message)
            else:
                document.warning(template.location, message)
    return reported


def check_misplaced_keys(document: Document, where: Location, layer: Any, used: set[str]) -> None:
    """Warn about a scenario's key that is indented among the inputs, where it is also a fair name for one."""
    if not isinstance(layer, dict):
        return
    for key in sorted((layer.keys() & _SCENARIO_KEYS) - used):
        if key == "verbatim" or isinstance(layer[key], list | dict) or _names_a_file(layer[key]):
            message = f'"{key}" is only an input here, which no text uses. For its effect, move it to the top level.'
            document.warning((*where, key), message)


def _names_a_file(value: Any) -> bool:
    return isinstance(value, str) and value.endswith((".json", ".jsonl", ".yaml", ".yml"))


def check_special_inputs(document: Document, cases: list[Case]) -> None:
    """Warn where an input hides the task or shows the answer. Each warning is given for its first case."""
    used = placeholders_of(document.data)
    reported: set[str] = set()
    for index, case in enumerate(cases):
        if case.scenario.expected_output == DEFAULT_EXPECTED_OUTPUT and _SPECIAL_INPUTS.isdisjoint(
            case.inputs
        ):
            continue
        variant: Location = (*MATRIX, index)
        is_row = document.is_in_table(variant)
        for key, message in _warnings(case, used, is_row=is_row):
            if key in reported:
                continue
            reported.add(key)
            if key in case.variant.inputs:
                document.warning((*variant, key), message)
            else:
                document.warning(("inputs", key) if key in case.scenario.inputs else (key,), message)


def _warnings(case: Case, used: set[str], *, is_row: bool) -> Iterator[tuple[str, str]]:
    """Yield each key of a case that would not do what its author expects, with the warning."""
    if message := _hidden_task(case, used, is_row=is_row):
        yield "description", message
    if message := _shown_answer(case, used, is_row=is_row):
        yield "expected_output", message
    for key in SETTINGS:
        if key in used and key in case.variant.inputs:
            subject = _subject(case, key, is_row=is_row)
            yield (
                key,
                f"{subject} fills {{{key}}}, and is also a setting of the case. Rename it if it is only data.",
            )


def _subject(case: Case, key: str, *, is_row: bool) -> str:
    noun = "column" if is_row and key in case.variant.inputs else "input"
    return f'the {noun} "{key}"'


def _hidden_task(case: Case, used: set[str], *, is_row: bool) -> str | None:
    """A warning if the input `description` replaces a text that was meant to be sent."""
    inputs, written = case.inputs, case.scenario.description
    if not inputs.get("description", "").strip():
        return None
    unsent = _unsent_placeholders(case)
    if "description" in case.variant.inputs and not is_row:
        # A variant that is written out may ask something else, which needs none of the scenario's inputs.
        unsent &= case.variant.inputs.keys()
    is_placeholder_too = "description" in used and written != "{description}"
    if not (unsent or is_placeholder_too):
        return None
    names = ", ".join(f"{{{name}}}" for name in sorted(unsent))
    lost = f"the model never gets {names}" if unsent else f"{quoted(written, 60)} is not sent"
    subject = _subject(case, "description", is_row=is_row)
    return (
        f"{subject} replaces the scenario's description, so {lost}. "
        'Rename it: to "label" if it names the case.'
    )


def _unsent_placeholders(case: Case) -> set[str]:
    """The placeholders of the scenario's own description that no text of this case has."""
    inputs = case.inputs
    description, expected_output = case.templates(inputs)
    sent = {
        name
        for text in (*description, *expected_output, *case.scenario.turns)
        for name in placeholders_in(text)
    }
    written = placeholders_in(case.scenario.description)
    fillable = {name for name in written if name in inputs or plain_form(name) == "description"}
    return fillable - sent - {"description"}


def _shown_answer(case: Case, used: set[str], *, is_row: bool) -> str | None:
    """A warning if the expected output, which the agent is shown, seems to hold the right answer."""
    inputs = case.inputs
    own = case.variant.inputs.get("expected_output", "").strip()
    is_bare_answer = len(own.split()) <= _MOST_WORDS_OF_BARE_ANSWER and not own.endswith(".")
    is_answer_of_variant = own and (is_row or is_bare_answer)
    is_placeholder_too = "expected_output" in inputs and "expected_output" in used
    if is_answer_of_variant or is_placeholder_too:
        return (
            f"{_subject(case, 'expected_output', is_row=is_row)} is shown to the agent, and is not compared with "
            'its answer. If it holds the right answer, rename it to "answer" and put {answer} in an assertion. '
            'If it describes the answer, rename it to "format" and give the scenario "expected_output: \'{format}\'".'
        )
    if answer := _answer_in_expected_output(case):
        return (
            f'the agent is shown "expected_output", which for {case.name} holds {quoted(answer, 40)}, the very '
            "text that an assertion requires. Describe the answer there without giving it."
        )
    return None


def _answer_in_expected_output(case: Case) -> str | None:
    """A required text that is the whole expected output, or an input of it, and that the task does not give."""
    inputs = case.inputs
    description, expected_output = case.templates(inputs)
    if expected_output == [DEFAULT_EXPECTED_OUTPUT]:
        return None
    shown = {fill(text, inputs).strip() for text in expected_output}
    shown |= {
        inputs[name].strip() for text in expected_output for name in placeholders_in(text) if name in inputs
    }
    for fields, is_inverted in with_inversion(case.assertions):
        if is_inverted or fields["type"] not in _CHECKS_OF_THE_ANSWER:
            continue
        for value in fields.get("values", [fields.get("value")]):
            is_shown = isinstance(value, str) and value.strip() in shown
            if is_shown and value.strip() not in fill("\n".join(description), inputs):
                return str(value)
    return None
