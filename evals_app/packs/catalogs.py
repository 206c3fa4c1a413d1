"""Catalogs: a folder with one entry per file, or one file with a list of entries."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from evals_app.packs.files import yaml_files
from evals_app.packs.limits import MAX_NAME
from evals_app.packs.problems import Problem, Problems, shown
from evals_app.packs.validation import validate
from evals_app.packs.yaml_reader import Document, Location, read_yaml
from harnesses_app.lib.names import is_printable

Entry = TypeVar("Entry", bound=BaseModel)


@dataclass
class Listed(Generic[Entry]):
    """A valid catalog entry with its place in a file, so that later checks can report problems there."""

    entry: Entry
    document: Document
    location: Location
    has_errors: bool = False

    @property
    def written(self) -> dict[str, Any]:
        """The entry's keys and values as the file has them, before validation."""
        value = self.document.data
        for step in self.location:
            value = value[step]
        return dict(value)

    def error(self, key: str, message: str) -> None:
        self.has_errors = True
        self.document.error((*self.location, key), message)

    def warning(self, key: str, message: str) -> None:
        self.document.warning((*self.location, key), message)


def read_catalogs(
    paths: Sequence[Path],
    schema: type[Entry],
    list_keys: tuple[str, ...],
    problems: Problems,
    errors_by_id: dict[str, list[Problem]],
) -> dict[str, Listed[Entry]]:
    """Read catalog files and folders, and return their entries by id.

    `list_keys` are the keys under which a file may hold a list of entries. An error in an entry that has an
    id is added to `errors_by_id` as well as to `problems`.
    """
    found: dict[str, Listed[Entry]] = {}
    for document in _documents(paths, problems):
        for location, written in _entries(document, list_keys):
            own = Problems()
            entry = validate(
                schema, replace(document, problems=own), location, written, name="a catalog entry"
            )
            problems.extend(own.all)
            name = _readable_id(written)
            if name and own.errors:
                errors_by_id.setdefault(name, []).extend(own.errors)
            if entry is None:
                continue
            listed, name = Listed(entry, document, location), vars(entry)["id"]
            if name in found:
                listed.error(
                    "id", f'the id "{name}" is also used by {shown(found[name].document.path)}. Rename one.'
                )
            found.setdefault(name, listed)
    return found


def _readable_id(written: Any) -> str:
    name = written.get("id") if isinstance(written, dict) else None
    if isinstance(name, str) and is_printable(name) and len(name) <= MAX_NAME:
        return name.strip()
    return ""


def _documents(paths: Sequence[Path], problems: Problems) -> Iterator[Document]:
    for path in paths:
        files = [path]
        if path.is_dir():
            files = [
                file for file in yaml_files(path, problems) if file.stem.lower() not in ("readme", "index")
            ]
        for file in files:
            if document := read_yaml(file, problems):
                yield document


def _entries(document: Document, list_keys: tuple[str, ...]) -> list[tuple[Location, Any]]:
    data = document.data
    key = None
    if isinstance(data, dict) and "id" not in data:
        key = next((key for key in list_keys if key in data), None)
    if key is None:
        return [((), data)]
    if not isinstance(data[key], list):
        document.error((key,), f'"{key}" must be a list of entries.')
        return []
    return [((key, index), entry) for index, entry in enumerate(data[key])]
