"""Storing an edit that has passed its checks."""

from collections.abc import Mapping
from dataclasses import dataclass

from evals_app.models import StoredPack
from evals_app.models.pack_files import PackFolder, PackRevision
from evals_app.packs.limits import MAX_NOTE
from evals_app.stored_packs.current import close_settled_conflicts, make_files_current
from evals_app.stored_packs.edit_checks import CheckedEdit, check_tree
from evals_app.stored_packs.revisions import Contents, Tree, add_revision
from harnesses_app.core.actor import Actor
from harnesses_app.lib.errors import UserError

# How many of a file's edits are remembered, so that one which comes back through the folder is recognised.
_REMEMBERED_EDITS = 200


@dataclass(frozen=True)
class Edit:
    before: Tree
    after: Tree
    contents: Contents
    checked: CheckedEdit


def checked_edit(
    stored: StoredPack,
    before: Tree,
    after: Tree,
    contents: Contents,
    *,
    known: Mapping[str, str] | None = None,
    may_break: bool = False,
) -> Edit:
    """Raises InvalidFiles if the edit may not be saved."""
    checked = check_tree(stored, before, after, contents, known=known, may_break=may_break)
    checked.raise_if_refused()
    return Edit(before, after, contents, checked)


def change_marker(stored: StoredPack) -> object:
    """A value that changes whenever the pack's files, or what the operator's files allow, do."""
    number = stored.revisions.order_by("-number").values_list("number", flat=True).first()
    digest = PackFolder.objects.filter(pack=stored).values_list("digest", flat=True).first()
    return number, digest, stored.source, stored.is_broken


def store_edit(
    actor: Actor, stored: StoredPack, edit: Edit, note: str, source: str = PackRevision.Source.CONSOLE
) -> PackRevision:
    """Add the revision, and make it what runs. Call this while the pack is locked."""
    if len(note) > MAX_NOTE:
        raise UserError(f"The note is over the limit of {MAX_NOTE:,} characters. Shorten it.", field="note")
    before, after = edit.before, edit.after
    changed = before.changes_to(after.files)
    revision = add_revision(
        stored, after, edit.contents, source, actor.name, note.strip() or _summary(before, changed)
    )
    folder = PackFolder.objects.get_or_create(pack=stored)[0]
    for path, etag in changed.items():
        earlier = folder.edited.get(path, [before.files.get(path)])
        folder.edited[path] = [*earlier, etag][-_REMEMBERED_EDITS:]
    folder.save(update_fields=["edited"])
    close_settled_conflicts(stored, after)
    stored.has_edits = after.files != folder.files or stored.conflicts.exists()
    pack_source = stored.source or StoredPack.Source.CONSOLE
    make_files_current(stored, edit.checked.pack, pack_source, edit.checked.problems)
    return revision


def _summary(before: Tree, changed: dict[str, str | None]) -> str:
    if len(changed) != 1:
        return f"Changed {len(changed):,} files"
    ((path, etag),) = changed.items()
    if etag is None:
        return f"Deleted {path}"
    return f"Edited {path}" if path in before.files else f"Added {path}"
