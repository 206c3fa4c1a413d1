"""Catalogs: a folder with one entry per file, or one file with a list of entries."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from evals_app.packs.catalogs.schema import AgentEntry
from evals_app.packs.files import read_text, yaml_files
from evals_app.packs.limits import MAX_NAME, MAX_TEXT_BYTES
from evals_app.packs.problems import Problem, Problems, shown
from evals_app.packs.validation import validate
from evals_app.packs.yaml_text.reader import Document, Location, read_yaml
from harnesses_app.lib.names import is_printable
from harnesses_app.lib.text import quoted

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
            own_document = replace(document, problems=own)
            entry = validate(schema, own_document, location, written, name="a catalog entry")
            if isinstance(entry, AgentEntry) and entry.system_prompt_file:
                # Read here, so that `run --server` sends the text, and a server opens no file for a caller.
                prompt = _read_prompt(own_document, location, entry.system_prompt_file)
                read = {"system_prompt": prompt, "system_prompt_file": None}
                entry = entry.model_copy(update=read) if prompt else None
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


def prompt_path(document: Document, written: str) -> Path:
    return document.path.parent / written.strip().replace("\\", "/")


def _read_prompt(document: Document, location: Location, written: str) -> str | None:
    path, where = prompt_path(document, written), (*location, "system_prompt_file")
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        document.error(where, f"{quoted(written, 200)} was not found. Paths start at this file's folder.")
        return None
    text = read_text(path, MAX_TEXT_BYTES, document.problems)
    if text is not None and not text.strip():
        document.error(where, f"{quoted(written, 200)} is empty. Write the prompt in it.")
        return None
    return text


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
