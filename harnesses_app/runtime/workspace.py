"""A session's or trial's files, in memory. Tools, the shell and the REST routes all go through this."""

import base64
import hashlib
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from fnmatch import fnmatchcase

from harnesses_app.lib.errors import Conflict, Forbidden, NotFound, UserError
from harnesses_app.lib.names import is_printable
from harnesses_app.lib.patterns import compile_pattern
from harnesses_app.lib.text import Json, clip, quoted

MOUNT = "/workspace"
MAX_FILE_BYTES = 10 * 2**20
MAX_WORKSPACE_BYTES = 50 * 2**20
MAX_ENTRIES = 5000
MAX_PATH = 512
MAX_MATCHES = 10_000
GREP_TIMEOUT_S = 2.0


def _now() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True, slots=True)
class Entry:
    path: str
    is_directory: bool = False
    is_readonly: bool = False
    size: int = 0
    content: bytes = b""
    created_at: datetime = field(default_factory=_now)
    updated_at: datetime = field(default_factory=_now)

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def mounted(self) -> str:
        return (MOUNT + self.path).rstrip("/")

    @property
    def text(self) -> str | None:
        """None for a binary file."""
        try:
            return None if b"\0" in self.content else self.content.decode()
        except UnicodeDecodeError:
            return None

    @property
    def content_hash(self) -> str:
        return "sha256:" + hashlib.sha256(self.content).hexdigest()


def normal_path(written: str) -> str:
    """From the root, without the `/workspace` alias."""
    parts: list[str] = []
    for part in written.split("/"):
        if part == ".." and not parts:
            raise UserError(f"{quoted(written)} leads out of the workspace.", field="path")
        if part == "..":
            parts.pop()
        elif part not in ("", "."):
            parts.append(part)
    path = "/" + "/".join(parts[1:] if parts[:1] == ["workspace"] else parts)
    if len(path) > MAX_PATH or not is_printable(path) or path.split("/")[1] == "_":
        raise UserError(
            f"A path has at most {MAX_PATH} printable characters, and does not start with /_/.", field="path"
        )
    return path


def decode_content(content: str, encoding: str) -> bytes:
    try:
        return (
            base64.b64decode("".join(content.split()), validate=True)
            if encoding == "base64"
            else content.encode()
        )
    except ValueError:
        raise UserError("The content is not valid base64.", field="content") from None


