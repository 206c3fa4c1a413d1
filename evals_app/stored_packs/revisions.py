"""Storing and reading a pack's revisions, and the contents of their files."""

from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from evals_app.models import StoredPack
from evals_app.models.pack_files import PackBlob, PackRevision
from evals_app.packs.allowance import Outside
from evals_app.packs.stored_copy import etag_of
from harnesses_app.lib.batches import batches

# A few files are fetched one by one. Past that, the rest are fetched together.
_SINGLE_FETCHES = 5
_BATCH = 500


class Contents:
    """The contents of one pack's files by etag: those in the database, and those that are about to be."""

    def __init__(self, stored: StoredPack, unsaved: Mapping[str, bytes] | None = None) -> None:
        self._stored = stored
        self._unsaved = dict(unsaved or {})
        self._fetched: dict[str, bytes] = {}

    def add(self, content: bytes) -> str:
        etag = etag_of(content)
        self._unsaved[etag] = content
        return etag

    def get(self, etag: str) -> bytes:
        return self.fetch([etag])[etag]

    def get_if_any(self, etag: str | None) -> bytes | None:
        return self.get(etag) if etag else None

    def fetch(self, etags: Iterable[str]) -> dict[str, bytes]:
        """Those of these contents that the pack has."""
        wanted, at_hand = set(etags), ChainMap(self._unsaved, self._fetched)
        missing = [etag for etag in wanted if etag not in at_hand]
        for etag, content in self._rows(missing, "content"):
            self._fetched[etag] = bytes(content)
        return {etag: at_hand[etag] for etag in wanted if etag in at_hand}

    def by_etag(self, etags: Iterable[str]) -> Mapping[str, bytes]:
        """As `fetch`, but nothing is fetched until it is asked for."""
        return Files({etag: etag for etag in etags}, self)

    def sizes(self, etags: Iterable[str]) -> dict[str, int]:
        unsaved = {etag: len(content) for etag, content in self._unsaved.items()}
        return unsaved | dict(self._rows(list(set(etags) - unsaved.keys()), "size"))

    def save(self, etags: Iterable[str]) -> None:
        """Call this while the pack is locked."""
        wanted = self._unsaved.keys() & set(etags)
        wanted -= {etag for etag, _ in self._rows(list(wanted), "size")}
        blobs = [
            PackBlob(pack=self._stored, etag=etag, size=len(self._unsaved[etag]), content=self._unsaved[etag])
            for etag in wanted
        ]
        PackBlob.objects.bulk_create(blobs, batch_size=100)

    def _rows(self, etags: list[str], column: str) -> Iterator[tuple[str, Any]]:
        for batch in batches(etags, _BATCH):
            blobs = PackBlob.objects.filter(pack=self._stored.pk, etag__in=batch)
            yield from blobs.values_list("etag", column)


class Files(Mapping[str, bytes]):
    """A revision's files by path. A content is fetched when it is first asked for."""

    def __init__(self, etags: Mapping[str, str], contents: Contents) -> None:
        self._etags, self._contents = etags, contents
        self._reads = 0

    def __getitem__(self, path: str) -> bytes:
        etag = self._etags[path]
        self._reads += 1
        if self._reads == _SINGLE_FETCHES:
            self._contents.fetch(self._etags.values())
        return self._contents.get(etag)

    def __contains__(self, path: object) -> bool:
        return path in self._etags

    def __iter__(self) -> Iterator[str]:
        return iter(self._etags)

    def __len__(self) -> int:
        return len(self._etags)


@dataclass(frozen=True)
class Tree:
    """What a revision holds, whether or not it has been stored."""

    folder_name: str
    # The etag of each path.
    files: dict[str, str]
    outside: Outside = field(default_factory=Outside)

    @classmethod
    def of(cls, revision: PackRevision) -> "Tree":
        return cls(revision.folder_name, revision.files, Outside.model_validate(revision.outside))

    def with_files(self, changes: Mapping[str, str | None]) -> "Tree":
        """None removes a file."""
        return replace(self, files=with_etags(self.files, changes))

    def changes_to(self, files: Mapping[str, str]) -> dict[str, str | None]:
        return changed_etags(self.files, files)


def with_etags(files: Mapping[str, str], changes: Mapping[str, str | None]) -> dict[str, str]:
    """The etag of each path after the changes, in order of path. None or a blank etag removes a file."""
    return {path: etag for path, etag in sorted({**files, **changes}.items()) if etag}


def changed_etags(before: Mapping[str, str], after: Mapping[str, str]) -> dict[str, str | None]:
    """The new etag of each path that differs, in order of path. It is None for a file that was deleted."""
    paths = sorted(before.keys() | after.keys())
    return {path: after.get(path) for path in paths if after.get(path) != before.get(path)}


def newest_revision(stored: StoredPack) -> PackRevision | None:
    """Also that of a pack whose files have since been removed."""
    return stored.revisions.order_by("-number").first()


def add_revision(
    stored: StoredPack, tree: Tree, contents: Contents, source: str, author: str, note: str
) -> PackRevision:
    """Call this while the pack is locked. If the newest revision holds the same, that one is returned."""
    newest = newest_revision(stored)
    if newest and Tree.of(newest) == tree:
        return newest
    contents.save([*tree.files.values(), *tree.outside.files.values()])
    return stored.revisions.create(
        number=newest.number + 1 if newest else 1,
        source=source,
        created_by=author,
        note=note,
        folder_name=tree.folder_name,
        files=tree.files,
        outside=tree.outside.model_dump(exclude_defaults=True),
    )
