"""YAML as plain data that remembers its lines and keeps every scalar's source text.

The tree is built from parser events, without recursion, so that depth and alias limits apply before
any damage is done.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from evals_app.grading.scalars import Plain
from evals_app.packs.files import read_text
from evals_app.packs.limits import MAX_YAML_BYTES, MAX_YAML_CHARACTERS, MAX_YAML_DEPTH, MAX_YAML_VALUES
from evals_app.packs.problems import Problems
from harnesses_app.lib.text import quoted

Location = tuple[str | int, ...]

LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_STANDARD_TAG = re.compile(r"!|tag:yaml\.org,2002:(str|int|float|bool|null|timestamp|map|seq)")
_CUT_BY_COMMENT = re.compile(r"[ \t]+(#[^\s#].*)")
CURLY_QUOTED = re.compile("[\u2018\u201c\u201e].*[\u2019\u201d\u201c]", re.DOTALL)
_ODD_INDENT = re.compile("^[ -]*(\\w+:)?[\u00a0\u2000-\u200b\u202f\u3000]")
_HINTS = {
    "unknown escape": "Put patterns in single quotes, where a backslash is plain text.",
    "mapping values are not allowed": 'Check the indentation, and put text that holds ": " in quotes.',
    "cannot start any token": "Indent with spaces, not tabs, and put text that starts with a symbol in quotes.",
    "nesting depth": f"The file nests deeper than the limit of {MAX_YAML_DEPTH} levels.",
    "tab character": "Indent with spaces, not tabs.",
}


class Mapping(dict[str, Any]):
    __slots__ = ("lines",)
    lines: dict[str, int]


class Sequence(list[Any]):
    __slots__ = ("lines",)
    lines: list[int]


@dataclass(frozen=True)
class Document:
    """The data of one YAML file, with methods that report a problem at the line of any value in it."""

    path: Path
    data: Any
    problems: Problems
    # The values that were copied in from another document, where they have the location given here.
    origins: dict[Location, tuple["Document", Location]] = field(default_factory=dict, kw_only=True)

    def line(self, location: Location) -> int:
        """The line of the value at `location`. If there is no such value, the line of its nearest parent."""
        value, line = self.data, 1
        for step in location:
            try:
                value, line = value[step], value.lines[step]
            except (AttributeError, LookupError, TypeError):
                break
        return line

    def place(self, location: Location) -> tuple[Path, int]:
        document, own_location = self.origin(location)
        return document.path, document.line(own_location)

    def origin(self, location: Location) -> tuple["Document", Location]:
        """The YAML document in which the value at `location` was written, and its location there."""
        for length in range(len(location) if self.origins else 0, 0, -1):
            if location[:length] in self.origins:
                document, start = self.origins[location[:length]]
                return document, (*start, *location[length:])
        return self, location

    def is_in_table(self, location: Location) -> bool:
        """Whether the value at `location` came from a table that the file names."""
        return self.place(location)[0] != self.path

    def error(self, location: Location, message: str) -> None:
        self.problems.error(*self.place(location), message)

    def warning(self, location: Location, message: str) -> None:
        self.problems.warning(*self.place(location), message)


def list_or_empty(value: Any) -> list[Any]:
    """For reading the items of a value that should be a list. Validation reports it if it is not one."""
    return value if isinstance(value, list) else []


def read_yaml(path: Path, problems: Problems) -> Document | None:
    text = read_text(path, MAX_YAML_BYTES, problems)
    return None if text is None else parse_yaml(text, path, problems)


def parse_yaml(text: str, path: Path, problems: Problems) -> Document | None:
    try:
        return Document(path, _Builder(text, path, problems).build(), problems)
    except _Refused as refusal:
        problems.error(path, refusal.line, refusal.message)
    except yaml.MarkedYAMLError as error:
        problems.error(path, *_explain(error, text))
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, max(text.find(chr(int(error.character))), 0)) + 1
        problems.error(
            path, line, f"YAML does not allow the character U+{int(error.character):04X}. Remove it."
        )
    return None


def scalar_value(event: Any) -> str | None:
    text: str = event.value
    if _is_marked_as_text(event):
        return text
    return None if text in NULLS else Plain(text)


def _is_marked_as_text(event: Any) -> bool:
    return bool(event.style) or (event.tag or "").endswith("str")


def _explain(error: yaml.MarkedYAMLError, text: str) -> tuple[int, str]:
    """Turn a YAML syntax error into a line number and a message that says how to fix it."""
    lines = text.split("\n")
    line = min(error.problem_mark.line + 1 if error.problem_mark else 1, len(lines))
    problem = error.problem or "a syntax error"
    if error.context_mark and error.context and error.context_mark.line + 1 != line:
        problem += f" ({error.context} that starts on line {error.context_mark.line + 1})"
    hint = next(
        (hint for words, hint in _HINTS.items() if words in problem), "Check the indentation and quotes."
    )
    first = min(line, error.context_mark.line + 1) if error.context_mark else line
    for number in range(max(first - 1, 1), line + 1):
        if _ODD_INDENT.match(lines[number - 1]):
            return number, "invalid YAML: this line has no-break spaces. Replace them with plain ones."
    if lines[line - 1].startswith("```"):
        return line, "invalid YAML: this is a Markdown code fence. Remove it, and the one that closes it."
    return line, f"invalid YAML: {problem}. {hint}"


class _Refused(Exception):
    def __init__(self, line: int, message: str) -> None:
        self.line, self.message = line, message


@dataclass(slots=True)
class _Open:
    """A mapping or list whose end has not been read yet."""

    value: Any
    anchor: str | None
    line: int
    values_before: int
    characters_before: int
    height: int = 1
    key: str | None = None
    merges: list[Any] = field(default_factory=list)


class _Builder:
    def __init__(self, text: str, path: Path, problems: Problems) -> None:
        self._text, self._path, self._problems = text, path, problems
        self._lines = text.split("\n") if "#" in text else []
        self._open: list[_Open] = []
        # Each anchor's value, with its expanded count of values and characters, and its depth.
        self._anchors: dict[str, tuple[Any, int, int, int]] = {}
        self._values = self._characters = 0
        self._root: Any = None

    def build(self) -> Any:
        event: Any
        for event in yaml.parse(self._text, LOADER):
            line = event.start_mark.line + 1
            if getattr(event, "tag", None) and not _STANDARD_TAG.fullmatch(event.tag):
                raise _Refused(
                    line, f"the tag {event.tag} is not allowed. Put text that starts with ! in quotes."
                )
            if isinstance(event, yaml.ScalarEvent):
                value = self._scalar(event, line)
                self._grow(line, 1, len(event.value))
                if event.anchor:
                    self._anchors[event.anchor] = (value, 1, len(event.value), 0)
                self._place(value, line, 0)
            elif isinstance(event, yaml.CollectionStartEvent):
                self._start(event, line)
            elif isinstance(event, yaml.CollectionEndEvent):
                self._end()
            elif isinstance(event, yaml.AliasEvent):
                self._alias(str(event.anchor), line)
        return self._root

    def _scalar(self, event: Any, line: int) -> str | None:
        text: str = event.value
        if _is_marked_as_text(event):
            return text
        if self._lines and event.end_mark.line < len(self._lines):
            cut = _CUT_BY_COMMENT.match(self._lines[event.end_mark.line], event.end_mark.column)
            if cut:
                message = (
                    f"{quoted(cut[1], 30)} is read as a comment. If it is text, put the value in quotes."
                )
                self._problems.warning(self._path, event.end_mark.line + 1, message)
        if not text.isascii() and CURLY_QUOTED.fullmatch(text):
            message = f"the curly quotes around {text[:40]} would be read as text. Use straight quotes."
            self._problems.error(self._path, line, message)
        return scalar_value(event)

    def _start(self, event: Any, line: int) -> None:
        value: Any = Mapping() if isinstance(event, yaml.MappingStartEvent) else Sequence()
        value.lines = {} if isinstance(value, Mapping) else []
        self._open.append(_Open(value, event.anchor, line, self._values, self._characters))
        self._check_depth(line, 0)
        self._grow(line, 1, 0)

    def _end(self) -> None:
        done = self._open.pop()
        for source in done.merges:
            if not isinstance(source, Mapping):
                raise _Refused(done.line, "<< must be followed by a mapping or a list of mappings.")
            for key in source:
                if key not in done.value:
                    done.value[key], done.value.lines[key] = source[key], source.lines[key]
        if done.anchor:
            size = (self._values - done.values_before, self._characters - done.characters_before)
            self._anchors[done.anchor] = (done.value, *size, done.height)
        self._place(done.value, done.line, done.height)

    def _alias(self, name: str, line: int) -> None:
        if name not in self._anchors:
            raise _Refused(
                line, f"*{name} refers to no finished anchor. Put text that starts with * in quotes."
            )
        value, values, characters, height = self._anchors[name]
        self._grow(line, values, characters)
        self._check_depth(line, height)
        self._place(value, line, height)

    def _check_depth(self, line: int, height: int) -> None:
        if len(self._open) + height > MAX_YAML_DEPTH:
            raise _Refused(line, f"the file nests deeper than the limit of {MAX_YAML_DEPTH} levels.")

    def _grow(self, line: int, values: int, characters: int) -> None:
        """Count values and characters towards the file's limits."""
        self._values += values
        self._characters += characters
        if self._values > MAX_YAML_VALUES or self._characters > MAX_YAML_CHARACTERS:
            limit = f"{MAX_YAML_VALUES:,} values or {MAX_YAML_CHARACTERS:,} characters"
            raise _Refused(
                line, f"with its aliases expanded, the file is over the limit of {limit}. Split it."
            )

    def _place(self, value: Any, line: int, height: int) -> None:
        """Put a finished value in the list or mapping that is open, or make it the root."""
        if not self._open:
            if value is not None and self._root is not None:
                raise _Refused(line, "a second YAML document starts here. Give it a file of its own.")
            if value is not None:
                self._root = value
            return
        parent = self._open[-1]
        parent.height = max(parent.height, height + 1)
        if isinstance(parent.value, Sequence):
            parent.value.append(value)
            parent.value.lines.append(line)
        elif parent.key is None:
            self._place_key(parent, value, line)
        else:
            if parent.key != "<<":
                parent.value[parent.key] = value
            elif isinstance(value, list):
                parent.merges += value
            else:
                parent.merges.append(value)
            parent.key = None

    def _place_key(self, parent: _Open, key: Any, line: int) -> None:
        if isinstance(key, dict | list):
            raise _Refused(line, "a key must be plain text. Put text that starts with { or [ in quotes.")
        parent.key = "null" if key is None else str(key)
        if not parent.key.isascii() and _ODD_INDENT.match(parent.key):
            raise _Refused(line, "the indentation holds no-break spaces. Replace them with plain ones.")
        if parent.key in parent.value:
            message = f'"{parent.key}" is already set on line {parent.value.lines[parent.key]}. Keep one.'
            self._problems.error(self._path, line, message)
        parent.value.lines[parent.key] = line
