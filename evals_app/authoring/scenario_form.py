"""The form for one scenario's YAML. The text stays the truth: the form shows parts of it, and changes only those."""

from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from evals_app.authoring.check_types import check_type, schema_of
from evals_app.authoring.controls import Control, Kind, control_for, name_of
from evals_app.authoring.locations import CRITERIA, value_at
from evals_app.grading.assertions import ASSERTIONS
from evals_app.grading.checks import Assertion
from evals_app.packs import schema
from evals_app.packs.scenarios.written import MATRIX, OPTIONAL_EVAL, placeholders_of
from evals_app.packs.yaml_text.editing import UneditableYaml, read_mapping
from evals_app.packs.yaml_text.reader import Location
from harnesses_app.lib.text import Json

MAX_TABLE_ROWS, MAX_TABLE_COLUMNS = 50, 12
MAX_CONTROLS = 2000
SUGGESTED_PASS_MARK = "0.7"
# For keys whose own name would puzzle a newcomer. Any other is called by its name, in words.
LABELS = {
    "id": "Name",
    "description": "Task",
    "min_score": "Pass mark",
    "reference": "Reference answer",
    "values": "Texts",
    "min": "At least",
    "max": "At most",
    "not": "Reverse it",
    "say": "Message",
    "matrix_file": "Table of variants",
    "mcp_providers": "MCP servers",
    "user": "Simulated user",
    "timeout_s": "Time limit",
}
# The settings that a check shows at once although it does not need them.
_USUAL_SETTINGS = ("min", "max", "tool", "arguments", "note")
_LONG_TEXTS = ("description", "rubric", "reference", "say", "expected_output", "description_append")
# Any other key gets the control that its schema suggests.
_KINDS: dict[str, Kind] = {"tags": "commas", **dict.fromkeys(_LONG_TEXTS, "text")}
# Where the schema's description is written for someone who edits the file.
_HELP: dict[Location, str] = {
    ("description",): "What the user says to the agent.",
    ("id",): "Results are kept under it. Leave it blank to have one made from the task.",
    ("expected_output",): (
        "The kind of answer that is wanted. The agent sees this too, so keep the right answer out of it."
    ),
    ("tags",): "With commas between them. A run can be limited to some tags.",
    (*OPTIONAL_EVAL, "rubric"): "In plain words, what a good answer does and what makes one bad.",
    (*OPTIONAL_EVAL, "reference"): (
        "The right answer, if there is one. The judge sees it, and the agent never does."
    ),
    (*OPTIONAL_EVAL, "min_score"): "From 0 to 1. A lower score fails the case.",
}
_TEXT: Json = {"type": "string"}


@dataclass
class Part:
    """A group of controls, or a list of such groups."""

    location: Location
    title: str = ""
    # A check's type.
    tag: str = ""
    controls: list[Control] = field(default_factory=list)
    # The controls that are folded away.
    more: list[Control] = field(default_factory=list)
    items: list["Part"] = field(default_factory=list)
    # The checks of a turn, or those inside a check.
    checks: "Part | None" = None
    # In place of all else, where the file has something that the usual controls cannot show.
    raw: Control | None = None

    @property
    def name(self) -> str:
        return name_of(self.location)


