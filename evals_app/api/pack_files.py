"""Reading and writing a pack's files, one at a time."""

import base64
from contextlib import suppress
from typing import Literal

from django.urls import path as route
from django.utils.http import parse_etags, quote_etag
from pydantic import BaseModel, Field
from rest_framework.response import Response

from evals_app.api.shapes import ProblemOut
from evals_app.models import StoredPack
from evals_app.models.pack_files import PackRevision
from evals_app.packs.limits import MAX_NOTE
from evals_app.stored_packs.edit_checks import stored_path
from evals_app.stored_packs.edits import save_edit
from evals_app.stored_packs.files import code_paths, file_sizes, find_revision, read_files, require_revision
from evals_app.stored_packs.revisions import Tree
from evals_app.stored_packs.versions import all_packs, find_pack
from harnesses_app.api.base import View, endpoint
from harnesses_app.definitions.fields import Input
from harnesses_app.lib.errors import NotFound, Stale, closest, did_you_mean
from harnesses_app.lib.text import Json, quoted
from harnesses_app.lib.validation import parse
from harnesses_app.runtime.workspace import decode_content

Encoding = Literal["text", "base64"]


class PackFileEntry(BaseModel):
    path: str
    etag: str = Field(description="The ETag header, without its quotes.")
    size_bytes: int
    is_code: bool = Field(description="The operator's code runs or reads it, so it cannot be changed here.")


class PackFileList(BaseModel):
    revision: int
    data: list[PackFileEntry]


class PackFileOut(PackFileEntry):
    content: str
    encoding: Encoding = Field(description="base64 for a file that is not UTF-8 text.")
    revision: int
    problems: list[ProblemOut] = Field(
        description="Those that the file has now. Empty for an earlier revision."
    )


class Noted(Input):
    note: str = Field("", max_length=MAX_NOTE, description="Why. It is kept with the revision.")


class PackFileFields(Noted):
    content: str
    encoding: Encoding = "text"


class AtRevision(BaseModel):
    revision: int | None = Field(None, ge=1, le=10**9, description="The latest, unless this is given.")


def _revision(stored: StoredPack, query: AtRevision) -> PackRevision:
    return find_revision(stored, query.revision) if query.revision else require_revision(stored)


def _encoded(content: bytes) -> Json:
    """The same bytes come back when this is sent again, with their line ends and byte-order mark."""
    if b"\0" not in content:
        with suppress(UnicodeDecodeError):
            return {"content": content.decode(), "encoding": "text"}
    return {"content": base64.b64encode(content).decode(), "encoding": "base64"}


def _file_response(stored: StoredPack, revision: PackRevision, path: str, status: int = 200) -> Response:
    content, etag = read_files(stored, revision)[path], revision.files[path]
    is_latest = not stored.revisions.filter(number__gt=revision.number).exists()
    shown = {
        "path": path,
        "etag": etag,
        "size_bytes": len(content),
        "is_code": path in code_paths(stored),
        "revision": revision.number,
        "problems": [problem for problem in stored.problems if is_latest and problem["file"] == path],
    }
    return Response(shown | _encoded(content), status, headers={"ETag": quote_etag(etag)})


def _require_file(stored: StoredPack, revision: PackRevision, path: str) -> None:
    if path not in revision.files:
        question = did_you_mean(path, closest(path, list(revision.files)[:2000]))
        raise NotFound(f"The pack {stored} has no file {quoted(path)}. {question}".strip())


def _matches_etag(header: str, etag: str | None) -> bool:
    """Whether a header names this content. A proxy may have weakened the tag, and a script may drop its quotes."""
    tags = [tag.removeprefix("W/").strip('"') for tag in parse_etags(header)] or [header.strip()]
    return etag is not None and ("*" in tags or etag in tags)


class PackFiles(View):
    @endpoint(query=AtRevision, returns=PackFileList)
    def get(self, agent_id: str, query: AtRevision) -> Json:
        """List a pack's files."""
        stored = find_pack(self.org_id, agent_id)
        revision = _revision(stored, query)
        sizes, code = file_sizes(stored, revision), code_paths(stored)
        entries = [
            {"path": path, "etag": etag, "size_bytes": sizes[path], "is_code": path in code}
            for path, etag in revision.files.items()
        ]
        return {"revision": revision.number, "data": entries}


class PackFile(View):
    @endpoint(query=AtRevision, returns=PackFileOut)
    def get(self, agent_id: str, path: str, query: AtRevision) -> Response:
        """One file, with its ETag."""
        stored, path = self._find(agent_id, path)
        revision = _revision(stored, query)
        path = stored_path(path, Tree.of(revision))
        _require_file(stored, revision, path)
        return _file_response(stored, revision, path)

    @endpoint(body=PackFileFields, returns=PackFileOut)
    def put(self, agent_id: str, path: str) -> Response:
        """Add or replace a file, as a new revision. If-Match and If-None-Match: * are honoured."""
        stored, path = self._find(agent_id, path)
        # What GET gave can be sent back whole.
        read_only = PackFileOut.model_fields.keys() - PackFileFields.model_fields.keys()
        given = parse(
            PackFileFields, {key: value for key, value in self.body.items() if key not in read_only}
        )
        content = decode_content(given.content, given.encoding)
        return _file_response(stored, *self._save(stored, path, content, given.note))

    @endpoint(query=Noted, status=204)
    def delete(self, agent_id: str, path: str, query: Noted) -> None:
        """Delete a file, as a new revision. Send If-Match to delete only what you read."""
        stored, path = self._find(agent_id, path)
        self._save(stored, path, None, query.note)

    def _find(self, agent_id: str, path: str) -> tuple[StoredPack, str]:
        """An agent's id may itself hold /files/. The shortest id that has a pack is the one meant."""
        parts = f"{agent_id}/files/{path}".split("/files/", 10)
        for end in range(1, len(parts)):
            if stored := all_packs(self.org_id).filter(agent_id="/files/".join(parts[:end])).first():
                return stored, "/files/".join(parts[end:])
        return find_pack(self.org_id, agent_id), path

    def _save(
        self, stored: StoredPack, path: str, content: bytes | None, note: str
    ) -> tuple[PackRevision, str, int]:
        """Return the revision, the path as it is stored, and the status."""
        path, was_there = stored_path(path, Tree.of(require_revision(stored))), False

        def require(latest: PackRevision) -> None:
            nonlocal was_there
            was_there = path in latest.files
            self._check_conditions(path, latest.files.get(path))
            if content is None:
                _require_file(stored, latest, path)

        revision = save_edit(self.actor, stored, {path: content}, based_on=None, note=note, require=require)
        return revision, path, 200 if was_there else 201

    def _check_conditions(self, path: str, etag: str | None) -> None:
        headers = self.request.headers
        if "If-Match" in headers and not _matches_etag(headers["If-Match"], etag):
            if etag is None:
                raise Stale(f"{quoted(path)} is not in the pack any more. To add it, leave out If-Match.")
            raise Stale(f"{quoted(path)} has changed since you read it. Read it again, then save.")
        if _matches_etag(headers.get("If-None-Match", ""), etag):
            raise Stale(f"The pack has a file {quoted(path)} already. Read it, or choose another name.")


urlpatterns = [
    # An agent's id may hold a slash.
    route("packs/<path:agent_id>/files/<path:path>", PackFile.as_view()),
    route("packs/<path:agent_id>/files", PackFiles.as_view()),
]
