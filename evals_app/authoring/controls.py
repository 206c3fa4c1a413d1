"""One control of the scenario form: its kind, which follows from a JSON Schema, and its value as text."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

from evals_app.grading.scalars import Plain
from evals_app.packs.placeholders import PLACEHOLDER
from evals_app.packs.problems import Problems
from evals_app.packs.yaml_text.editing import REMOVE
from evals_app.packs.yaml_text.reader import Location, parse_yaml
from evals_app.packs.yaml_text.writing import Layout, written
from harnesses_app.lib.text import Json, with_line_feeds

Kind = Literal["line", "text", "lines", "commas", "flag", "choice", "yaml"]


def name_of(location: Location) -> str:
    """The name of a control or a part of the form. It is also its id on the page."""
    return ".".join(["case", *(quote(str(step), safe="").replace(".", "%2E") for step in location)])


@dataclass
class Control:
    location: Location
    kind: Kind
    # What the file has, as the control shows it.
    text: str
    label: str
    help: str = ""
    placeholder: str = ""
    options: list[str] = field(default_factory=list)
    rows: int = 2
    # For a tick box, what holds when the file says nothing.
    default: bool = False
    # Whether a blank is written as empty text. Otherwise it removes the key.
    keeps_blank: bool = False

    @property
    def name(self) -> str:
        return name_of(self.location)

    def is_changed_by(self, typed: str) -> bool:
        # A browser sends every line break back in one form, and cannot hold a NUL.
        return typed != with_line_feeds(self.text).replace("\0", "\ufffd")

    def value_of(self, typed: str) -> object:
        """Text that is not of the right type is kept, so that the pack's own checks can say what is wrong."""
        if self.kind == "flag":
            return REMOVE if bool(typed) == self.default else bool(typed)
        if not typed.strip():
            return "" if self.keeps_blank else REMOVE
        if self.kind in ("lines", "commas"):
            parts = typed.split("\n" if self.kind == "lines" else ",")
            # Spaces around a text to look for may be meant, so a line that was there stays as it is.
            known = self.text.split("\n") if self.kind == "lines" else []
            return [Plain(part if part in known else part.strip()) for part in parts if part.strip()]
        if self.kind == "yaml":
            with suppress(ValueError):
                return read_part(typed)
        return Plain(typed.strip() if self.kind == "line" else typed)


def read_part(typed: str) -> Any:
    """The value of a control that holds YAML. Raises ValueError, with the reason, if it is not valid."""
    if PLACEHOLDER.fullmatch(typed.strip()) and typed.strip()[1:-1].isidentifier():
        return typed.strip()
    problems = Problems()
    document = parse_yaml(typed, Path(), problems)
    if document is None or problems.errors:
        raise ValueError(f"Line {problems.errors[0].line} of this field: {problems.errors[0].message}")
    return document.data


def control_for(
    location: Location, schema: Json, value: Any, label: str, kind: Kind | None = None
) -> Control:
    """A value that does not fit its usual control is shown as YAML, so that no value is ever cut or lost."""
    choices = [each for each in schema.get("anyOf", [schema]) if each.get("type") != "null"]
    kind = kind or _kind_of(choices)
    if kind == "flag" and (schema.get("default") is None or value not in (None, "true", "false")):
        kind, choices = "choice", [{"enum": ["true", "false"]}]
    if not _fits(kind, value):
        kind = "text" if kind == "line" and isinstance(value, str) else "yaml"
    control = Control(location, kind, _as_text(kind, value), label, schema.get("description", ""))
    default = schema.get("default")
    if kind == "flag":
        control.default = bool(default)
        control.text = "on" if value == "true" or (value is None and default) else ""
    elif isinstance(default, str | int | float):
        control.placeholder = str(default)
    if kind == "choice":
        control.options = list(dict.fromkeys([*choices[0]["enum"], *filter(None, [control.text])]))
    control.rows = min(max(control.text.count("\n") + 1 + len(control.text) // 120, 2), 14)
    return control


def _kind_of(choices: list[Json]) -> Kind:
    types = {each.get("type") for each in choices}
    if types == {"boolean"}:
        return "flag"
    if len(choices) == 1 and "enum" in choices[0]:
        return "choice"
    if types == {"array"} and choices[0].get("items", {}).get("type") == "string":
        return "lines"
    return "line" if types <= {"string", "number", "integer"} else "yaml"


def _fits(kind: Kind, value: Any) -> bool:
    if value is None or kind == "yaml":
        return True
    if kind == "text":
        return isinstance(value, str)
    if kind in ("lines", "commas") and isinstance(value, list):
        separator = "," if kind == "commas" else "\n"
        return all(_is_one_line(item) and item.strip() and separator not in item for item in value)
    return kind != "lines" and _is_one_line(value)


def _is_one_line(value: Any) -> bool:
    return isinstance(value, str) and "\n" not in value and "\r" not in value


def _as_text(kind: Kind, value: Any) -> str:
    if value is None or isinstance(value, str):
        return str(value or "")
    if kind == "yaml":
        return written(value, Layout(dash_indent=0))
    return ("\n" if kind == "lines" else ", ").join(value)
