"""The files that scenarios name: fixtures, rubrics, tables, states and workspaces."""

import os
import posixpath
import unicodedata
from pathlib import Path

from evals_app.packs.files import read_text
from evals_app.packs.limits import MAX_PACK_BYTES, MAX_TEXT_BYTES, MIB
from evals_app.packs.stored_copy import StoredCopy, leaves_folder
from evals_app.packs.yaml_text.reader import Document, Location
from harnesses_app.lib.errors import closest
from harnesses_app.lib.opposites import differ_in_meaning

_OUTSIDE = "is outside the pack. Put the file inside it."


class Attachments:
    """Reads each file of one pack once, and holds the pack to its size limit."""

    def __init__(self, folder: Path, confined_to: Path | None = None, copy: StoredCopy | None = None) -> None:
        self._folder = folder
        self._confined_to = confined_to
        self._copy = copy
        # The file or folder that each name led to. A name is a path from the pack's folder, or is absolute.
        self.named: dict[str, Path] = {}
        self._texts: dict[Path, str | None] = {}
        self.counted: set[Path] = set()
        self._size = 0
        # Each image's key in the pack's texts, once it has been read.
        self.image_keys: dict[Path, str] = {}
        # The key, in the pack's texts, of each state file that has been read.
        self.state_keys: dict[Path, str | None] = {}

    def text(self, document: Document, where: Location, written: str) -> str | None:
        """The trimmed text of a file that a scenario names, or None if it could not be read."""
        path = self.locate(document, where, written)
        if path is None:
            return None
        if path not in self._texts:
            has_room = self.count(document, where, path)
            self._texts[path] = read_text(path, MAX_TEXT_BYTES, document.problems) if has_room else None
        text = self._texts[path]
        return text and text.strip()

    def count(self, document: Document, where: Location, path: Path) -> bool:
        """Add a file to the pack's size, and return whether the pack is still within its limit."""
        was_over = self._size > MAX_PACK_BYTES
        if path not in self.counted:
            self._size += min(path.stat().st_size, MAX_TEXT_BYTES)
            self.counted.add(path)
        if self._size > MAX_PACK_BYTES and not was_over:
            document.error(
                where, f"the pack's files are over the limit of {MAX_PACK_BYTES // MIB} MiB. Split it."
            )
        return self._size <= MAX_PACK_BYTES

    @property
    def outside_files(self) -> set[Path]:
        """The files that were read from outside the pack's folder."""
        inside = (f"{self._folder}{os.sep}", f"{self._folder.resolve()}{os.sep}")
        return {path for path in self.counted if not str(path).startswith(inside)}

    @property
    def is_full(self) -> bool:
        return self._size > MAX_PACK_BYTES

    def locate(self, document: Document, where: Location, written: str) -> Path | None:
        """Find the file or folder that a scenario names. If it cannot, report why and return None."""
        # Windows writes backslashes, and macOS may store an accent apart from its letter.
        portable = written.replace("\\", "/")
        spellings = [written, portable, *(unicodedata.normalize(form, portable) for form in ("NFC", "NFD"))]
        if "\0" in written:  # No file has such a name, and the system calls would raise.
            spellings = []
        start = document.origin(where)[0].path.parent
        for spelling in spellings:
            name = self._name(start, spelling)
            if self._copy:
                if copied := self._copy.find(name):
                    return copied
                continue
            path = Path(os.path.realpath(start / spelling))
            if not self.may_read(document, where, path, written):
                return None
            if os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a name that is too long)
                self.named[name] = path
                return path
        if self._copy and leaves_folder(self._name(start, portable)):
            document.error(where, f'"{written[:200]}" {_OUTSIDE}')
        else:
            document.error(where, f'"{written[:200]}" was not found. {self._advice(start, portable)}')
        return None

    def _name(self, start: Path, spelling: str) -> str:
        """It is worked out from the text alone, so that it is the same wherever the pack's folder lies."""
        from_folder = "" if start == self._folder else start.name
        name = posixpath.normpath(posixpath.join(from_folder, spelling))
        return name.removeprefix(f"../{self._folder.name}/")

    def may_read(self, document: Document, where: Location, real_path: Path, written: str) -> bool:
        if self._confined_to and not real_path.is_relative_to(self._confined_to):
            document.error(where, f'"{written}" {_OUTSIDE}')
            return False
        return True

    def _advice(self, start: Path, written: str) -> str:
        if self._copy:
            paths = [self._folder / name for name in self._copy.names if name.count("/") == 1]
        else:
            paths = [path for path in self._folder.glob("*/*") if path.is_file()]
        nearby = {path.name: path for path in paths}
        name = written.rpartition("/")[2]
        match = closest(name, nearby)
        if match and not differ_in_meaning(name, match):
            return f'Did you mean "{Path(os.path.relpath(nearby[match], start)).as_posix()}"?'
        return f"Paths start at the {'pack' if start == self._folder else 'scenario file'}'s folder."
