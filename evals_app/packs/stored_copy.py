"""A pack's stored files, written to a temporary folder as the loader asks for them."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path, PurePosixPath

from evals_app.packs.allowance import AllowedCode, Outside


def etag_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def leaves_folder(name: str) -> bool:
    """`name` is a normalised path from the pack's folder."""
    return name == ".." or name.startswith(("../", "/"))


class StoredCopy:
    """Names are looked up in the stored lists and never on disk, so that none can reach a file of the server."""

    def __init__(
        self,
        folder: Path,
        files: Mapping[str, str],
        outside: Outside,
        code: AllowedCode,
        content_of: Callable[[str], bytes],
    ) -> None:
        """`files` has the etag of each path. The folder's parent must be empty, since outside files go there."""
        self._folder, self._files, self._outside = folder, files, outside
        self._content_of = content_of
        self.code = code
        self._found: dict[str, Path | None] = {}
        # The pack's own files that its scenarios name.
        self.attached: set[str] = set()

    @property
    def names(self) -> Iterable[str]:
        return self._files

    def write(self, names: Iterable[str]) -> None:
        self._folder.mkdir(exist_ok=True)
        for name in names:
            self._write(self._folder / name, self._files[name])

    def find(self, name: str) -> Path | None:
        """Write the file or folder with this name, and return where it is. None if the pack has no such thing."""
        if name not in self._found:
            own_name = self._outside.aliases.get(name, name)
            self._found[name] = (
                self._find_outside(name) if leaves_folder(own_name) else self._find_own(own_name)
            )
        return self._found[name]

    def _find_own(self, name: str) -> Path | None:
        if name in self._files:
            names = [name]
        else:
            names = [path for path in self._files if name == "." or path.startswith(f"{name}/")]
        if not names:
            # The operator's pack may name a folder that is empty.
            return self._find_outside(name)
        self.write(names)
        self.attached.update(names)
        return self._folder / name

    def _find_outside(self, name: str) -> Path | None:
        home = self._folder.with_name(etag_of(name.encode(errors="replace")))
        if name in self._outside.files:
            path = home / PurePosixPath(name).name
            self._write(path, self._outside.files[name])
            return path
        if name not in self._outside.folders:
            return None
        home.mkdir(exist_ok=True)
        for inner, etag in self._outside.files.items():
            rest = inner.removeprefix(f"{name}/")
            if rest != inner and not leaves_folder(rest):
                self._write(home / rest, etag)
        return home

    def _write(self, path: Path, etag: str) -> None:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(self._content_of(etag))
