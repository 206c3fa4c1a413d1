"""A session's files, values and secrets, between the database and memory."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from django.db.models import F

from harnesses_app.core.encryption import seal, unseal
from harnesses_app.lib.batches import batches
from harnesses_app.models import Session, StoredValue, WorkspaceFile
from harnesses_app.runtime.context import SessionState
from harnesses_app.runtime.workspace import Entry, Workspace

_FACTS = ("path", "is_directory", "is_readonly", "size", "created_at", "updated_at")
_PATHS_PER_QUERY = 500


def load_workspace(session_id: str, contents: Collection[str] | None = None) -> Workspace:
    """Every entry, with the content of the paths in `contents`, or of all."""
    files = WorkspaceFile.objects.filter(session=session_id)
    entries = {row["path"]: Entry(**row) for row in files.values(*_FACTS)}
    wanted = files.exclude(size=0) if contents is None else files.filter(path__in=contents)
    for path, content in wanted.values_list("path", "content") if entries else ():
        if path in entries:
            entries[path] = replace(entries[path], content=bytes(content))
    return Workspace(entries)


def store_files(session_id: str, workspace: Workspace) -> None:
    paths, workspace.changed = sorted(workspace.changed), set()
    gone = [path for path in paths if path not in workspace.entries]
    for batch in batches(gone, _PATHS_PER_QUERY):
        WorkspaceFile.objects.filter(session=session_id, path__in=batch).delete()
    rows = [
        WorkspaceFile(session_id=session_id, **{name: getattr(entry, name) for name in (*_FACTS, "content")})
        for entry in filter(None, map(workspace.entries.get, paths))
    ]
    changing = [*_FACTS[1:], "content"]
    WorkspaceFile.objects.bulk_create(
        rows, update_conflicts=True, unique_fields=["session", "path"], update_fields=changing
    )


def load_values(session_id: str, *, secret: bool) -> dict[str, str]:
    rows = StoredValue.objects.filter(session=session_id, is_secret=secret).values_list("key", "value")
    return {key: unseal(value) if secret else value for key, value in rows}


def store_values(
    session_id: str, before: Mapping[str, str], after: Mapping[str, str], *, secret: bool
) -> None:
    rows = StoredValue.objects.filter(session=session_id, is_secret=secret)
    for key in before.keys() - after.keys():
        rows.filter(key=key).delete()
    for key, value in after.items():
        if before.get(key) != value:
            stored = {"value": seal(value) if secret else value}
            rows.update_or_create(session_id=session_id, is_secret=secret, key=key, defaults=stored)


def mark_changed(session_id: str) -> None:
    Session.objects.filter(pk=session_id).update(state_version=F("state_version") + 1)


def load_into(state: SessionState) -> None:
    state.workspace = load_workspace(state.id)
    state.values, state.secrets = load_values(state.id, secret=False), load_values(state.id, secret=True)
    for value in state.secrets.values():
        state.masker.add(value)
