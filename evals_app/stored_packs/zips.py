"""A revision of a pack as a zip, which can be uploaded again."""

import posixpath
import stat
import zipfile
from collections.abc import Mapping
from datetime import datetime
from io import BytesIO

from django.http import HttpResponse
from django.utils import timezone
from django.utils.http import content_disposition_header

from evals_app.models import StoredPack
from evals_app.stored_packs.files import find_revision, require_revision
from evals_app.stored_packs.loading import allowance_of
from evals_app.stored_packs.revisions import Contents, Files, Tree
from harnesses_app.lib.names import with_printable_characters


def zip_download(stored: StoredPack, number: int | None) -> HttpResponse:
    """Of the latest revision, unless a number is given."""
    revision = find_revision(stored, number) if number else require_revision(stored)
    files = Files(_entries(stored, Tree.of(revision)), Contents(stored))
    name = f"{revision.folder_name}-r{revision.number}.zip"
    return attachment(name, zip_of(files, revision.created_at), "application/zip")


def attachment(name: str, content: bytes, content_type: str | None) -> HttpResponse:
    """A download that no browser shows or runs."""
    headers = {
        "Content-Disposition": content_disposition_header(True, with_printable_characters(name)),
        "Content-Security-Policy": "default-src 'none'; sandbox",
        "X-Content-Type-Options": "nosniff",
    }
    return HttpResponse(content, content_type or "application/octet-stream", headers=headers)


def zip_of(files: Mapping[str, bytes], saved_at: datetime | None = None) -> bytes:
    moment = saved_at or timezone.now()
    written = BytesIO()
    with zipfile.ZipFile(written, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name, moment.timetuple()[:6])
            entry.external_attr = (stat.S_IFREG | 0o644) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED, compresslevel=3)
    return written.getvalue()


def _entries(stored: StoredPack, tree: Tree) -> dict[str, str]:
    """The etag of each name. Files that the pack reads from beside its folder go beside it."""
    outside = allowance_of(stored).outside | tree.outside
    beside = {name: etag for name, etag in outside.files.items() if name.startswith("../")}
    depth = max((name.split("/").count("..") for name in beside), default=1)
    folder = "harnesses/" * (depth - 1) + tree.folder_name
    return {posixpath.normpath(f"{folder}/{name}"): etag for name, etag in (tree.files | beside).items()}
