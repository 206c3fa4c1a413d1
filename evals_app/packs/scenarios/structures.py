"""Inputs that are lists or mappings. They fill `values`, arguments and JSON values item by item, and not as one text."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from evals_app.grading.assertions import ASSERTIONS, with_inversion
from evals_app.grading.json_assertions import read_structure
from evals_app.grading.scalars import untyped
from evals_app.packs.pack import Case
from evals_app.packs.placeholders import whole_placeholder
from evals_app.packs.scenarios.code_checks import names_code
from evals_app.packs.scenarios.written import MATRIX, Template, input_layers, placeholders_in, templates_of
from evals_app.packs.tables.rows import JsonCell
from evals_app.packs.yaml_text.reader import Document, Location
from harnesses_app.lib.text import Json, quoted

_ARGUMENT_KEYS = ("arguments", "when")
# Keys beside the inputs that hold lists of their own.
_NOT_INPUTS = ("matrix", "assertions")
_LIST_OF_TEXTS = re.compile(r"""\[\s*["'].*["']\s*,?\s*\]""", re.DOTALL)
_LIST_OR_MAPPING = re.compile(r"""\[([^,]*,.*|[-\d.\s]*)\]|\{\s*(["'].*)?\}""", re.DOTALL)


@dataclass
class StructureUses:
    """The placeholders that stand alone where a list or a mapping can go."""

    lists: set[str] = field(default_factory=set)
    mappings: set[str] = field(default_factory=set)
    # Those in a JSON value, which also take the list or mapping that a text spells out in JSON.
    json_texts: set[str] = field(default_factory=set)
    # A code check can read any input.
    has_code: bool = False

    def structures_of(self, layer: Any) -> Json:
        """The lists and mappings of one layer of inputs that such a placeholder takes.

        Others are left out, so that they have no part in the pack's digest.
        """
        if not isinstance(layer, dict):
            return {}
        structures = {}
        for name in layer:
            value = layer[name].value if isinstance(layer[name], JsonCell) else layer[name]
            if name in self.json_texts and isinstance(value, str):
                with suppress(ValueError):
                    value = read_structure(value)
            is_used_list = isinstance(value, list) and name in self.lists
            is_used_mapping = isinstance(value, dict) and name in self.mappings
            is_for_code = self.has_code and isinstance(value, list | dict) and not name.startswith("x-")
            if (is_used_list or is_used_mapping or is_for_code) and name not in _NOT_INPUTS:
                structures[name] = untyped(value)
        return structures


def structure_uses(scenarios: Iterable[Any]) -> StructureUses:
    """Find where these scenarios, as they were written, can take lists and mappings."""
    uses = StructureUses()
    for data in scenarios:
        uses.has_code |= names_code(data)
        for template in templates_of(data):
            if name := _structure_name(template):
                uses.lists.add(name)
                if template.key != "values":
                    uses.mappings.add(name)
                if template.is_in_json_value:
                    uses.json_texts.add(name)
    return uses


def _structure_name(template: Template) -> str | None:
    if template.key == "values" or template.key in _ARGUMENT_KEYS or template.is_in_json_value:
        return whole_placeholder(template.text)
    return None


def check_structures(document: Document, cases: list[Case]) -> None:
    """Warn where a list would be searched for as one text, or would be passed over for another input."""
    _warn_about_lists_as_text(document, cases)
    in_texts = set[str]()
    for template in templates_of(document.data):
        if not _structure_name(template):
            in_texts.update(placeholders_in(template.text))
    lower_texts = set(cases[0].pack.inputs)
    for where, layer in input_layers(document.data):
        for name in in_texts & lower_texts & layer.keys():
            if isinstance(layer[name], list | dict):
                message = (
                    f'"{name}" is not text here, so {{{name}}} in a text is filled with its default instead. '
                    "Put the value in quotes."
                )
                document.warning((*where, name), message)
        if where == ("inputs",):
            lower_texts.update(cases[0].scenario.inputs)


def _warn_about_lists_as_text(document: Document, cases: list[Case]) -> None:
    reported: set[str] = set()
    for index, case in enumerate(cases):
        if case.has_scenario_assertions:
            continue
        where: Location = (*MATRIX, index) if case.variant.label else ("assertions",)
        inputs, structures = case.inputs, case.structures
        if not any("[" in text or "{" in text for text in inputs.values()):
            continue
        for fields, is_inverted in with_inversion(case.scenario.assertions + case.variant.assertions):
            forbids = ASSERTIONS[fields["type"]].fails_on_finding != is_inverted
            texts = [text for text in fields.get("values", ()) if whole_placeholder(text) not in structures]
            names = {name for text in texts for name in placeholders_in(text)}
            for name in (names & inputs.keys()) - reported:
                if _looks_like_several_values(inputs[name].strip(), forbids=forbids):
                    reported.add(name)
                    message = (
                        f'{fields["type"]} looks for "{name}" as the one text {quoted(inputs[name], 40)}. '
                        f'To look for each item, make it a list in JSON Lines or YAML, with "{{{name}}}" as a '
                        "whole value."
                    )
                    document.warning(where, message)


def _looks_like_several_values(text: str, *, forbids: bool) -> bool:
    # An answer may well be required to hold [1, 2]. To forbid only that spelling would let nearly all pass.
    if forbids and _LIST_OR_MAPPING.fullmatch(text):
        return True
    return bool(_LIST_OF_TEXTS.fullmatch(text))
