"""Choosing which files of a pack's folder the console keeps."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from evals_app.packs.allowance import Outside
from evals_app.packs.limits import MAX_ARCHIVE_ENTRIES, MAX_PACK_BYTES, MAX_TEXT_BYTES
from evals_app.packs.loader import PackSource
from evals_app.packs.storage.file_paths import is_clutter, path_fault
from evals_app.packs.stored_copy import etag_of, leaves_folder
from harnesses_app.lib.text import well_formed

# The kinds of file that a scenario may come to name. Others are kept only once it does.
_CONTENT = re.compile(
    r"readme|.*\.(ya?ml|md|txt|rst|html?|xml|[ct]sv|jsonl?|ndjson|xls[xm]|pdf|png|jpe?g|webp|gif)",
    re.IGNORECASE,
)
_SECRET = re.compile(
    r"secret|credential|passw|service.?account|kubeconfig|api.?key|(^|[\W_])(tokens?|keys?|env|auth)([\W_]|$)",
    re.IGNORECASE,
)


@dataclass
class FolderContents:
    # The etag of each path.
    files: dict[str, str] = field(default_factory=dict)
    outside: Outside = field(default_factory=Outside)
    # By etag.
    contents: dict[str, bytes] = field(default_factory=dict)
    # Those of `files` that the pack's code runs or reads.
    code_files: dict[str, str] = field(default_factory=dict)
    size: int = 0
    too_large: list[str] = field(default_factory=list)

    def keep(self, path: Path, names: dict[str, str], name: str) -> None:
        """Add a file to `names`, unless it cannot be read. The loader reports that, if the pack needs it."""
        with suppress(OSError):
            if path.stat().st_size > MAX_TEXT_BYTES:
                self.too_large.append(name)
            elif path.is_file():
                content = path.read_bytes()
                etag = names[well_formed(name)] = etag_of(content)
                self.contents[etag] = content
                self.size += len(content)


def folder_contents(
    source: PackSource, *, is_upload: bool = False, also: Iterable[str] = ()
) -> FolderContents:
    """All that the pack reads, and those of the folder's other files that are neither secret nor clutter.

    The paths in `also` are kept as if the pack read them.
    """
    found, folder = FolderContents(), source.folder.resolve()
    _keep_attached(found, source, folder)
    for path in sorted({*source.read_files, *(source.folder / name for name in also)}):
        for home in (source.folder, folder):
            if path.is_relative_to(home) and (name := path.relative_to(home).as_posix()) not in found.files:
                found.keep(path, found.files, name)
    code_names = (
        path.relative_to(folder).as_posix() for path in source.code_files if path.is_relative_to(folder)
    )
    found.code_files = {name: found.files[name] for name in sorted(code_names) if name in found.files}
    for name, path in _plain_files(folder):
        if len(found.files) >= MAX_ARCHIVE_ENTRIES or found.size >= MAX_PACK_BYTES:
            break
        if name not in found.files and not path_fault(name) and (is_upload or _may_be_shown(name)):
            found.keep(path, found.files, name)
    found.files = dict(sorted(found.files.items()))
    return found


def _keep_attached(found: FolderContents, source: PackSource, folder: Path) -> None:
    """Each is kept under the name that its scenario uses, wherever a link may have led."""
    outside_files: dict[str, str] = {}
    folders, aliases = [], {}
    for name, top in source.attached.items():
        if leaves_folder(name) and top.is_relative_to(folder):
            aliases[name] = top.relative_to(folder).as_posix()
            name = aliases[name]
        names = outside_files if leaves_folder(name) else found.files
        if not top.is_dir():
            found.keep(top, names, name)
            continue
        inner = [path for path in sorted(top.rglob("*")) if Path(os.path.realpath(path)) in source.read_files]
        for path in inner:
            found.keep(path, names, Path(name, path.relative_to(top)).as_posix())
        if leaves_folder(name) or not inner:
            folders.append(name)
    found.outside = Outside(files=outside_files, folders=folders, aliases=aliases)


def _plain_files(folder: Path) -> Iterator[tuple[str, Path]]:
    """The folder's files with their names. No link is followed."""
    for parent, folders, names in os.walk(folder):
        # A virtual environment can have any name.
        is_environment = "pyvenv.cfg" in names and Path(parent) != folder
        folders[:] = [] if is_environment else sorted(name for name in folders if not is_clutter(name))
        for name in [] if is_environment else sorted(names):
            path = Path(parent, name)
            if not path.is_symlink():
                yield path.relative_to(folder).as_posix(), path


def _may_be_shown(name: str) -> bool:
    """Whether to keep a file of the operator's that the pack does not read."""
    return bool(_CONTENT.fullmatch(name.rpartition("/")[2])) and not _SECRET.search(name)
