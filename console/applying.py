"""Harnesses and agents from YAML files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from django.db import transaction

from evals_app.packs.files import yaml_files
from evals_app.packs.problems import Problems
from evals_app.packs.scalars import typed
from evals_app.packs.validation import describe
from evals_app.packs.yaml_reader import Document, Location, read_yaml
from harnesses_app.actor import Actor
from harnesses_app.definitions import saving
from harnesses_app.definitions.exchange import from_portable
from harnesses_app.definitions.fields import AgentFields, HarnessFields
from harnesses_app.definitions.finding import Row, existing
from harnesses_app.models import Harness
from harnesses_app.runtime.errors import UserError, suggest
from harnesses_app.runtime.text import Json


class _Entry(NamedTuple):
    document: Document
    location: Location
    fields: Json


_WRITTEN_AS = {"parent_harness_id": "parent", "default_model_id": "default_model"}


@transaction.atomic
def apply_files(kind: type[Row], actor: Actor, paths: Sequence[Path]) -> list[tuple[Row, str]]:
    """Each row, and whether it was created, updated or unchanged. Raises InvalidFiles, and then changes nothing."""
    problems, saved = Problems(), []
    known = set((HarnessFields if kind is Harness else AgentFields).model_fields)
    before = dict(existing(kind, actor.org_id).values_list("pk", "revision"))
    for entry in _parents_first(_read(paths, problems)):
        document, location, fields = entry.document, entry.location, entry.fields
        for key in fields.keys() - known:
            if not key.startswith("x-"):
                document.error(
                    (*location, key),
                    f'unknown key "{key}". {suggest(key, (_WRITTEN_AS.get(k, k) for k in known))}',
                )
        try:
            saved.append(saving.apply(kind, actor, {key: fields[key] for key in fields.keys() & known})[0])
        except UserError as error:
            key = (error.field or "").partition(".")[0].partition("[")[0]
            document.error(
                (*location, key if key in _at(document, location) else _WRITTEN_AS.get(key, key)), str(error)
            )
    problems.check()
    return [
        (row, {None: "created", row.revision: "unchanged"}.get(before.get(row.pk), "updated"))
        for row in saved
    ]


def _read(paths: Sequence[Path], problems: Problems) -> list[_Entry]:
    entries: dict[str, _Entry] = {}
    files = [file for path in paths for file in (yaml_files(path, problems) if path.is_dir() else [path])]
    if not files:
        raise UserError("There are no .yaml files there.")
    for document in filter(None, (read_yaml(file, problems) for file in files)):
        locations: list[Location] = (
            [(n,) for n in range(len(document.data))] if isinstance(document.data, list) else [()]
        )
        for location in locations:
            if not isinstance(written := _at(document, location), dict):
                document.error(
                    location, f"an entry must be a mapping of keys and values, but is {describe(written)}."
                )
            elif (name := str(written.get("name"))) in entries:
                document.error((*location, "name"), f'the name "{name}" is used twice. Rename one.')
            else:
                free_form = {
                    key: _typed_inside(written[key]) for key in ("capabilities", "tools") if key in written
                }
                entries[name] = _Entry(document, location, from_portable(written | free_form))
    return list(entries.values())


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
    parents = {str(fields.get("name")): str(fields.get("parent_harness_id")) for _, _, fields in entries}

    def depth(entry: _Entry) -> int:
        name, steps = str(entry.fields.get("name")), 0
        while name in parents and steps <= len(parents):
            name, steps = parents[name], steps + 1
        return steps

    return sorted(entries, key=depth)
