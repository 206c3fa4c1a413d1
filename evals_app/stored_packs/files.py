"""Reading the files that the console keeps for a pack."""

from collections.abc import Iterable, Mapping

from django.db.models import QuerySet

from evals_app.models import StoredPack
from evals_app.models.pack_files import PackFolder, PackRevision
from evals_app.packs.stored_copy import etag_of
from evals_app.stored_packs.earlier_uploads import rebuild_upload
from evals_app.stored_packs.loading import CODE_FILE, allowance_of
from evals_app.stored_packs.revisions import Contents, Files, newest_revision
from harnesses_app.lib.errors import NotFound

__all__ = [
    "code_paths",
    "etag_of",
    "file_sizes",
    "find_revision",
    "folder_files",
    "latest_revision",
    "read_contents",
    "read_files",
    "require_revision",
    "revisions_of",
    "why_no_files",
    "why_read_only",
]


def latest_revision(stored: StoredPack) -> PackRevision | None:
    """None if the console has no files for the pack. `why_no_files` then says what to do."""
    if not stored.source:
        return None
    newest = newest_revision(stored)
    if newest is None and stored.source == StoredPack.Source.UPLOAD:
        return rebuild_upload(stored)
    return newest


def revisions_of(stored: StoredPack) -> QuerySet[PackRevision]:
    """Newest first. A pack that was uploaded before the console kept files gets its first one now."""
    if not stored.revisions.exists():
        latest_revision(stored)
    return stored.revisions.order_by("-number")


def why_no_files(stored: StoredPack) -> str:
    if stored.source == StoredPack.Source.FILES:
        return f"The files of the pack {stored} have not been read yet. Restart the server with its pack folders."
    if stored.source:
        return (
            f"The pack {stored} was uploaded before the console kept files. Upload it again to edit it here."
        )
    return f"The console has only the history of the pack {stored}. Upload it, or create it anew."


def require_revision(stored: StoredPack) -> PackRevision:
    if revision := latest_revision(stored):
        return revision
    raise NotFound(why_no_files(stored))


def find_revision(stored: StoredPack, number: int) -> PackRevision:
    if revision := revisions_of(stored).filter(number=number).first():
        return revision
    raise NotFound(f"The pack {stored} has no revision {number}.")


def read_files(stored: StoredPack, revision: PackRevision | int | None = None) -> Mapping[str, bytes]:
    """The files of a revision, or of the latest, in order of path. Empty if the console has none."""
    found = (
        find_revision(stored, revision) if isinstance(revision, int) else revision or latest_revision(stored)
    )
    return Files(found.files if found else {}, Contents(stored))


def file_sizes(stored: StoredPack, revision: PackRevision) -> dict[str, int]:
    """In bytes, by path."""
    sizes = Contents(stored).sizes(revision.files.values())
    return {path: sizes[etag] for path, etag in revision.files.items()}


def read_contents(stored: StoredPack, etags: Iterable[str]) -> dict[str, bytes]:
    """By etag. One that the pack has never had is left out."""
    return Contents(stored).fetch(etags)


def folder_files(stored: StoredPack) -> dict[str, str] | None:
    """The etag of each path in the server's folder for the pack. None if it has no folder."""
    if not stored.folder:
        return None
    return PackFolder.objects.filter(pack=stored).values_list("files", flat=True).first()


def why_read_only(stored: StoredPack, path: str) -> str:
    """Blank if an editor may change the file."""
    return CODE_FILE if allowance_of(stored).code.covers(path) else ""


def code_paths(stored: StoredPack) -> set[str]:
    """The files that the operator's code runs or reads. No edit can change them."""
    return set(allowance_of(stored).code.files)
