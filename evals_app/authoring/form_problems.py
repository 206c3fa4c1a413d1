"""Which field of the scenario form a problem belongs beside, and its words there."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from evals_app.authoring.controls import name_of, read_part
from evals_app.authoring.scenario_form import ScenarioForm, label_of
from evals_app.packs.scenarios.written import MATRIX
from evals_app.packs.yaml_text.reader import Location
from harnesses_app.lib.text import Json

_QUOTED_KEY = re.compile(r'"(\w+)"')
# The loader speaks of a file's keys. The form has labels and buttons in their place.
_FORM_WORDS = {
    r'^(?:a scenario|a turn|\w+) needs ("\w+")\. Add it\.$': r"\1 must be filled in.",
    r"Give it a value, or remove it\.$": "Fill it in.",
    r"Add assertions or optional_eval\.": "Add a check or a rubric.",
    r"Add assertions\.": "Add a check.",
    r'Add a criterion with "preset: correct", or a code check\.': "Write a rubric, or add the criterion `correct`.",
    r'Add "reference" beside "criteria"\.': "Fill in the reference answer.",
    r'a criterion needs "rubric", "rubric_file" or "preset"\. ': "",
    r"^\w+: (?=[a-z])": "",
    r"twice in this matrix\. .*": "twice. Give each variant its own.",
    r"\ban assertion\b": "a check",
}
# The loader reports these at the first line, which belongs to whichever key comes first.
_OF_WHOLE_FILE: dict[str, Location] = {
    "the scenario has no checks": ("assertions",),
    'a scenario needs "description"': ("description",),
}


@dataclass(frozen=True)
class PlacedProblem:
    message: str
    is_error: bool
    # Its file, if that is not the scenario's own.
    other_file: str = ""
    line: int | None = None
    # The name of the control or part that it belongs beside, and what the page calls that.
    name: str = ""
    place: str = ""


def placed_problems(problems: list[Json], path: str, form: ScenarioForm | None) -> list[PlacedProblem]:
    """Errors first. Without a form, each has only its line."""
    outermost: dict[int, Location] = {}
    for line, location in _lines(form.data, ()) if form else ():
        outermost.setdefault(line, location)
    placed = []
    for problem in problems:
        message, is_error, line = problem["message"], problem["is_error"], problem["line"]
        if problem["file"] != path:
            placed.append(PlacedProblem(message, is_error, problem["file"], line))
        elif form and (location := _location(form, outermost.get(line, ()), message)):
            message = _syntax_error(form, location) or _in_form_words(form, message)
            placed.append(
                PlacedProblem(message, is_error, "", line, name_of(location), _place(form, location))
            )
        else:
            placed.append(PlacedProblem(message, is_error, "", line))
    return sorted(dict.fromkeys(placed), key=lambda problem: not problem.is_error)


def _lines(value: Any, location: Location) -> Iterator[tuple[int, Location]]:
    if isinstance(value, dict | list) and hasattr(value, "lines"):
        for step in value if isinstance(value, dict) else range(len(value)):
            yield value.lines[step], (*location, step)
            yield from _lines(value[step], (*location, step))


def _location(form: ScenarioForm, location: Location, message: str) -> Location:
    """The control that the message names, among those that start on its line. Otherwise the nearest around it."""
    for start, whole in _OF_WHOLE_FILE.items():
        if message.startswith(start):
            return whole
    for key in _QUOTED_KEY.findall(message)[:1]:
        if location and (*location, key) in form.controls:
            return (*location, key)
    while location and location not in form.controls and location not in form.parts:
        location = location[:-1]
    return location


def _syntax_error(form: ScenarioForm, location: Location) -> str | None:
    """YAML that could not be read was kept as text, and the loader says only that text does not fit."""
    control = form.controls.get(location)
    if control and control.kind == "yaml":
        try:
            read_part(control.text)
        except ValueError as error:
            return str(error)
    return None


def _in_form_words(form: ScenarioForm, message: str) -> str:
    for pattern, words in _FORM_WORDS.items():
        message = re.sub(pattern, words, message)
    labels = {str(location[-1]) for location in form.controls if location[0] != "inputs"}

    def labelled(found: re.Match[str]) -> str:
        is_a_value = message[: found.start()].endswith(("is ", "named ", "mean ", "key "))
        return f'"{label_of(found[1])}"' if found[1] in labels and not is_a_value else found[0]

    return _QUOTED_KEY.sub(labelled, message)


def _place(form: ScenarioForm, location: Location) -> str:
    section, steps = location[0], [step for step in location if isinstance(step, int)]
    if location[:2] == MATRIX:
        return f"Variant {steps[0] + 1}" if steps else "Variants"
    if section == "assertions":
        return f"Check {steps[0] + 1}" if steps else "Checks"
    if section == "turns":
        return f"Message {steps[0] + 2}" if steps else "Further messages"
    if location[1:2] == ("criteria",) and len(location) > 2:
        return f"Criterion {location[2]}"
    if location in form.controls:
        return form.controls[location].label
    return {"optional_eval": "Judge", "fixtures": "Documents"}.get(str(section), label_of(str(section)))
