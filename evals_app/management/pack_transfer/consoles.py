"""The console that a command works with: this machine's database, or a team's server."""

import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from typing import Protocol
from urllib.parse import quote

from django.conf import settings

from evals_app.management.api_client import Server
from evals_app.packs.limits import MAX_PACK_BYTES
from evals_app.packs.stored_copy import etag_of
from evals_app.stored_packs.files import find_revision, read_contents, revisions_of
from evals_app.stored_packs.pushes import Push, PushResult, push_packs
from evals_app.stored_packs.revision_history import FolderState, RevisionSummary, folder_state, summaries
from evals_app.stored_packs.revisions import Contents
from evals_app.stored_packs.versions import all_packs, find_pack
from harnesses_app.core.actor import Actor
from harnesses_app.core.data_folder import prepare_database
from harnesses_app.lib.frozen import Frozen
from harnesses_app.lib.text import Json

_PAGE = 100


class ListedPack(Frozen):
    id: str
    name: str
    case_count: int | None
    can_run: bool


class Console(Protocol):
    def packs(self) -> list[ListedPack]:
        """Those that are more than history."""

    def latest(self, agent_id: str) -> RevisionSummary | None: ...

    def revisions(self, agent_id: str) -> list[RevisionSummary]: ...

    def contents(self, agent_id: str, number: int) -> Mapping[str, bytes]:
        """The contents of a revision's files, by ETag."""

    def content(self, agent_id: str, etag: str) -> bytes: ...

    def folder(self, agent_id: str) -> FolderState: ...

    def push(self, push: Push) -> PushResult: ...


class LocalConsole:
    def __init__(self) -> None:
        prepare_database()
        self._org_id = settings.DEFAULT_ORGANISATION_ID

    def packs(self) -> list[ListedPack]:
        return [
            ListedPack(
                id=stored.agent_id,
                name=stored.name,
                case_count=stored.current.case_count if stored.current else None,
                can_run=stored.can_run,
            )
            for stored in all_packs(self._org_id).exclude(source="")
        ]

    def latest(self, agent_id: str) -> RevisionSummary | None:
        stored = find_pack(self._org_id, agent_id)
        return next(iter(summaries(stored, list(revisions_of(stored)[:1]))), None)

    def revisions(self, agent_id: str) -> list[RevisionSummary]:
        stored = find_pack(self._org_id, agent_id)
        found: list[RevisionSummary] = []
        while rows := list(revisions_of(stored).reverse()[len(found) : len(found) + _PAGE]):
            found += summaries(stored, rows)
        return found

    def contents(self, agent_id: str, number: int) -> Mapping[str, bytes]:
        stored = find_pack(self._org_id, agent_id)
        return Contents(stored).by_etag(find_revision(stored, number).files.values())

    def content(self, agent_id: str, etag: str) -> bytes:
        return read_contents(find_pack(self._org_id, agent_id), [etag])[etag]

    def folder(self, agent_id: str) -> FolderState:
        return folder_state(find_pack(self._org_id, agent_id))

    def push(self, push: Push) -> PushResult:
        return push_packs(Actor.operator(self._org_id), push)


class RemoteConsole:
    def __init__(self, url: str) -> None:
        self._server = Server(url)

    def packs(self) -> list[ListedPack]:
        with self._understood():
            return [ListedPack.model_validate(row) for row in self._all("packs") if row["source"]]

    def latest(self, agent_id: str) -> RevisionSummary | None:
        with self._understood():
            rows = self._server.get(f"packs/{quote(agent_id)}/revisions?limit=1")["data"]
            return RevisionSummary.model_validate(rows[0]) if rows else None

    def revisions(self, agent_id: str) -> list[RevisionSummary]:
        with self._understood():
            rows = self._all(f"packs/{quote(agent_id)}/revisions")
            return [RevisionSummary.model_validate(row) for row in rows]

    def contents(self, agent_id: str, number: int) -> Mapping[str, bytes]:
        """The archive's names are not used: a content is known by its hash."""
        sent = self._server.download(f"packs/{quote(agent_id)}/zip?revision={number}")
        with self._understood(), zipfile.ZipFile(BytesIO(sent)) as archive:
            entries = archive.infolist()
            is_too_large = sum(entry.file_size for entry in entries) > 2 * MAX_PACK_BYTES
            if is_too_large or any(entry.compress_type != zipfile.ZIP_DEFLATED for entry in entries):
                raise self._server.not_tackroom()
            contents = (archive.open(entry).read(entry.file_size) for entry in entries)
            return {etag_of(content): content for content in contents}

    def content(self, agent_id: str, etag: str) -> bytes:
        content = self._server.download(f"packs/{quote(agent_id)}/contents/{quote(etag, safe='')}")
        if etag_of(content) != etag:
            raise self._server.not_tackroom()
        return content

    def folder(self, agent_id: str) -> FolderState:
        with self._understood():
            return FolderState.model_validate(self._server.get(f"packs/{quote(agent_id)}/folder"))

    def push(self, push: Push) -> PushResult:
        with self._understood():
            return PushResult.model_validate(self._server.post("pack-pushes", push))

    def _all(self, path: str) -> list[Json]:
        rows: list[Json] = []
        while True:
            page = self._server.get(f"{path}?limit={_PAGE}&offset={len(rows)}")
            rows += page["data"]
            if not (page["next_url"] and page["data"]):
                return rows

    @contextmanager
    def _understood(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile, zlib.error):
            raise self._server.not_tackroom() from None
