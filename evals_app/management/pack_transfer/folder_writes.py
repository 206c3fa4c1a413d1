"""Changing a folder's files, all or none. The paths come from a server, so none of them is trusted."""

import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from evals_app.management.pack_transfer.base_file import BASE_FILE
from evals_app.packs.problems import shown
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import quoted

# Windows and macOS take several spellings for .git, whose hooks and settings name commands to run.
_GIT_FOLDER = re.compile(r"(\.git|git~\d+)[. ]*", re.IGNORECASE)
_IGNORED_BY_MACOS = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_NOT_PORTABLE = re.compile(r"[\x00-\x1f\\]|^[A-Za-z]:|^[. ]*$")


def is_safe_path(path: str) -> bool:
    """Whether the path names an ordinary file inside a pack's folder."""
    parts = _IGNORED_BY_MACOS.sub("", path).split("/")
    is_odd = any(_NOT_PORTABLE.search(part) or _GIT_FOLDER.fullmatch(part) for part in parts)
    return not is_odd and parts[0].lower() != BASE_FILE


def check_path(path: str) -> None:
    if not is_safe_path(path):
        raise UserError(
            f"The console's pack has a file named {quoted(path)}, which is not safe to write in a folder. "
            "Nothing was changed. Rename or delete the file in the console."
        )


def link_on_way(folder: Path, path: str) -> Path | None:
    """The link that writing to this path would follow or replace."""
    place = folder
    for part in path.split("/"):
        place /= part
        if place.is_symlink():
            return place
    return None


@contextmanager
def changed_files(
    folder: Path, changes: Mapping[str, bytes | None], expected: Mapping[str, bytes]
) -> Iterator[None]:
    """Write and delete files, and undo it all if that or the block fails.

    `expected` is what the folder held when the changes were worked out. Anything else is never replaced.
    """
    with ExitStack() as undo:
        _make_folders(folder, undo)
        # Inside the folder, so that moving a file is a rename. Packs and their watchers skip hidden names.
        with TemporaryDirectory(prefix=".tackroom-pull-", dir=folder) as scratch, ExitStack() as undo_files:
            for index, path in enumerate(changes):
                _set_aside(folder, path, expected.get(path), Path(scratch, f"old{index}"), undo_files)
            for path in changes:
                if changes[path] is None:
                    _remove_empty_parents(folder, path)
            for index, (path, content) in enumerate(changes.items()):
                if content is not None:
                    staged, old = Path(scratch, f"new{index}"), Path(scratch, f"old{index}")
                    staged.write_bytes(content)
                    if old.exists() and not old.is_symlink():
                        shutil.copymode(old, staged)
                    _put(folder, path, staged, undo_files)
            yield
            undo_files.pop_all()
        undo.pop_all()


def _set_aside(folder: Path, path: str, expected: bytes | None, aside: Path, undo: ExitStack) -> None:
    target = folder / path
    if path == BASE_FILE:
        is_there = target.is_symlink() or target.is_file()
    else:
        is_there = expected is not None
        if link_on_way(folder, path) or (is_there and target.read_bytes() != expected):
            raise UserError(f"{shown(target)} changed during the pull, so nothing was changed. Pull again.")
    if is_there:
        target.rename(aside)
        undo.callback(_put_back, aside, target)


def _put_back(aside: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    aside.rename(target)


def _put(folder: Path, path: str, staged: Path, undo: ExitStack) -> None:
    target = folder / path
    _make_folders(target.parent, undo)
    # A folder of that name, or a name that differs only in case on a disk that ignores case.
    if target.exists():
        raise _in_the_way(target)
    staged.rename(target)
    undo.callback(target.unlink)


def _make_folders(folder: Path, undo: ExitStack) -> None:
    for place in [*reversed(folder.parents), folder]:
        if not place.exists():
            place.mkdir()
            undo.callback(place.rmdir)
        elif not place.is_dir():
            raise _in_the_way(place)


def _in_the_way(place: Path) -> UserError:
    return UserError(
        f"{shown(place)} is in the way of a file from the console, so nothing was changed. Move it, and pull again."
    )


def _remove_empty_parents(folder: Path, path: str) -> None:
    with suppress(OSError):
        for parent in Path(path).parents[:-1]:
            (folder / parent).rmdir()
