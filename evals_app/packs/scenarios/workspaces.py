"""The files that a scenario puts in the agent's workspace."""

import base64
import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from evals_app.packs.files import NOT_UTF8, read_bytes
from evals_app.packs.limits import MAX_TEXT_BYTES
from evals_app.packs.pack import WorkspaceFile, digest_of
from evals_app.packs.problems import Problems
from evals_app.packs.scenarios.attachments import Attachments
from evals_app.packs.yaml_text.reader import Document, Location
from harnesses_app.lib.decoding import decode_text
from harnesses_app.lib.errors import UserError
from harnesses_app.runtime.workspace import Workspace

# Left by tools and file managers. With them, one pack would differ from one machine to the next.
_CLUTTER = re.compile(r"\.git|__pycache__|__MACOSX|\.DS_Store|Thumbs\.db|desktop\.ini|\._.*")
_CONTROL = re.compile("[\x01-\x08\x0e-\x1a\ufffd]")


def read_workspace(
    document: Document, written: Any, attachments: Attachments, texts: dict[str, str]
) -> list[WorkspaceFile]:
    """Read the files that a scenario's `workspace` names, and add their contents to `texts`.

    If two files have the same path in the workspace, the later one is kept.
    """
    if not isinstance(written, dict):
        return []
    files: dict[str, WorkspaceFile] = {}
    # Writing the files as a trial would shows now whether they break a workspace's limits.
    workspace = Workspace()
    for target, source in written.items():
        if not (isinstance(source, str) and source.strip()):
            continue
        where = ("workspace", target)
        top = attachments.locate(document, where, source.strip())
        if top is None:
            continue
        for inner, path in _files_at(top, document, where, attachments):
            if not attachments.count(document, where, path):
                return []
            raw = read_bytes(path, MAX_TEXT_BYTES, document.problems)
            if raw is None:
                continue
            text = _as_text(raw, path, document.problems)
            name = path.name if not inner and target.endswith(("/", "\\")) else inner
            destination = f"{target}/{name}".replace("\\", "/")
            try:
                entry = workspace.write(destination, raw if text is None else text.encode())
            except UserError as error:
                document.error(where, f"this cannot go in the workspace: {error}")
                break
            content = base64.b64encode(raw).decode() if text is None else text
            key = digest_of(content)
            texts[key] = content
            files[entry.path] = WorkspaceFile(path=entry.mounted, key=key, is_binary=text is None)
    return list(files.values())


def _files_at(
    top: Path, document: Document, where: Location, attachments: Attachments
) -> Iterator[tuple[str, Path]]:
    """Yield each file in or at `top`, after its path relative to `top`.

    That path is blank if `top` is a file.
    """
    if not top.is_dir():
        yield "", top
        return
    is_empty = True
    for folder, folders, names in os.walk(top, onerror=lambda error: document.error(where, f"{error}.")):
        folders[:] = sorted(name for name in folders if not _CLUTTER.fullmatch(name))
        for name in folders:
            if Path(folder, name).is_symlink():
                message = f'"{name}" is a link to a folder. List that folder under "workspace" itself.'
                document.error(where, message)
        for name in sorted(names):
            if _CLUTTER.fullmatch(name):
                continue
            is_empty = False
            path = Path(folder, name)
            real = Path(os.path.realpath(path))
            inner = unicodedata.normalize("NFC", path.relative_to(top).as_posix())
            if not attachments.may_read(document, where, real, inner):
                continue
            if real.exists():
                yield inner, real
            else:
                document.error(where, f'"{inner}" is a link to a file that is gone. Replace it.')
    if is_empty:
        document.warning(where, "the folder is empty, so nothing is put in the workspace.")


def _as_text(raw: bytes, path: Path, problems: Problems) -> str | None:
    """Decode a file, or return None if it is binary.

    Line ends are normalised, so that a checkout on Windows gives the agent the same file.
    """
    with suppress(ValueError):
        decoded = decode_text(raw)
        if not decoded.is_guess:
            return decoded.text
        if not (_CONTROL.search(decoded.text) or raw.startswith(b"%PDF")):
            problems.warning(path, None, NOT_UTF8)
            return decoded.text
    return None
