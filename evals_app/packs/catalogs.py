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

Entry = TypeVar("Entry", bound=BaseModel)


@dataclass
class Listed(Generic[Entry]):
    entry: Entry
    document: Document
    location: Location
    has_errors: bool = False

    @property
    def written(self) -> dict[str, Any]:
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
    """The entries by id. `list_keys` are the names that a file may give its list.

    An error in an entry that has an id goes to `errors_by_id` as well as to `problems`.
    """
    found: dict[str, Listed[Entry]] = {}
    for document in _documents(paths, problems):
        for location, written in _entries(document, list_keys):
            own = Problems()
            entry = validate(
                schema, replace(document, problems=own), location, written, name="a catalog entry"
            )
            problems.extend(own.all)
            if own.errors and (name := _readable_id(written)):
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
    return name.strip() if isinstance(name, str) and name.isprintable() and len(name) <= MAX_NAME else ""


def _documents(paths: Sequence[Path], problems: Problems) -> Iterator[Document]:
    for path in paths:
        files = [path]
        if path.is_dir():
            files = [
                file for file in yaml_files(path, problems) if file.stem.lower() not in ("readme", "index")
            ]
        yield from filter(None, (read_yaml(file, problems) for file in files))


def _entries(document: Document, list_keys: tuple[str, ...]) -> list[tuple[Location, Any]]:
    data = document.data
    key = next(
        (key for key in list_keys if isinstance(data, dict) and key in data and "id" not in data), None
    )
    if key is None:
        return [((), data)]
    if not isinstance(data[key], list):
        document.error((key,), f'"{key}" must be a list of entries.')
        return []
    return [((key, index), entry) for index, entry in enumerate(data[key])]