class Workspace:
    def __init__(self, entries: dict[str, Entry] | None = None) -> None:
        self.entries = dict(entries or {})
        # Paths written or removed since the owner last cleared this.
        self.changed: set[str] = set()

    def find(self, path: str) -> Entry | None:
        path = normal_path(path)
        return Entry("/", is_directory=True) if path == "/" else self.entries.get(path)

    def get(self, path: str) -> Entry:
        if entry := self.find(path):
            return entry
        raise NotFound(f"{path} does not exist.", field="path")

    def file(self, path: str) -> Entry:
        if (entry := self.get(path)).is_directory:
            raise UserError(f"{path} is a directory.", field="path")
        return entry

    def children(self, directory: Entry, *, recursive: bool = False) -> list[Entry]:
        prefix = directory.path.rstrip("/") + "/"
        inside = (entry for path, entry in self.entries.items() if path.startswith(prefix))
        return sorted(
            (e for e in inside if recursive or "/" not in e.path[len(prefix) :]), key=lambda e: e.path
        )

    def write(self, path: str, content: bytes, *, is_readonly: bool = False) -> Entry:
        old = self.find(path)
        if old and old.is_directory:
            raise Conflict(f"{path} is a directory.", field="path")
        if old:
            _check_writable(old)
        if len(content) > MAX_FILE_BYTES:
            raise UserError(f"{path} would be over the limit of {MAX_FILE_BYTES // 2**20} MiB for a file.")
        if self.size + len(content) - (old.size if old else 0) > MAX_WORKSPACE_BYTES:
            raise UserError(f"The workspace would be over its limit of {MAX_WORKSPACE_BYTES // 2**20} MiB.")
        entry = Entry(normal_path(path), False, is_readonly, len(content), content)
        return self._add(replace(entry, created_at=old.created_at) if old else entry)

    def make_directory(self, path: str) -> Entry:
        old = self.find(path)
        if old and not old.is_directory:
            raise Conflict(f"{path} is a file.", field="path")
        return old or self._add(Entry(normal_path(path), is_directory=True))

    def set_readonly(self, path: str, *, is_readonly: bool) -> Entry:
        return self._add(replace(self.file(path), is_readonly=is_readonly))

    def check_free(self, path: str) -> None:
        if self.find(path):
            raise Conflict(f"{path} already exists.", field="path")

    def delete(self, path: str, *, recursive: bool = False) -> None:
        entry = self.get(path)
        if entry.path == "/":
            raise UserError("The workspace itself cannot be deleted.", field="path")
        inside = self.children(entry, recursive=True) if entry.is_directory else []
        if inside and not recursive:
            raise UserError(f"{path} is not empty. Set recursive to delete what it holds.", field="recursive")
        for doomed in (entry, *inside):
            _check_writable(doomed)
        for doomed in (entry, *inside):
            del self.entries[doomed.path]
            self.changed.add(doomed.path)

    def copy(self, source: str, target: str) -> Entry:
        content = self.file(source).content
        self.check_free(target)
        return self.write(target, content)

    def move(self, source: str, target: str) -> Entry:
        entry, path = self.get(source), normal_path(target)
        self.check_free(target)
        if path.startswith(entry.path.rstrip("/") + "/"):
            raise UserError(f"{source} cannot be moved into itself.", field="dst_path")
        moving = [entry, *self.children(entry, recursive=True)]
        self.delete(source, recursive=True)
        for old in moving:
            self._add(
                replace(old, path=normal_path(MOUNT + path + old.path[len(entry.path) :]), updated_at=_now())
            )
        return self.get(target)

    def grep(self, pattern: str, path_pattern: str | None = None) -> Iterator[Json]:
        try:
            compiled = compile_pattern(pattern)
        except ValueError as error:
            raise UserError(f"The pattern {error}.", field="pattern") from None
        deadline, found = time.monotonic() + GREP_TIMEOUT_S, 0
        for entry in sorted(self.entries.values(), key=lambda entry: entry.path):
            if (path_pattern and not _is_selected(entry, path_pattern)) or not (text := entry.text):
                continue
            for number, line in enumerate(text.removesuffix("\n").split("\n"), 1):
                try:
                    if (left := deadline - time.monotonic()) <= 0:
                        raise TimeoutError
                    is_match = compiled.search(line.removesuffix("\r"), timeout=left)
                except TimeoutError:
                    raise UserError(
                        "The search took too long. Use a simpler pattern.", field="pattern"
                    ) from None
                if is_match:
                    yield {
                        "path": entry.path,
                        "line_number": number,
                        "line": clip(line.removesuffix("\r"), 2000),
                    }
                    if (found := found + 1) == MAX_MATCHES:
                        return

    @property
    def size(self) -> int:
        return sum(entry.size for entry in self.entries.values())

    def _add(self, entry: Entry) -> Entry:
        parts = entry.path.split("/")
        parents = ["/".join(parts[:end]) for end in range(2, len(parts))]
        if blocker := next(
            (p for p in parents if p in self.entries and not self.entries[p].is_directory), None
        ):
            raise Conflict(f"{blocker} is a file, so nothing can be put inside it.", field="path")
        new = {path: Entry(path, is_directory=True) for path in parents if path not in self.entries}
        if len(self.entries) + len(new) + (entry.path not in self.entries) > MAX_ENTRIES:
            raise UserError(
                f"The workspace would be over its limit of {MAX_ENTRIES:,} files and directories."
            )
        self.entries |= new | {entry.path: entry}
        self.changed |= {*new, entry.path}
        return entry


def _check_writable(entry: Entry) -> None:
    if entry.is_readonly:
        raise Forbidden(f"{entry.path} is read-only.", field="path")


def _is_selected(entry: Entry, glob: str) -> bool:
    """A pattern with no wildcard is a part of the path."""
    if not any(sign in glob for sign in "*?["):
        return glob in entry.mounted
    names = (entry.name, entry.path, entry.path[1:], entry.mounted)
    return any(fnmatchcase(name, form) for name in names for form in (glob, glob.replace("**/", "")))
