"""A session's workspace."""

import base64
import uuid
from itertools import groupby
from typing import Literal

from django.urls import path as route
from pydantic import BaseModel

from harnesses_app.api import shapes
from harnesses_app.api.base import endpoint, list_of, present
from harnesses_app.api.sessions import ONE, SessionView
from harnesses_app.definitions.fields import Input
from harnesses_app.lib.text import Json
from harnesses_app.lib.validation import parse
from harnesses_app.models import Session
from harnesses_app.runtime.workspace import Entry, decode_content, normal_path
from harnesses_app.sessions.edits import editing_workspace
from harnesses_app.sessions.state import load_workspace

_LISTING = list_of(shapes.FileOut)
_MATCHES = list_of(shapes.FileMatches)


class Recursion(BaseModel):
    recursive: bool = False


class NewFile(Input):
    content: str = ""
    encoding: Literal["text", "base64"] = "text"
    is_readonly: bool = False
    is_directory: bool = False


class FileChanges(Input):
    content: str | None = None
    encoding: Literal["text", "base64"] = "text"
    is_readonly: bool | None = None


class TwoPaths(Input):
    src_path: str
    dst_path: str


class OnePath(Input):
    path: str


class Search(Input):
    pattern: str
    path_pattern: str | None = None


def _file_json(session: Session, entry: Entry, *, with_content: bool = False) -> Json:
    file_id = str(uuid.uuid5(uuid.UUID(session.pk[-32:]), entry.path))
    shown = present(shapes.FileOut, entry, id=file_id, session_id=session.pk, size_bytes=entry.size)
    if not with_content or entry.is_directory:
        return shown
    if (text := entry.text) is None:
        return shown | {"content": base64.b64encode(entry.content).decode(), "encoding": "base64"}
    return shown | {"content": text, "encoding": "text"}


class Root(SessionView):
    @endpoint(query=Recursion, returns=_LISTING)
    def get(self, session_id: str, query: Recursion, path: str = "/") -> Json:
        """A directory's entries, or a file with its content."""
        session = self.session(session_id)
        workspace = load_workspace(session.pk, [normal_path(path)])
        if not (entry := workspace.get(path)).is_directory:
            return _file_json(session, entry, with_content=True)
        return {
            "data": [
                _file_json(session, child) for child in workspace.children(entry, recursive=query.recursive)
            ]
        }


class File(Root):
    @endpoint(body=NewFile, returns=shapes.FileContent, status=201)
    def post(self, session_id: str, path: str) -> Json:
        """Create a file or directory, and its parents."""
        session, given = self.session(session_id), parse(NewFile, self.body)
        with editing_workspace(session) as workspace:
            workspace.check_free(path)
            if given.is_directory:
                return _file_json(session, workspace.make_directory(path))
            entry = workspace.write(
                path, decode_content(given.content, given.encoding), is_readonly=given.is_readonly
            )
            return _file_json(session, entry, with_content=True)

    @endpoint(body=FileChanges, returns=shapes.FileContent)
    def put(self, session_id: str, path: str) -> Json:
        """Change a file. A read-only one takes new content only together with is_readonly: false."""
        session, given = self.session(session_id), parse(FileChanges, self.body)
        with editing_workspace(session, [normal_path(path)]) as workspace:
            entry = workspace.file(path)
            if given.is_readonly is False:
                entry = workspace.set_readonly(path, is_readonly=False)
            if given.content is not None:
                entry = workspace.write(path, decode_content(given.content, given.encoding))
            if given.is_readonly:
                entry = workspace.set_readonly(path, is_readonly=True)
            return _file_json(session, entry, with_content=True)

    @endpoint(query=Recursion, returns=shapes.Deleted)
    def delete(self, session_id: str, path: str, query: Recursion) -> Json:
        """Delete a file or directory."""
        with editing_workspace(self.session(session_id)) as workspace:
            workspace.delete(path, recursive=query.recursive)
        return {"deleted": True}


class Move(SessionView):
    @endpoint(body=TwoPaths, returns=shapes.FileOut)
    def post(self, session_id: str) -> Json:
        """Move a file or directory."""
        session, given = self.session(session_id), parse(TwoPaths, self.body)
        with editing_workspace(session, None) as workspace:
            return _file_json(session, workspace.move(given.src_path, given.dst_path))


class Copy(SessionView):
    @endpoint(body=TwoPaths, returns=shapes.FileOut, status=201)
    def post(self, session_id: str) -> Json:
        """Copy a file."""
        session, given = self.session(session_id), parse(TwoPaths, self.body)
        with editing_workspace(session, [normal_path(given.src_path)]) as workspace:
            return _file_json(session, workspace.copy(given.src_path, given.dst_path))


class Grep(SessionView):
    @endpoint(body=Search, returns=_MATCHES, role="viewer")
    def post(self, session_id: str) -> Json:
        """Find the lines that match a regular expression."""
        session, given = self.session(session_id), parse(Search, self.body)
        matches = load_workspace(session.pk).grep(given.pattern, given.path_pattern)
        return {
            "data": [
                {"path": path, "matches": list(found)}
                for path, found in groupby(matches, lambda m: m["path"])
            ]
        }


class Stat(SessionView):
    @endpoint(body=OnePath, returns=shapes.FileOut, role="viewer")
    def post(self, session_id: str) -> Json:
        """A file's size and times."""
        session = self.session(session_id)
        return _file_json(session, load_workspace(session.pk, ()).get(parse(OnePath, self.body).path))


_VIEWS = {"": Root, "/_/move": Move, "/_/copy": Copy, "/_/grep": Grep, "/_/stat": Stat, "/<path:path>": File}
urlpatterns = [
    route(f"{owner}/fs{rest}", view.as_view())
    for owner in ("workspaces/<str:session_id>", ONE)
    for rest, view in _VIEWS.items()
]
