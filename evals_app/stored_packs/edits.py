"""Changing a pack's files in the console. Every change is checked by the loader, and becomes a revision."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from django.db import transaction

from evals_app.models import StoredPack
from evals_app.models.pack_files import PackConflict, PackRevision
from evals_app.packs.loader import MANIFEST
from evals_app.packs.pack import Pack
from evals_app.packs.storage.file_merge import Unmergeable, merge_file
from evals_app.packs.storage.file_paths import folder_name_for
from evals_app.stored_packs.current import forget_files
from evals_app.stored_packs.edit_checks import Changes, CheckedEdit, check_tree, stored_path, with_changes
from evals_app.stored_packs.files import etag_of, find_revision, latest_revision, require_revision
from evals_app.stored_packs.loading import CODE_FILE, allowance_of
from evals_app.stored_packs.revisions import Contents, Tree, newest_revision
from evals_app.stored_packs.saving import Edit, change_marker, checked_edit, store_edit
from evals_app.stored_packs.versions import find_pack, lock_pack, reread_pack, stored_pack
from harnesses_app.core.actor import Actor
from harnesses_app.definitions.queries import find_active
from harnesses_app.lib.errors import Conflict, NotFound, UserError
from harnesses_app.lib.text import quoted
from harnesses_app.lib.yaml_dumping import to_yaml
from harnesses_app.models import Agent

__all__ = [
    "Changes",
    "CheckedEdit",
    "EditConflict",
    "OpenConflict",
    "check_edit",
    "create_pack",
    "open_conflicts",
    "resolve_conflict",
    "restore_revision",
    "save_edit",
]


class EditConflict(Conflict):
    """Someone else has changed the same lines since the edit began. None stands for no file."""

    def __init__(self, path: str, base: bytes | None, mine: bytes | None, theirs: bytes | None) -> None:
        self.path, self.base, self.mine, self.theirs = path, base, mine, theirs
        verb = "deleted" if theirs is None else "added" if base is None else "changed"
        super().__init__(
            f"Someone else has {verb} {path} since you began, and the two changes cannot be merged. "
            "Nothing was saved."
        )


@dataclass(frozen=True)
class OpenConflict:
    """`mine` is the console's file and `theirs` is the folder's. None stands for no file."""

    path: str
    # A `PackConflict.Reason`, and a sentence that says it.
    reason: str
    message: str
    base: bytes | None
    mine: bytes | None
    theirs: bytes | None
    created_at: datetime


def check_edit(actor: Actor, stored: StoredPack, changes: Changes) -> CheckedEdit:
    """What the pack would be after the changes, and what would be wrong with it. Nothing is stored."""
    _require_own(actor, stored)
    before, contents = Tree.of(require_revision(stored)), Contents(stored)
    return check_tree(stored, before, with_changes(before, changes, contents), contents, is_quick=True)


def save_edit(
    actor: Actor,
    stored: StoredPack,
    changes: Changes,
    *,
    based_on: int | None,
    note: str = "",
    source: str = PackRevision.Source.CONSOLE,
    require: Callable[[PackRevision], None] | None = None,
) -> PackRevision:
    """Save the changes, merged with whatever was saved after the revision `based_on`.

    If that changes nothing, the latest revision is returned. Raises EditConflict or InvalidFiles.
    `require` is given the revision that the save will follow, and may raise to prevent it.
    """
    _require_own(actor, stored)
    actor.require("editor")

    def prepare() -> tuple[PackRevision, Edit | None]:
        latest, contents = require_revision(stored), Contents(stored)
        if require:
            require(latest)
        before, merged = Tree.of(latest), changes
        if based_on is not None and based_on != latest.number:
            merged = _merged(changes, Tree.of(find_revision(stored, based_on)), before, contents)
        after = with_changes(before, merged, contents)
        return latest, None if after == before else checked_edit(stored, before, after, contents)

    # Reading a large pack takes seconds, and on SQLite the lock stops every other writer. So that comes first,
    # and is done again only if the pack has changed meanwhile.
    reread_pack(stored)
    seen = change_marker(stored)
    latest, edit = prepare()
    with transaction.atomic():
        lock_pack(stored)
        if change_marker(stored) != seen:
            latest, edit = prepare()
        return store_edit(actor, stored, edit, note, source) if edit else latest


@transaction.atomic
def create_pack(actor: Actor, agent_id: str) -> StoredPack:
    """A pack with only its manifest. One of which the console has only the history gets files again."""
    actor.require("editor")
    agent_id = find_active(Agent, actor.org_id, agent_id, "agent_id").name
    name = folder_name_for(agent_id)
    stored = stored_pack(actor.org_id, Pack(name=name, agent_id=agent_id))
    lock_pack(stored)
    if stored.source:
        raise Conflict(
            f"The agent {quoted(agent_id)} has a pack already. Add scenarios to that.", field="agent_id"
        )
    contents, empty = Contents(stored), Tree(name, {})
    manifest = to_yaml({"agent_provider_id": agent_id}).encode()
    edit = checked_edit(stored, empty, with_changes(empty, {MANIFEST: manifest}, contents), contents)
    store_edit(actor, stored, edit, "Created the pack")
    return find_pack(actor.org_id, agent_id)


@transaction.atomic
def restore_revision(
    actor: Actor, stored: StoredPack, number: int, based_on: int | None = None
) -> PackRevision:
    """Save an earlier revision's files as a new one. The operator's code stays as it is now."""
    lock_for_edit(actor, stored)
    wanted, contents = Tree.of(find_revision(stored, number)), Contents(stored)
    latest = latest_revision(stored)
    if latest and based_on not in (None, latest.number):
        raise Conflict(
            f"Revision {latest.number} was saved by {latest.created_by} since you looked, and restoring would undo it. "
            "Look at it, then restore again."
        )
    before = Tree.of(latest) if latest else Tree(wanted.folder_name, {})
    code = allowance_of(stored).code
    after = wanted.with_files({path: None for path in wanted.files if code.covers(path)} | dict(code.files))
    if latest and after == before:
        return latest
    edit = checked_edit(stored, before, after, contents, known=after.files)
    return store_edit(actor, stored, edit, f"Restored revision {number}")


def open_conflicts(stored: StoredPack) -> list[OpenConflict]:
    rows = list(stored.conflicts.order_by("path"))
    latest = newest_revision(stored) if rows else None
    if latest is None:
        return []
    contents = Contents(stored)
    sides = [(row.base_etag, latest.files.get(row.path), row.their_etag) for row in rows]
    contents.fetch(etag for etags in sides for etag in etags if etag)
    conflicts = []
    for row, etags in zip(rows, sides, strict=True):
        base, mine, theirs = map(contents.get_if_any, etags)
        conflicts.append(OpenConflict(row.path, row.reason, row.message, base, mine, theirs, row.created_at))
    return conflicts


@transaction.atomic
def resolve_conflict(actor: Actor, stored: StoredPack, path: str, content: bytes | None) -> PackRevision:
    """Close a conflict with the file as it should be, or with None to have no file.

    If the whole folder is gone, the path is the manifest's. None then removes the pack, and keeps its revisions.
    """
    lock_for_edit(actor, stored)
    conflict = stored.conflicts.filter(path=path).first()
    if conflict is None:
        raise NotFound(f"{quoted(path)} has no open conflict. Someone may just have resolved it.")
    latest, contents = require_revision(stored), Contents(stored)
    if conflict.reason == PackConflict.Reason.FOLDER_GONE:
        if content is None:
            forget_files(stored)
            return latest
        stored.source, stored.folder = StoredPack.Source.CONSOLE, ""
    is_code = conflict.reason == PackConflict.Reason.CODE
    etag = "" if content is None else etag_of(content)
    if is_code and etag != conflict.their_etag:
        raise UserError(f"{path}: {CODE_FILE} Take the server's file.")
    conflict.delete()
    before = Tree.of(latest)
    after = with_changes(before, {path: content}, contents)
    # Either side can always be taken. Two files that need each other could otherwise never be resolved.
    is_a_side = etag in (conflict.their_etag, before.files.get(path, ""))
    theirs = {path: conflict.their_etag}
    edit = checked_edit(stored, before, after, contents, known=theirs, may_break=is_a_side)
    return store_edit(actor, stored, edit, f"Resolved the conflict in {path}")


def lock_for_edit(actor: Actor, stored: StoredPack) -> None:
    """Call this in a transaction. Until that ends, nothing else can change the pack."""
    _require_own(actor, stored)
    actor.require("editor")
    lock_pack(stored)


def _require_own(actor: Actor, stored: StoredPack) -> None:
    if str(stored.org_id) != str(actor.org_id):
        raise NotFound("There is no such pack.")


def _merged(changes: Changes, base: Tree, latest: Tree, contents: Contents) -> Changes:
    merged = {}
    for written, mine in changes.items():
        path = stored_path(written, latest)
        if base.files.get(path) == latest.files.get(path):
            merged[path] = mine
            continue
        original, theirs = (contents.get_if_any(tree.files.get(path)) for tree in (base, latest))
        try:
            merged[path] = merge_file(original, mine, theirs)
        except Unmergeable:
            raise EditConflict(path, original, mine, theirs) from None
    return merged