class ScenarioForm:
    def __init__(self, text: str) -> None:
        """Raises UneditableYaml, with the reason, for a text that only the YAML view can show."""
        self.text, self.data = text, read_mapping(text)
        self.controls: dict[Location, Control] = {}
        self.parts: dict[Location, Part] = {}
        # The agent is shown the expected output. It is kept out of the way, so that nobody writes the answer there.
        expected = ["expected_output"] if "expected_output" in self.data else []
        self.task = self._settings(schema.ScenarioFile, (), ["description", *expected, "id", "tags"])
        self.checks = self._checks(("assertions",))
        self.judge = self._judge()
        self.criteria = None if self.judge.raw else self._criteria()
        self.inputs = self._inputs()
        # The columns of the table of variants. Those that no variant has yet are placeholders with no value.
        self.columns: list[str] = []
        self.written_columns: list[str] = []
        self.variants = None if self.inputs.raw else self._variants()
        self.fixtures = self._fixtures()
        self.turns = self._turns()
        self.others = self._settings(schema.ScenarioFile, ())
        if not self.inputs.raw:
            self.others += self._settings(schema.ScenarioInputs, ("inputs",), self._other_input_keys())
        self.others.sort(key=lambda control: not control.text)
        known = schema.ScenarioFile.model_fields
        self.keys_not_shown = [key for key in self.data if key not in known]

    @property
    def has_others(self) -> bool:
        return any(self.value_at(control.location) for control in self.others)

    @property
    def variant_count(self) -> int:
        matrix = self.value_at(MATRIX)
        return len(matrix) if isinstance(matrix, list) else 0

    @property
    def suggests_pass_mark(self) -> bool:
        """A rubric with no pass mark can fail nothing, so the form fills one in before the rubric is written."""
        judged_by = ("rubric", "rubric_file", "criteria", "min_score")
        return OPTIONAL_EVAL not in self.controls and all(
            self.value_at((*OPTIONAL_EVAL, key)) is None for key in judged_by
        )

    def value_at(self, location: Location) -> Any:
        return value_at(self.data, location)

    def _control(self, location: Location, described: Json, label: str, kind: Kind | None = None) -> Control:
        control = control_for(location, described, self.value_at(location), label, kind)
        control.help = _HELP.get(location, control.help)
        self.controls[location] = control
        if len(self.controls) > MAX_CONTROLS:
            raise UneditableYaml(
                f"This scenario has over {MAX_CONTROLS:,} settings, which is too many for the form."
            )
        return control

    def _part(self, location: Location, shape: type, title: str = "") -> Part:
        part = self.parts[location] = Part(location, title)
        if not isinstance(self.value_at(location), shape | None):
            part.raw = self._control(location, {}, "As YAML")
        return part

    def _items(self, part: Part) -> list[Location]:
        count = 0 if part.raw else len(self.value_at(part.location) or ())
        return [(*part.location, index) for index in range(count)]

    def _settings(
        self, model: type[BaseModel], parent: Location, keys: list[str] | None = None
    ) -> list[Control]:
        """A control for each of these keys of the model. By default, for each that has no place in the form yet."""
        properties = schema_of(model)["properties"]
        controls = []
        for key in properties if keys is None else keys:
            location = (*parent, key)
            if location in self.controls or location in self.parts:
                continue
            label = label_of(key)
            if parent == ("inputs",) and key in schema.ScenarioFile.model_fields:
                label += ", in inputs"
            controls.append(self._control(location, properties[key], label, _KINDS.get(key)))
        return controls

    def _checks(self, location: Location) -> Part:
        part = self._part(location, list)
        part.items = [self._check(each) for each in self._items(part)]
        return part

    def _check(self, location: Location) -> Part:
        part, name = self._part(location, dict, "A check"), self.value_at((*location, "type"))
        if not isinstance(name, str) or name.strip().lower() not in ASSERTIONS:
            part.raw = self._control(location, {}, "As YAML")
            return part
        kind, written = check_type(name.strip().lower()), self.value_at(location)
        part.title, part.tag = kind.description, kind.name
        # The tool may be given under either of two keys, and one of them is enough.
        usual = [key for key in _USUAL_SETTINGS if not (key == "tool" and "name" in written)]
        for key, described in kind.settings.items():
            if key == "assertions":
                part.checks = self._checks((*location, key))
                continue
            is_score_name = described == schema_of(Assertion)["properties"]["name"]
            control = self._control(
                (*location, key), described, "Score name" if is_score_name else label_of(key)
            )
            is_shown = key in kind.required or key in written or key in usual
            (part.controls if is_shown else part.more).append(control)
        return part

    def _judge(self) -> Part:
        part = self._part(OPTIONAL_EVAL, dict)
        if not part.raw:
            self._fill_rubric(part, schema.OptionalEval, ["rubric", "reference", "min_score"])
        if self.suggests_pass_mark:
            pass_mark = self.controls[*OPTIONAL_EVAL, "min_score"]
            pass_mark.text = SUGGESTED_PASS_MARK
            pass_mark.help = "From 0 to 1. Once there is a rubric, a lower score fails the case."
        return part

    def _criteria(self) -> Part:
        part = self._part(CRITERIA, dict)
        for name in () if part.raw else self.value_at(CRITERIA) or ():
            criterion = self._part((*CRITERIA, name), dict, name)
            if not criterion.raw:
                self._fill_rubric(criterion, schema.CriterionEntry, ["rubric", "min_score"])
            part.items.append(criterion)
        return part

    def _fill_rubric(self, part: Part, model: type[BaseModel], usual: list[str]) -> None:
        keys = [key for key in model.model_fields if key != "criteria"]
        written = [key for key in keys if key in (self.value_at(part.location) or ())]
        part.controls = self._settings(model, part.location, usual + written)
        part.more = self._settings(model, part.location, keys)

    def _inputs(self) -> Part:
        part = self._part(("inputs",), dict)
        for name in () if part.raw else self.value_at(part.location) or ():
            if name == "topic" or name not in schema.ScenarioInputs.model_fields:
                item = self.parts["inputs", name] = Part(("inputs", name), name)
                item.controls = [self._control(item.location, _TEXT, f"{{{name}}}")]
                item.controls[0].keeps_blank = True
                part.items.append(item)
        return part

    def _other_input_keys(self) -> list[str]:
        """The settings under `inputs`. One that the top level has too is shown only if the file sets it."""
        written = self.value_at(("inputs",)) or ()
        repeated = {"topic", *schema.ScenarioFile.model_fields}
        keys = [key for key in schema.ScenarioInputs.model_fields if key != "matrix"]
        return [key for key in keys if key in written or key not in repeated]

    def _variants(self) -> Part | None:
        """None if the table is too large to show."""
        rows = self.value_at(MATRIX) if self.variant_count else []
        written = [key for row in rows if isinstance(row, dict) for key in row]
        given = self.value_at(("inputs",)) or ()
        unfilled = [name for name in placeholders_of(self.data) if name.isidentifier() and name not in given]
        columns = list(dict.fromkeys(["label", *written, *sorted(unfilled)]))
        if rows and (len(rows) > MAX_TABLE_ROWS or len(columns) > MAX_TABLE_COLUMNS):
            return None
        self.columns, self.written_columns = columns, written
        part = self._part(MATRIX, list)
        for number, location in enumerate(self._items(part), start=1):
            row = self._part(location, dict, f"variant {number}")
            for column in () if row.raw else columns:
                described = {} if column == "assertions" else _TEXT
                row.controls.append(self._control((*location, column), described, f"{column} of {row.title}"))
            part.items.append(row)
        return part

    def _fixtures(self) -> Part:
        part = self._part(("fixtures",), list)
        for number, location in enumerate(self._items(part), start=1):
            item = self.parts[location] = Part(location, f"document {number}")
            item.controls = [self._control(location, _TEXT, f"File of document {number}")]
            item.controls[0].keeps_blank = True
            part.items.append(item)
        return part

    def _turns(self) -> Part:
        part = self._part(("turns",), list)
        for number, location in enumerate(self._items(part), start=2):
            turn = self.parts[location] = Part(location, f"Message {number}")
            is_mapping = isinstance(self.value_at(location), dict)
            turn.controls = [
                self._control((*location, "say") if is_mapping else location, _TEXT, "The user says", "text")
            ]
            turn.controls[0].keeps_blank = True
            turn.checks = self._checks((*location, "assertions"))
            part.items.append(turn)
        return part


def label_of(key: str) -> str:
    return LABELS.get(key) or key.replace("_", " ").capitalize()
