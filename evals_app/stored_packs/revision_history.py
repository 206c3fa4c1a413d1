"""What each revision of a pack changed."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Literal

from pydantic import Field

from evals_app.models import StoredPack
from evals_app.models.pack_files import PackRevision
from evals_app.stored_packs.files import find_revision, folder_files, latest_revision
from evals_app.stored_packs.revisions import Contents, changed_etags
from harnesses_app.lib.decoding import decode_text
from harnesses_app.lib.frozen import Frozen
from harnesses_app.lib.line_diff import unified_diff
from harnesses_app.runtime.images import image_type


class FileChange(Frozen):
    path: str
    change: Literal["added", "changed", "deleted"]
    etag: str | None = Field(description="Of the file after the change. Null if it was deleted.")
    previous_etag: str | None


class FileDiff(FileChange):
    diff: str | None = Field(description="Null unless it is text. Blank if no line differs.")


class RevisionSummary(Frozen):
    number: int
    created_by: str
    created_at: datetime
    note: str
    source: str = Field(description="Where the change came from: console, push, upload, files or merge.")
    changes: list[FileChange]


class FolderState(Frozen):
    files: dict[str, str] | None = Field(description="The etag of each path. Null if there is no folder.")
    changes: list[FileChange] = Field(description="From the folder's files to the console's.")
    conflicts: list[str] = Field(description="The paths that are in conflict.")


def changes_between(before: Mapping[str, str], after: Mapping[str, str]) -> list[FileChange]:
    """Both have the etag of each path."""
    changes = []
    for path, etag in changed_etags(before, after).items():
        change: Literal["added", "changed", "deleted"] = "changed"
        if etag is None:
            change = "deleted"
        elif path not in before:
            change = "added"
        changes.append(FileChange(path=path, change=change, etag=etag, previous_etag=before.get(path)))
    return changes


def summaries(stored: StoredPack, revisions: Sequence[PackRevision]) -> list[RevisionSummary]:
    """Each revision, with what it changed in the one before it."""
    files = {revision.number: revision.files for revision in revisions}
    missing = [number - 1 for number in files if number - 1 not in files]
    files.update(stored.revisions.filter(number__in=missing).values_list("number", "files"))
    return [summary(revision, files.get(revision.number - 1, {})) for revision in revisions]


def summary(revision: PackRevision, before: Mapping[str, str]) -> RevisionSummary:
    return RevisionSummary(
        number=revision.number,
        created_by=revision.created_by,
        created_at=revision.created_at,
        note=revision.note,
        source=revision.source,
        changes=changes_between(before, revision.files),
    )


def etags_at(stored: StoredPack, number: int) -> dict[str, str]:
    """Revision 0 stands for the time before the pack had files."""
    return find_revision(stored, number).files if number else {}


def edits_not_in_folder(stored: StoredPack, latest: PackRevision) -> list[FileChange]:
    """How the console's files differ from the server's folder for the pack, if it has one."""
    in_folder = folder_files(stored)
    return changes_between(in_folder, latest.files) if in_folder else []


def folder_state(stored: StoredPack) -> FolderState:
    latest = latest_revision(stored)
    return FolderState(
        files=folder_files(stored),
        changes=edits_not_in_folder(stored, latest) if latest else [],
        conflicts=list(stored.conflicts.order_by("path").values_list("path", flat=True)),
    )


def with_diffs(stored: StoredPack, changes: Sequence[FileChange]) -> list[FileDiff]:
    contents = Contents(stored)
    contents.fetch(etag for change in changes for etag in (change.previous_etag, change.etag) if etag)
    diffs = []
    for change in changes:
        old, new = map(contents.get_if_any, (change.previous_etag, change.etag))
        diffs.append(FileDiff(**change.model_dump(), diff=diff_of(change.path, old, new)))
    return diffs


def diff_of(path: str, old: bytes | None, new: bytes | None) -> str | None:
    """A unified diff, or None if either side is not text."""
    old_text, new_text = text_of(old or b""), text_of(new or b"")
    if old_text is None or new_text is None:
        return None
    return unified_diff(_lines(old_text), _lines(new_text), f"a/{path}", f"b/{path}")


def text_of(content: bytes) -> str | None:
    if not image_type(content) and not content.startswith(b"%PDF-"):
        with suppress(ValueError):
            return decode_text(content).text
    return None


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []
