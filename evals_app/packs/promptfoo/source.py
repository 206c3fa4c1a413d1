"""Reading a config and the files that it names, so that each value remembers where it was written."""

import csv
import fnmatch
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from evals_app.packs.files import YAML_SUFFIXES, read_text
from evals_app.packs.limits import MAX_TEXT_BYTES, MAX_YAML_BYTES, MIB
from evals_app.packs.problems import Problems, shown
from evals_app.packs.promptfoo import limits
from evals_app.packs.promptfoo.values import scalar_of
from evals_app.packs.yaml_text.reader import parse_yaml
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import parse_json, quoted

FILE_PREFIX = "file://"
DATA_SUFFIXES = (*YAML_SUFFIXES, ".json")
JAVASCRIPT_SUFFIXES = (".js", ".cjs", ".mjs")
CODE_SUFFIXES = (*JAVASCRIPT_SUFFIXES, ".ts", ".cts", ".mts", ".py", ".rb")
# What stands in place of a key that the config also has in a prompt, a variable or a check.
REMOVED = "REMOVED"
# A shorter one, such as "none" for a local server, is no secret, and may be an ordinary word elsewhere.
_SHORTEST_SECRET = 12


class Lost(Exception):
    """Something that cannot be carried over. The text says where it is, what it is, and what the user can do."""


@dataclass(frozen=True)
class Node:
    """A value in a file. Its parts are nodes too, with each `$ref` followed."""

    source: "Source"
    path: Path
    line: int | None
    written: Any
    # What a `$ref` starts from, or None in a file where promptfoo follows none.
    root: Any = None

    @property
    def where(self) -> str:
        return f"{shown(self.path)}:{self.line}" if self.line else shown(self.path)

    def lost(self, message: str) -> Lost:
        return Lost(f"{self.where}: {message}")

    def refusal(self, message: str) -> UserError:
        return UserError(f"{self.where}: {message} Nothing was written.")

    def holding(self, value: Any) -> "Node":
        """Another value, as if it were written here."""
        return Node(self.source, self.path, self.line, value)

    @property
    def names_file(self) -> bool:
        return isinstance(self.written, str) and self.written.startswith(FILE_PREFIX)

    def entries(self, name: str) -> dict[str, "Node"]:
        """The keys of a mapping that have a value."""
        return {key: node for key, node in self.all_entries(name).items() if node.written is not None}

    def all_entries(self, name: str) -> dict[str, "Node"]:
        if not isinstance(self.written, dict):
            raise self.refusal(f"{name} must be a mapping of keys and values.")
        return {key: self._part(key) for key in self.written}

    def items(self) -> list["Node"]:
        """The items of a list. Any other value counts as a list of one."""
        if not isinstance(self.written, list):
            return [self]
        return [self._part(index) for index in range(len(self.written))]

    def text(self, name: str) -> str:
        if not isinstance(self.written, str):
            raise self.refusal(f"{name} must be text.")
        return str(self.written)

    def number(self, name: str) -> float:
        value = scalar_of(self.written)
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise self.lost(f'"{name}" is not a number. Write the check again with one.')
        return value

    def value(self, depth: int = 0) -> Any:
        """The value as promptfoo reads it, with numbers and booleans in place of their text."""
        if depth > limits.MAX_DEPTH:
            raise self.refusal(f"this value nests deeper than the limit of {limits.MAX_DEPTH} levels.")
        if isinstance(self.written, dict):
            return {key: node.value(depth + 1) for key, node in self.all_entries("it").items()}
        if isinstance(self.written, list):
            return [node.value(depth + 1) for node in self.items()]
        if isinstance(self.written, str):
            self.source.spend(self, characters=len(self.written))
        return scalar_of(self.written)

    def _part(self, key: Any) -> "Node":
        node = self._child(key)
        for _ in range(limits.MAX_DEPTH):
            is_reference = isinstance(node.written, dict) and isinstance(node.written.get("$ref"), str)
            if self.root is None or not is_reference:
                return node
            node = node._target()
        raise self.refusal(f'"$ref" leads through more than the limit of {limits.MAX_DEPTH} others.')

    def _child(self, key: Any) -> "Node":
        self.source.spend(self)
        lines = getattr(self.written, "lines", None)
        return Node(self.source, self.path, lines[key] if lines else self.line, self.written[key], self.root)

    def _target(self) -> "Node":
        """What this `$ref` refers to. Keys beside it are added."""
        file, _, pointer = self.written["$ref"].partition("#")
        node = replace(self, written=self.root)
        try:
            if file:
                node = self.source.data(self.source.locate(self, file, self.path.parent), has_refs=True)
            for escaped in pointer.split("/")[1:]:
                step = unquote(escaped).replace("~1", "/").replace("~0", "~")
                node = node._child(int(step) if isinstance(node.written, list) else step)
        except (Lost, LookupError, TypeError, ValueError):
            raise self.refusal(
                'this "$ref" leads to nothing that can be read. Write the value in its place.'
            ) from None
        added = {key: value for key, value in self.written.items() if key != "$ref"}
        if added and isinstance(node.written, dict):
            return replace(node, written=node.written | added)
        return node


