"""Collecting the files that one code check or one scenario's tools need, so that a run can store them."""

import ast
import base64
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from evals_app.grading.user_code.sources import SourceFile, listing_of
from evals_app.packs.files import read_bytes
from evals_app.packs.frozen_code.python_modules import imported_names, is_file, module_files, parse_module
from evals_app.packs.limits import MAX_CODE_FILES, MAX_TEXT_BYTES
from evals_app.packs.pack import digest_of
from evals_app.packs.problems import shown
from evals_app.packs.scenarios.attachments import Attachments
from evals_app.packs.yaml_text.reader import Document, Location

SCRIPT_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".sh", ".rb", ".pl", ".php", ".lua", ".R")
# A relative path in quotes, which may have stars in it.
_QUOTED_PATH = re.compile(r"""(?<=["'`])[\w.*][\w.*/ -]{0,200}(?=["'`])""")
_FILE_PATTERN = re.compile(r".*\*.*\.\w+")


def is_left_out(name: str) -> bool:
    """Whether a path is never stored: it leaves its folder, is hidden as `.env` is, or holds bytecode."""
    return any(part.startswith(".") or part == "__pycache__" for part in Path(name).parts)


class CodeFiles:
    """The files of one check, each under the name that it has in the folder where the code will run."""

    def __init__(
        self, roots: list[Path], document: Document, where: Location, attachments: Attachments
    ) -> None:
        """`roots` are the pack's folder and the working directory. Problems are reported at `where`."""
        self._roots, self._attachments = roots, attachments
        self._document, self._where = document, where
        self.paths: dict[str, Path] = {}
        self.modules: dict[Path, ast.Module] = {}
        self._contents: dict[str, bytes] = {}
        # The folders of a command's scripts, from which Python imports too.
        self._script_folders: list[tuple[Path, Path]] = []
        self._unread: list[tuple[Path, str]] = []

    def add_module(self, name: str) -> Path | None:
        """Add a module and its packages, and return its file. None if no root has it."""
        for root, folder in [*self._script_folders, *zip(self._roots, self._roots, strict=True)]:
            if files := module_files(folder, name):
                for file in files:
                    self._add(root, file)
                return files[-1]
        return None

    def add_script(self, written: str) -> bool:
        """Add the file that a command's argument names, and return whether a root has it."""
        for root in self._roots:
            if is_file(root / written):
                self._script_folders.append((root, (root / written).parent))
                self._add(root, root / written)
                return True
        return False

    def add_path(self, written: str) -> bool:
        """Add a file, or all that a folder holds, and return whether a root has it."""
        for root in self._roots:
            if is_file(root / written):
                self._add(root, root / written)
                return True
            if _is_folder(root / written):
                for path in filter(is_file, sorted((root / written).rglob("*"))):
                    self._add(root, path)
                return True
        return False

    def read_all(self) -> None:
        """Read the files that were added, and those that they lead to."""
        while self._unread:
            root, name = self._unread.pop()
            path = self.paths[name]
            if len(self.paths) > MAX_CODE_FILES:
                message = f"the code is over the limit of {MAX_CODE_FILES:,} files. Install it as a package."
                self._document.error(self._where, message)
                return
            if not self._attachments.count(self._document, self._where, path):
                return
            content = read_bytes(path, MAX_TEXT_BYTES, self._document.problems)
            if content is None:
                continue
            self._contents[name] = content
            if path.suffix == ".py":
                self._add_imports(root, path, content)
            is_script = path.suffix in SCRIPT_SUFFIXES or content.startswith(b"#!")
            if is_script and path.is_relative_to(self._roots[0]):
                for named in _named_files(content.decode(errors="replace"), path, self._roots[0]):
                    self._add(root, named)

    def store(self, texts: dict[str, str]) -> str:
        """Add the files to a pack's texts, and return the key of their list."""
        files = []
        for name, content in self._contents.items():
            text = _as_text(content)
            stored = base64.b64encode(content).decode() if text is None else text
            files.append(SourceFile(name, digest_of(stored), is_binary=text is None))
            texts[files[-1].key] = stored
        listing = listing_of(files)
        texts[digest_of(listing)] = listing
        return digest_of(listing)

    def _add(self, root: Path, path: Path) -> None:
        name = Path(os.path.relpath(path, root)).as_posix()
        if is_left_out(name):
            return
        if name not in self.paths:
            self.paths[name] = root / name
            self._unread.append((root, name))
        elif self.paths[name] != root / name:
            both = f"{shown(self.paths[name])} and {shown(root / name)}"
            self._document.error(self._where, f"the code needs both {both}, which have one name. Rename one.")

    def _add_imports(self, root: Path, path: Path, content: bytes) -> None:
        tree = parse_module(content, path, self._document.problems)
        if tree is None:
            return
        self.modules[path] = tree
        for dots, name in imported_names(tree):
            if dots == 0:
                self.add_module(name)
            elif dots <= len(path.parents):
                for file in module_files(path.parents[dots - 1], name):
                    self._add(root, file)


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 (Path.is_dir raises on a name that is too long)


def _named_files(text: str, script: Path, pack_folder: Path) -> Iterator[Path]:
    """The pack's files that a script names in quotes, also in parts, as in `HERE / "data" / "words.txt"`."""
    names = sorted(set(_QUOTED_PATH.findall(text)))
    folders = list(dict.fromkeys([script.parent, pack_folder]))
    for folder in folders:
        for name in names:
            path = Path(os.path.normpath(folder / name))
            if not path.is_relative_to(pack_folder):
                continue
            if _FILE_PATTERN.fullmatch(name):
                with suppress(ValueError, OSError):
                    yield from filter(is_file, sorted(folder.glob(name)))
            elif is_file(path):
                yield path
            elif _is_folder(path) and not path.is_symlink() and path not in folders:
                folders.append(path)
            if name.startswith(("./", "../")):
                # JavaScript and Ruby name a module without its suffix.
                spellings = [Path(f"{path}{script.suffix}"), path / f"index{script.suffix}"]
                yield from filter(is_file, spellings)


def _as_text(content: bytes) -> str | None:
    """The text of a UTF-8 file, with line ends that give a checkout on Windows the same digest."""
    if b"\0" in content:
        return None
    try:
        return content.decode().replace("\r\n", "\n")
    except UnicodeDecodeError:
        return None
