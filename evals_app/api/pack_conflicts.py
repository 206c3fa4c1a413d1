"""A pack's folder on the server: how the console's files differ from it, and the conflicts with it."""

from datetime import datetime

from django.urls import path
from pydantic import BaseModel, Field

from evals_app.packs.stored_copy import etag_of
from evals_app.stored_packs.conflict_choices import Side, choose, state_of
from evals_app.stored_packs.edits import OpenConflict, open_conflicts
from evals_app.stored_packs.revision_history import FolderState, folder_state, text_of
from evals_app.stored_packs.versions import find_pack
from harnesses_app.api.base import View, endpoint, list_of
from harnesses_app.definitions.fields import Input
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json
from harnesses_app.lib.validation import parse


class ConflictSide(BaseModel):
    etag: str
    content: str | None = Field(description="Null unless it is text.")


class PackConflictOut(BaseModel):
    path: str
    reason: str
    message: str
    state: str = Field(description="It changes when either side does.")
    base: ConflictSide | None = Field(description="What both sides began with. Null stands for no file.")
    console: ConflictSide | None
    folder: ConflictSide | None
    created_at: datetime


class Resolution(Input):
    path: str
    keep: Side | None = None
    content: str | None = Field(None, description="The merged text, instead of `keep`.")
    state: str | None = Field(None, description="If given, the conflict must still be in this state.")


class Resolved(BaseModel):
    revision: int


def _side(content: bytes | None) -> ConflictSide | None:
    return None if content is None else ConflictSide(etag=etag_of(content), content=text_of(content))


def _conflict_json(conflict: OpenConflict) -> Json:
    return PackConflictOut(
        path=conflict.path,
        reason=conflict.reason,
        message=conflict.message,
        state=state_of(conflict),
        base=_side(conflict.base),
        console=_side(conflict.mine),
        folder=_side(conflict.theirs),
        created_at=conflict.created_at,
    ).model_dump()


class Conflicts(View):
    @endpoint(returns=list_of(PackConflictOut))
    def get(self, agent_id: str) -> Json:
        """The files that the server's folder and the console both changed, with both sides."""
        return {"data": [_conflict_json(each) for each in open_conflicts(find_pack(self.org_id, agent_id))]}

    @endpoint(body=Resolution, returns=Resolved)
    def post(self, agent_id: str) -> Json:
        """Resolve one conflict, with either side's file or with the merged text."""
        stored, given = find_pack(self.org_id, agent_id), parse(Resolution, self.body)
        if (given.keep is None) == (given.content is None):
            raise UserError(
                "Give either `keep`, which is console or folder, or the merged text as `content`."
            )
        saved = choose(
            self.actor, stored, given.path, keep=given.keep, text=given.content or "", seen=given.state
        )
        return {"revision": saved.number}


class Folder(View):
    @endpoint(returns=FolderState)
    def get(self, agent_id: str) -> Json:
        """What the server's folder for the pack holds, and the console's changes that it lacks."""
        return folder_state(find_pack(self.org_id, agent_id)).model_dump()


urlpatterns = [
    path("packs/<path:agent_id>/conflicts", Conflicts.as_view()),
    path("packs/<path:agent_id>/folder", Folder.as_view()),
]