@dataclass
class Source:
    """One import: the files that it has read, the work that it has done, and what it has to tell the user."""

    config: Path
    # What differs from promptfoo, but lets no answer pass that promptfoo would fail. A dict keeps the order.
    notes: dict[str, None] = field(default_factory=dict)
    # Keys and passwords that the config holds, which no written file may hold.
    secrets: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.folder = self.config.parent
        self._allowed = (self.folder.resolve(), Path.cwd())
        self._texts: dict[Path, str] = {}
        self._data: dict[Path, Any] = {}
        self._steps = self._characters = self._read_bytes = 0

    def note(self, text: str) -> None:
        self.notes[text] = None

    def add_secret(self, text: str) -> None:
        if len(text) >= _SHORTEST_SECRET and "{{" not in text:
            self.secrets.add(text)

    def without_secrets(self, text: str) -> str:
        for secret in sorted(self.secrets, key=len, reverse=True):
            text = text.replace(secret, REMOVED)
        return text

    def spend(self, at: Node, *, steps: int = 1, characters: int = 0) -> None:
        self._steps += steps
        self._characters += characters
        if self._steps > limits.MAX_STEPS:
            raise at.refusal(f"the import is over the limit of {limits.MAX_STEPS:,} steps. Split the config.")
        if self._characters > limits.MAX_FILLED_CHARACTERS:
            limit = f"{limits.MAX_FILLED_CHARACTERS // MIB} MiB"
            raise at.refusal(f"the filled-in texts are over the limit of {limit}. Split the config.")

    def locate(self, at: Node, written: str, folder: Path | None = None) -> Path:
        """The one file that a name leads to."""
        return self.find(at, written, folder, may_be_pattern=False)[0]

    def find(
        self, at: Node, written: str, folder: Path | None = None, *, may_be_pattern: bool = True
    ) -> list[Path]:
        """The files that a name or a pattern leads to, in order of name."""
        self.spend(at, steps=10)
        name = written.removeprefix(FILE_PREFIX).replace("\\", "/")
        if "://" in name:
            raise at.lost(
                "this is an address, and an import fetches nothing. Save its content as a file, and import again."
            )
        path = Path(os.path.normpath((folder or self.folder) / name))
        # Path.is_file raises on a name that is too long.
        paths = [path] if os.path.isfile(path) else []  # noqa: PTH113
        if not paths and may_be_pattern and re.search(r"[*?\[]", name) and self.may_read(path):
            paths = sorted(self._matching(at, Path(path.anchor), path.parts[1:]))
        if not self.may_read(path) or not all(map(self.may_read, paths)):
            raise at.lost(
                f"{quoted(name)} is hidden, or is outside both the config's folder and the working directory, "
                "so it was not read. Move it, or import again from a folder that holds it."
            )
        if not paths:
            raise at.lost(
                f"{quoted(name)} was not found. Put it there and import again, or go on without it."
            )
        return paths

    def _matching(self, at: Node, folder: Path, parts: tuple[str, ...]) -> Iterator[Path]:
        """As a glob, with each entry counted, so that a pattern cannot walk a whole disk."""
        self.spend(at, steps=10)
        if len(parts) > limits.MAX_DEPTH * 2 or parts.count("**") > 1:
            return
        if not parts:
            yield from filter(os.path.isfile, [folder])
        elif os.path.lexists(folder / parts[0]):
            yield from self._matching(at, folder / parts[0], parts[1:])
        elif os.path.isdir(folder) and os.access(folder, os.R_OK):  # noqa: PTH112
            if parts[0] == "**":
                yield from self._matching(at, folder, parts[1:] or ("*",))
            for entry in folder.glob("[!.]*"):
                self.spend(at)
                if parts[0] == "**" and entry.is_dir() and not entry.is_symlink():
                    yield from self._matching(at, entry, parts)
                elif parts[0] != "**" and fnmatch.fnmatchcase(entry.name, parts[0]):
                    yield from self._matching(at, entry, parts[1:])

    def may_read(self, path: Path) -> bool:
        """A config that someone else wrote must not copy `.env`, or any other file of this machine, into a pack."""
        try:
            real = Path(os.path.realpath(path))
        except ValueError:
            return False
        inside = (real.relative_to(folder) for folder in self._allowed if real.is_relative_to(folder))
        is_of_a_process = real.is_relative_to("/proc")
        return not is_of_a_process and any(
            not any(part.startswith(".") for part in each.parts) for each in inside
        )

    def text(self, path: Path, limit: int = MAX_TEXT_BYTES) -> str:
        if path not in self._texts:
            problems = Problems()
            text = read_text(path, limit, problems)
            self._take(problems)
            self._texts[path] = text or ""
            self._read_bytes += path.stat().st_size
            if len(self._texts) > limits.MAX_FILES or self._read_bytes > limits.MAX_READ_BYTES:
                most = f"{limits.MAX_FILES:,} files or {limits.MAX_READ_BYTES // MIB} MiB"
                raise Node(self, path, None, None).refusal(
                    f"the import is over the limit of {most}. Split the config."
                )
        return self._texts[path]

    def data(self, path: Path, *, has_refs: bool = False) -> Node:
        """The content of a YAML or JSON file."""
        if path not in self._data:
            text = self.text(path, MAX_YAML_BYTES)
            self._data[path] = self.parsed(text, path)
        return Node(self, path, None, self._data[path], self._data[path] if has_refs else None)

    def is_yaml(self, path: Path) -> bool:
        return parse_yaml(self.text(path, MAX_YAML_BYTES), path, Problems()) is not None

    def parsed(self, text: str, path: Path) -> Any:
        problems = Problems()
        document = parse_yaml(text, path, problems)
        if problems.errors and path.suffix == ".json":
            # Some JSON is not YAML, such as an emoji that is written as two escapes.
            try:
                return parse_json(text)
            except ValueError:
                pass
        self._take(problems)
        return document.data if document else None

    def _take(self, problems: Problems) -> None:
        problems.check()
        for problem in problems.all:
            self.note(f"{problem.where}: {problem.message}")

    def loaded(self, node: Node) -> Node:
        """The content of the YAML or JSON file that a value names, or else the value itself."""
        if not node.names_file:
            return node
        if not node.written.endswith(DATA_SUFFIXES):
            raise unreadable(node, node.written)
        return self.data(self.locate(node, node.written))

    def csv_rows(self, path: Path) -> Iterator[Node]:
        """Each row by the header's names. Cells keep their spaces, as they do in promptfoo."""
        csv.field_size_limit(max(csv.field_size_limit(), MAX_TEXT_BYTES))
        reader = csv.reader(
            (line + "\n" for line in self.text(path).removesuffix("\n").split("\n")), strict=True
        )
        header: list[str] = []
        at = Node(self, path, 1, None)
        try:
            for cells in reader:
                self.spend(at, steps=1 + len(cells))
                if any(cell.strip() for cell in cells):
                    if not header:
                        header = _checked_header(at, cells)
                    elif len(cells) != len(header):
                        advice = "Separate cells with commas, and put a cell that holds one in double quotes."
                        raise at.refusal(
                            f"this row has {len(cells)} cells, and the header {len(header)}. {advice}"
                        )
                    else:
                        yield at.holding(dict(zip(header, cells, strict=True)))
                at = replace(at, line=reader.line_num + 1)
        except csv.Error:
            raise at.refusal(
                'a cell that starts with " must end with one, and have each " inside it doubled.'
            ) from None


def _checked_header(at: Node, cells: list[str]) -> list[str]:
    names = [cell.strip() for cell in cells]
    if any(re.search(r"[;\t|]|^sep=", name) for name in names):
        raise at.refusal("the columns are not separated by commas. Save the file as CSV with commas.")
    if "" in names or len(set(names)) < len(names):
        raise at.refusal("the first row must give each column a name of its own.")
    return names


def names_code(written: str) -> bool:
    """Whether a file's name, which may end with :function, is that of a program."""
    return written.endswith(CODE_SUFFIXES) or written.rpartition(":")[0].endswith(CODE_SUFFIXES)


def unreadable(at: Node, written: str) -> Lost:
    name = quoted(written.removeprefix(FILE_PREFIX))
    if names_code(written) or written.startswith(("exec:", "package:")):
        return at.lost(f"{name} is code, which an import does not run. Write out what it gives.")
    return at.lost(f"{name} is not a kind of file that can be imported here. Write out what it holds.")
