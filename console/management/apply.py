"""Harnesses and agents from YAML files."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from django.db import transaction

from evals_app.grading.scalars import typed
from evals_app.packs.files import yaml_files
from evals_app.packs.problems import Problems
from evals_app.packs.validation import describe
from evals_app.packs.yaml_text.reader import Document, Location, read_yaml
from harnesses_app.core.actor import Actor
from harnesses_app.definitions import save
from harnesses_app.definitions.exchange import from_portable
from harnesses_app.definitions.fields import AgentFields, HarnessFields
from harnesses_app.definitions.queries import Row, existing
from harnesses_app.lib.errors import UserError, suggest
from harnesses_app.lib.text import Json
from harnesses_app.lib.validation import InvalidFields
from harnesses_app.models import Harness


class _Entry(NamedTuple):
    document: Document
    location: Location
    fields: Json


_WRITTEN_AS = {"parent_harness_id": "parent", "default_model_id": "default_model"}


@transaction.atomic
def apply_files(
    kind: type[Row], actor: Actor, paths: Sequence[Path], problems: Problems | None = None
) -> list[tuple[Row, str]]:
    """Each row, and whether it was created, updated or unchanged. Raises InvalidFiles, and then changes nothing.

    Warnings are left in `problems`.
    """
    problems, saved = problems or Problems(), []
    known = set((HarnessFields if kind is Harness else AgentFields).model_fields)
    before = dict(existing(kind, actor.org_id).values_list("pk", "revision"))
    refused: set[str] = set()
    for entry in _parents_first(_read(paths, problems)):
        fields = entry.fields
        _check_keys(entry, known)
        try:
            saved.append(save.apply(kind, actor, {key: fields[key] for key in fields.keys() & known})[0])
        except UserError as error:
            # A parent that is itself wrong has been reported, and is not missing.
            if not (error.field == "parent_harness_id" and str(fields.get(error.field)) in refused):
                _report(entry, error)
            refused.add(str(fields.get("name")))
    problems.check()
    return [
        (row, {None: "created", row.revision: "unchanged"}.get(before.get(row.pk), "updated"))
        for row in saved
    ]


def _check_keys(entry: _Entry, known: set[str]) -> None:
    document, location, fields = entry
    for key in fields.keys() - known:
        if not key.startswith("x-"):
            advice = suggest(key, (_WRITTEN_AS.get(name, name) for name in known))
            document.error(
                (*location, _as_written(entry, key)), f'unknown key "{_as_written(entry, key)}". {advice}'
            )
    for name, short in _WRITTEN_AS.items():
        if {name, short} <= _at(document, location).keys():
            document.error((*location, name), f'"{name}" and "{short}" mean the same. Remove one.')


def _report(entry: _Entry, error: UserError) -> None:
    """Each cause on the line that holds it."""
    if isinstance(error, InvalidFields):
        causes = {field: str(InvalidFields({field: cause})) for field, cause in error.causes.items()}
    else:
        causes = {error.field or "": str(error)}
    for field, message in causes.items():
        entry.document.error((*entry.location, *_place_of(entry, field)), message)


def _place_of(entry: _Entry, field: str) -> Location:
    steps: list[str | int] = [int(s) if s.isdecimal() else s for s in re.findall(r"[^.\[\]]+", field)]
    uses = entry.fields.get("capabilities")
    # A config's errors are named after its capability: `compaction.config.proactive`.
    if steps[1:2] == ["config"] and isinstance(uses, list):
        refs = [use.get("ref") if isinstance(use, dict) else use for use in uses]
        if steps[0] in refs:
            return ("capabilities", refs.index(steps[0]), *steps[1:])
    return (_as_written(entry, str(steps[0])), *steps[1:]) if steps else ()


def _as_written(entry: _Entry, key: str) -> str:
    return key if key in _at(entry.document, entry.location) else _WRITTEN_AS.get(key, key)


def _read(paths: Sequence[Path], problems: Problems) -> list[_Entry]:
    entries: list[_Entry] = []
    names: set[str] = set()
    for document in filter(None, (read_yaml(file, problems) for file in _files(paths, problems))):
        locations: list[Location] = (
            [(n,) for n in range(len(document.data))] if isinstance(document.data, list) else [()]
        )
        for location in locations:
            if not isinstance(written := _at(document, location), dict):
                document.error(
                    location, f"an entry must be a mapping of keys and values, but is {describe(written)}."
                )
            elif (name := str(written.get("name") or "")) and name in names:
                document.error((*location, "name"), f'the name "{name}" is used twice. Rename one.')
            else:
                free_form = {
                    key: _typed_inside(written[key]) for key in ("capabilities", "tools") if key in written
                }
                names.add(name)
                entries.append(_Entry(document, location, from_portable(written | free_form)))
    return entries


def _files(paths: Sequence[Path], problems: Problems) -> list[Path]:
    if missing := next((path for path in paths if not path.exists()), None):
        raise UserError(f"There is no file or folder {missing}.")
    files = [file for path in paths for file in (yaml_files(path, problems) if path.is_dir() else [path])]
    if not (files or problems.errors):
        raise UserError(f"There are no .yaml files in {', '.join(map(str, paths))}.")
    # A file may be named both by itself and through its folder.
    return list({file.resolve(): file for file in files}.values())


def _at(document: Document, location: Location) -> Any:
    return document.data[location[0]] if location else document.data


def _typed_inside(items: Any) -> Any:
    """Configs and tool schemas hold numbers and booleans. Everything around them is text."""
    if not isinstance(items, list):
        return items
    return [
        item | {key: typed(item[key]) for key in ("config", "parameters") if key in item}
        if isinstance(item, dict)
        else item
        for item in items
    ]


def _parents_first(entries: list[_Entry]) -> list[_Entry]:
    parents = {
        str(fields["name"]): str(fields.get("parent_harness_id"))
        for _, _, fields in entries
        if fields.get("name")
    }

    def depth(entry: _Entry) -> int:
        name, steps = str(entry.fields.get("name")), 0
        while name in parents and steps <= len(parents):
            name, steps = parents[name], steps + 1
        return steps

    # Only a circle of parents is deeper than there are entries.
    for entry in entries:
        if depth(entry) > len(parents):
            place = (*entry.location, _as_written(entry, "parent_harness_id"))
            entry.document.error(place, "its parents go round in a circle. Remove one of the links.")
    return sorted((entry for entry in entries if depth(entry) <= len(parents)), key=depth)
