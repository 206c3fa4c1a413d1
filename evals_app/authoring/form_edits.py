"""What the scenario form does to its YAML: the values that were typed, and the buttons that add and remove parts."""

from collections.abc import Mapping
from itertools import count
from typing import Any

from evals_app.authoring.check_types import offered_checks
from evals_app.authoring.locations import CRITERIA
from evals_app.authoring.scenario_form import (
    MAX_TABLE_COLUMNS,
    MAX_TABLE_ROWS,
    SUGGESTED_PASS_MARK,
    Part,
    ScenarioForm,
)
from evals_app.grading.scalars import Plain
from evals_app.packs import schema
from evals_app.packs.scenarios.presets import PRESETS
from evals_app.packs.scenarios.written import MATRIX, OPTIONAL_EVAL
from evals_app.packs.yaml_text.editing import REMOVE, with_values
from evals_app.packs.yaml_text.reader import Location
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import quoted

Changes = dict[Location, object]
_RUBRICS = ((*OPTIONAL_EVAL, "rubric"), (*OPTIONAL_EVAL, "rubric_file"))
_PASS_MARK = (*OPTIONAL_EVAL, "min_score")


def with_typed(form: ScenarioForm, typed: Mapping[str, str]) -> str:
    """The YAML with what was typed. A control that was left as it was changes nothing."""
    changes: Changes = {}
    for location, control in form.controls.items():
        # A box that is not ticked is not sent.
        text = typed.get(control.name, "" if control.kind == "flag" else None)
        if text is not None and control.is_changed_by(text):
            value = control.value_of(text)
            # Removing an item here would renumber those after it, under the buttons of the open page.
            is_item = isinstance(location[-1], int)
            changes[location] = "" if value is REMOVE and is_item else value
    had_rubric = any(form.value_at(each) for each in _RUBRICS)
    has_rubric = any(changes.get(each, form.value_at(each)) not in (None, REMOVE) for each in _RUBRICS)
    if form.suggests_pass_mark and has_rubric:
        changes.setdefault(_PASS_MARK, Plain(SUGGESTED_PASS_MARK))
    # A pass mark that outlived its rubric would keep the judge running, with nothing to go by.
    if had_rubric and not has_rubric and not form.value_at(CRITERIA):
        changes[_PASS_MARK] = REMOVE
    return _edited(form, changes)


def with_part_removed(form: ScenarioForm, name: str) -> str:
    return _edited(form, {_find_part(form, name).location: REMOVE})


def with_part_added(form: ScenarioForm, name: str, wanted: str) -> str:
    """Add to the list that has this name. `wanted` is the check's type, the name or the path that the item needs."""
    part = _find_part(form, name)
    location, end = part.location, (*part.location, len(part.items))
    if location[-1] == "assertions":
        return _edited(form, _new_check(form, end, wanted))
    if location == CRITERIA:
        entry: dict[str, Any] = {"preset": wanted} if wanted in PRESETS else {}
        new_name = _new_name(wanted, form.value_at(CRITERIA), "criterion", part)
        return _edited(form, {(*CRITERIA, new_name): entry | {"min_score": Plain(SUGGESTED_PASS_MARK)}})
    if location == ("inputs",):
        return _edited(form, {("inputs", _input_name(wanted, form.value_at(location), part)): ""})
    if location == MATRIX:
        return _edited(form, {end: _new_variant(form, part)})
    if location == ("fixtures",) and not wanted:
        raise UserError("Choose a file, then add it.", field=part.name)
    return _edited(form, {end: wanted})


def with_column_added(form: ScenarioForm, wanted: str) -> str:
    table = _find_part(form, Part(MATRIX).name)
    if len(form.columns) >= MAX_TABLE_COLUMNS:
        raise UserError(
            f"The form shows at most {MAX_TABLE_COLUMNS} columns. Add more in the YAML view.",
            field=table.name,
        )
    name = _input_name(wanted, form.columns, table)
    # Each variant starts from the value that it has had so far.
    value = form.value_at(("inputs", name)) or ""
    return _edited(form, {(*row.location, name): value for row in table.items if not row.raw})


def with_column_removed(form: ScenarioForm, column: str) -> str:
    table = _find_part(form, Part(MATRIX).name)
    return with_values(form.text, {(*row.location, column): REMOVE for row in table.items})


def _find_part(form: ScenarioForm, name: str) -> Part:
    for part in form.parts.values():
        if part.name == name:
            return part
    raise UserError("That part of the form is no longer there, so nothing was changed.")


def _new_check(form: ScenarioForm, location: Location, kind: str) -> Changes:
    if not any(each.name == kind for group in offered_checks().values() for each in group):
        raise UserError("Choose what to check, then add it.", field=Part(location[:-1]).name)
    owner = location[:-2]
    if owner[:1] == ("turns",) and not isinstance(form.value_at(owner), dict):
        return {owner: {"say": form.value_at(owner) or "", "assertions": [{"type": kind}]}}
    return {location: {"type": kind}}


def _new_variant(form: ScenarioForm, table: Part) -> dict[str, str]:
    if len(table.items) >= MAX_TABLE_ROWS:
        advice = "Add more in the YAML view, or upload them as a spreadsheet."
        raise UserError(f"The form shows at most {MAX_TABLE_ROWS} variants. {advice}", field=table.name)
    taken = [form.value_at((*row.location, "label")) for row in table.items]
    labels = (f"variant_{number}" for number in count(len(taken) + 1))
    return {"label": next(label for label in labels if label not in taken)}


def _input_name(wanted: str, taken: Any, part: Part) -> str:
    name = _new_name(wanted.strip("{} "), taken, "input", part)
    if name != "topic" and name in {*schema.ScenarioInputs.model_fields, *schema.Variant.model_fields}:
        raise UserError(f"{quoted(name)} is the name of a setting. Choose another.", field=part.name)
    return name


def _new_name(wanted: str, taken: Any, noun: str, part: Part) -> str:
    if not wanted:
        raise UserError(f"Give the new {noun} a name, then add it.", field=part.name)
    if wanted in (taken or ()):
        raise UserError(f"{quoted(wanted)} is here already. Choose another name.", field=part.name)
    return wanted


def _edited(form: ScenarioForm, changes: Changes) -> str:
    """A list or section that loses its last entry goes too, since an empty one draws a warning."""
    changes = dict(changes)
    for location in [each for each, value in changes.items() if value is REMOVE]:
        parent = location[:-1]
        while parent and _is_emptied(form, parent, changes):
            changes[parent] = REMOVE
            parent = parent[:-1]
    return with_values(form.text, changes)


def _is_emptied(form: ScenarioForm, location: Location, changes: Changes) -> bool:
    value = form.value_at(location)
    # A variant or a criterion stays until its own button removes it.
    if not isinstance(value, dict | list) or location[:-1] in (MATRIX, CRITERIA):
        return False
    if any(each[: len(location)] == location and new is not REMOVE for each, new in changes.items()):
        return False
    steps = value if isinstance(value, dict) else range(len(value))
    return all(changes.get((*location, step)) is REMOVE for step in steps)
