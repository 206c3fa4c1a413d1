"""Resolving a conflict with the server's folder as someone chose after seeing both sides."""

from typing import Literal

from django.db import transaction

from evals_app.models import StoredPack
from evals_app.models.pack_files import PackRevision
from evals_app.packs.stored_copy import etag_of
from evals_app.stored_packs.edits import OpenConflict, lock_for_edit, open_conflicts, resolve_conflict
from harnesses_app.core.actor import Actor
from harnesses_app.lib.encoding import encode_like
from harnesses_app.lib.errors import Conflict
from harnesses_app.lib.text import quoted

Side = Literal["console", "folder"]


def state_of(conflict: OpenConflict) -> str:
    """It changes when either side does, so that nobody decides about a text that they have not seen."""
    return "-".join("none" if side is None else etag_of(side) for side in (conflict.mine, conflict.theirs))


@transaction.atomic
def choose(
    actor: Actor, stored: StoredPack, path: str, *, keep: Side | None, text: str = "", seen: str | None
) -> PackRevision:
    """Keep one side's file, or else save the merged text. `seen` is the state that the choice was made about."""
    lock_for_edit(actor, stored)
    conflict = next((each for each in open_conflicts(stored) if each.path == path), None)
    if conflict is None:
        raise Conflict(f"Nothing was saved, because {quoted(path)} is no longer in conflict.")
    if seen not in (None, state_of(conflict)):
        raise Conflict(
            f"Nothing was saved, because {quoted(path)} has changed again. Look at both sides, then choose."
        )
    if keep is None:
        return resolve_conflict(
            actor, stored, path, encode_like(conflict.theirs or conflict.mine or b"", text)
        )
    return resolve_conflict(actor, stored, path, conflict.mine if keep == "console" else conflict.theirs)
