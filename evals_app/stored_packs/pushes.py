"""Saving what `tackroom packs push` sends: changes to several packs, all or none."""

from typing import Literal

from django.db import transaction
from pydantic import Field

from evals_app.models.pack_files import PackRevision
from evals_app.packs.limits import MAX_ARCHIVE_ENTRIES, MAX_NOTE
from evals_app.packs.problems import InvalidFiles
from evals_app.packs.storage.file_paths import path_fault
from evals_app.packs.stored_copy import etag_of
from evals_app.stored_packs.edits import save_edit
from evals_app.stored_packs.files import latest_revision, require_revision
from evals_app.stored_packs.upload import upload_pack
from evals_app.stored_packs.versions import all_packs, find_pack
from evals_app.stored_packs.zips import zip_of
from harnesses_app.core.actor import Actor
from harnesses_app.definitions.fields import Input
from harnesses_app.lib.errors import Conflict, UserError
from harnesses_app.lib.frozen import Frozen
from harnesses_app.lib.text import quoted
from harnesses_app.runtime.workspace import decode_content

MAX_PUSHED_PACKS = 500


class PushedFile(Input):
    path: str
    content: str | None = Field(None, description="Left out if the file is deleted.")
    encoding: Literal["text", "base64"] = "text"
    is_deleted: bool = False


class PushedPack(Input):
    id: str = Field(min_length=1, max_length=255, description="The agent's id.")
    based_on: int = Field(ge=0, le=10**9, description="The revision that is changed, or 0 for a new pack.")
    name: str = Field("", max_length=200, description="The name of a new pack's folder.")
    files: list[PushedFile] = Field(max_length=2 * MAX_ARCHIVE_ENTRIES)


class Push(Input):
    packs: list[PushedPack] = Field(max_length=MAX_PUSHED_PACKS)
    note: str = Field("", max_length=MAX_NOTE)
    dry_run: bool = Field(False, description="Check everything, and save nothing.")


class SavedPack(Frozen):
    id: str
    revision: int
    files: dict[str, str] = Field(description="The etag of each path.")


class PushResult(Frozen):
    packs: list[SavedPack]


@transaction.atomic
def push_packs(actor: Actor, push: Push) -> PushResult:
    saved = []
    # In one order, so that two pushes cannot each hold a pack that the other waits for.
    for pack in sorted(push.packs, key=lambda pack: pack.id):
        try:
            revision = _change(actor, pack, push.note) if pack.based_on else _create(actor, pack, push.note)
        except InvalidFiles as error:
            raise UserError(f"Nothing was pushed. In the pack of {quoted(pack.id)}, {error}") from None
        saved.append(SavedPack(id=pack.id, revision=revision.number, files=revision.files))
    transaction.set_rollback(push.dry_run)
    return PushResult(packs=saved)


def _change(actor: Actor, pack: PushedPack, note: str) -> PackRevision:
    stored = find_pack(actor.org_id, pack.id)
    return save_edit(
        actor, stored, _changes(pack), based_on=pack.based_on, note=note, source=PackRevision.Source.PUSH
    )


def _create(actor: Actor, pack: PushedPack, note: str) -> PackRevision:
    files = {path: content for path, content in _changes(pack).items() if content is not None}
    stored = all_packs(actor.org_id).filter(agent_id=pack.id).first()
    if stored and (latest := latest_revision(stored)):
        # A push whose answer was lost is sent again.
        if latest.files == {path: etag_of(content) for path, content in files.items()}:
            return latest
        raise Conflict(f"Nothing was pushed. The console has a pack of {quoted(pack.id)} now. Push again.")
    for path in files:
        if fault := path_fault(path):
            raise UserError(f"Nothing was pushed. In the pack of {quoted(pack.id)}, {quoted(path)}: {fault}")
    folder = pack.name or pack.id
    archive = zip_of({f"{folder}/{path}": content for path, content in files.items()})
    earlier = stored.revisions.count() if stored else 0
    stored = upload_pack(actor, archive)
    if stored.agent_id != pack.id:
        raise UserError(
            f"Nothing was pushed. The files are a pack of {quoted(stored.agent_id)}, not of {quoted(pack.id)}. "
            "Set agent_provider_id in the manifest."
        )
    new = stored.revisions.filter(number__gt=earlier)
    new.update(source=PackRevision.Source.PUSH, note=note.strip() or "Created the pack")
    return require_revision(stored)


def _changes(pack: PushedPack) -> dict[str, bytes | None]:
    changes: dict[str, bytes | None] = {}
    for file in pack.files:
        if file.is_deleted != (file.content is None) or file.path in changes:
            raise UserError(f"List {quoted(file.path)} once, with either `content` or `is_deleted`.")
        changes[file.path] = None if file.content is None else decode_content(file.content, file.encoding)
    return changes
