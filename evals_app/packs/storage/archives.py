"""Unpacking a zip that someone uploaded. Nothing in it is trusted: not its names, kinds or stated sizes."""

import errno
import re
import stat
import zipfile
import zlib
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from unicodedata import normalize

from evals_app.packs.limits import MAX_ARCHIVE_ENTRIES, MAX_FOLDER_DEPTH, MAX_PACK_BYTES, MIB
from evals_app.packs.loader import MANIFEST
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import quoted

_IGNORED_FOLDERS = {"__MACOSX", ".git"}
_IS_ENCRYPTED, _NAME_IS_UTF8 = 0x1, 0x800
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError)


def unpack_pack(content: bytes, into: Path) -> Path:
    """Unpack a zip into `into`, and return the folder of the one pack that it must hold."""
    try:
        with zipfile.ZipFile(BytesIO(content)) as archive:
            for entry, parts in _files(archive):
                _write(archive, entry, into.joinpath(*parts))
    except _DAMAGE as error:
        raise UserError(
            f"This is not a zip archive that can be read ({error}). Zip the pack's folder."
        ) from None
    manifests = list(into.rglob(MANIFEST))
    packs = [
        path.parent
        for path in manifests
        if not any(other.parent in path.parent.parents for other in manifests)
    ]
    if len(packs) != 1:
        found = f"{len(packs)} packs" if packs else f"no {MANIFEST}"
        raise UserError(f"The archive holds {found}. Zip one pack's folder, with {MANIFEST} and scenarios/.")
    return packs[0]


def _files(archive: zipfile.ZipFile) -> list[tuple[zipfile.ZipInfo, list[str]]]:
    """The entries to unpack, each with the parts of its path. Folders and tools' own files are left out."""
    entries = archive.infolist()
    if len(entries) > MAX_ARCHIVE_ENTRIES:
        raise UserError(
            f"The archive has {len(entries):,} entries, over the limit of {MAX_ARCHIVE_ENTRIES:,}."
        )
    if sum(entry.file_size for entry in entries) > MAX_PACK_BYTES:
        raise UserError(
            f"Unpacked, the archive is over the limit of {MAX_PACK_BYTES // MIB} MiB. Split the pack."
        )
    files = []
    for entry in entries:
        parts = _parts(entry)
        is_folder = entry.filename.endswith(("/", "\\"))
        if parts and not is_folder and _IGNORED_FOLDERS.isdisjoint(parts):
            files.append((entry, parts))
    return files


def _parts(entry: zipfile.ZipInfo) -> list[str]:
    """Split an entry's name into the parts of its path. Raises UserError if it is not safe to unpack."""
    # Windows PowerShell writes backslashes, and macOS writes UTF-8 without saying so.
    name = entry.filename.replace("\\", "/")
    if not entry.flag_bits & _NAME_IS_UTF8:
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    # macOS also stores é as an e and an accent, which would not match the é typed in a scenario.
    parts = [part for part in normalize("NFC", name).split("/") if part not in ("", ".")]
    if name.startswith("/") or ".." in parts or any(re.match("[A-Za-z]:", part) for part in parts):
        raise UserError(f"{quoted(name)} leaves the archive's own folder. Zip the pack's folder again.")
    if stat.S_ISLNK(entry.external_attr >> 16):
        raise UserError(
            f"{quoted(name)} is a link, which could leave the archive. Put the file itself there."
        )
    if entry.flag_bits & _IS_ENCRYPTED:
        raise UserError("The archive is encrypted. Zip it again without a password.")
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        # Python cannot limit how far the other methods expand a single block.
        raise UserError(
            f"{quoted(name)} uses an unusual compression method. Zip it again with the default one."
        )
    if len(parts) > MAX_FOLDER_DEPTH:
        raise UserError(f"{quoted(name)} is deeper than the limit of {MAX_FOLDER_DEPTH} folders.")
    return parts


def _write(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, path: Path) -> None:
    with archive.open(entry) as packed:
        # One more than stated, so that an entry which lied about its size fails its checksum.
        content = packed.read(entry.file_size + 1)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(content)
    except (FileExistsError, NotADirectoryError):
        raise UserError(f"The archive has two entries for {quoted(entry.filename)}. Zip it again.") from None
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise  # The server's trouble, not the archive's.
        raise UserError(f"{quoted(entry.filename)} cannot be unpacked: {error.strerror}.") from None
