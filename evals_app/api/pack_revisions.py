"""A pack's revisions: listing, comparing, restoring and downloading them, and pushing new ones."""

from django.http import HttpResponse
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from pydantic import BaseModel, Field
from rest_framework.response import Response

from evals_app.api import pack_conflicts
from evals_app.stored_packs.edits import restore_revision
from evals_app.stored_packs.files import find_revision, read_contents, revisions_of
from evals_app.stored_packs.pushes import Push, PushResult, push_packs
from evals_app.stored_packs.revision_history import (
    FileDiff,
    RevisionSummary,
    etags_at,
    summaries,
    summary,
    with_diffs,
)
from evals_app.stored_packs.versions import find_pack
from evals_app.stored_packs.zips import attachment, zip_download
from harnesses_app.api.base import Paging, View, endpoint, page, page_of
from harnesses_app.lib.errors import Conflict, NotFound, Stale
from harnesses_app.lib.text import Json
from harnesses_app.lib.validation import parse

MAX_DIFFS = 100


class PackRevisionOut(RevisionSummary):
    pass


class PackRevisionDetail(RevisionSummary):
    against: int = Field(description="The revision that `changes` and `diffs` start from.")
    files: dict[str, str] = Field(description="The etag of each path.")
    diffs: list[FileDiff] = Field(description=f"Of {MAX_DIFFS} changes at most, from `offset`.")


class Comparison(BaseModel):
    against: int | None = Field(None, ge=0, le=10**9, description="By default, the revision before.")
    offset: int = Field(0, ge=0, le=10**9)


class ZipChoice(BaseModel):
    revision: int | None = Field(None, ge=1, le=10**9, description="By default, the latest.")


class Revisions(View):
    @endpoint(query=Paging, returns=page_of(PackRevisionOut))
    def get(self, agent_id: str, query: Paging) -> Json:
        """Each save of the pack's files, newest first. `search` looks in the notes."""
        stored = find_pack(self.org_id, agent_id)
        rows = revisions_of(stored).filter(note__icontains=query.search)
        found = page(self.request, rows, query, lambda row: row)
        return found | {"data": [each.model_dump() for each in summaries(stored, found["data"])]}


class OneRevision(View):
    @endpoint(query=Comparison, returns=PackRevisionDetail)
    def get(self, agent_id: str, number: int, query: Comparison) -> Json:
        """A revision, with the diff of each file that it changed."""
        stored = find_pack(self.org_id, agent_id)
        revision = find_revision(stored, number)
        against = number - 1 if query.against is None else query.against
        shown = summary(revision, etags_at(stored, against))
        diffs = with_diffs(stored, shown.changes[query.offset : query.offset + MAX_DIFFS])
        detail = PackRevisionDetail(**dict(shown), against=against, files=revision.files, diffs=diffs)
        return detail.model_dump()


class Restore(View):
    @endpoint(returns=PackRevisionOut)
    def post(self, agent_id: str, number: int) -> Response:
        """Save this revision's files as a new revision. If-Match may hold the number of the latest."""
        stored = find_pack(self.org_id, agent_id)
        try:
            revision = restore_revision(self.actor, stored, number, self.based_on)
        except Conflict as error:
            raise Stale(str(error)) from None
        (saved,) = summaries(stored, [revision])
        return Response(saved.model_dump(), headers={"ETag": f'"{saved.number}"'})


class Zip(View):
    @endpoint(query=ZipChoice, returns=OpenApiTypes.BINARY)
    def get(self, agent_id: str, query: ZipChoice) -> HttpResponse:
        """The pack's files as a zip, which can be uploaded again."""
        return zip_download(find_pack(self.org_id, agent_id), query.revision)


class Content(View):
    @endpoint(returns=OpenApiTypes.BINARY)
    def get(self, agent_id: str, etag: str) -> HttpResponse:
        """The bytes of any file that the pack or its folder has had, by their etag."""
        content = read_contents(find_pack(self.org_id, agent_id), [etag]).get(etag)
        if content is None:
            raise NotFound("No file of this pack has had that etag.")
        return attachment(etag, content, None)


class Pushes(View):
    @endpoint(body=Push, returns=PushResult)
    def post(self) -> Json:
        """Change several files of several packs, all or none. Each pack gets one revision."""
        return push_packs(self.actor, parse(Push, self.body)).model_dump()


urlpatterns = [
    path("packs/<path:agent_id>/revisions", Revisions.as_view()),
    path("packs/<path:agent_id>/revisions/<int:number>", OneRevision.as_view()),
    path("packs/<path:agent_id>/revisions/<int:number>/restore", Restore.as_view()),
    path("packs/<path:agent_id>/zip", Zip.as_view()),
    path("packs/<path:agent_id>/contents/<str:etag>", Content.as_view()),
    path("pack-pushes", Pushes.as_view()),
    *pack_conflicts.urlpatterns,
]
