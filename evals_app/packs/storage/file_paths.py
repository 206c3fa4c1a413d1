"""Which paths a stored pack's files may have. They must be safe to write on the server, and in any checkout."""

import re
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

from evals_app.packs.files import YAML_SUFFIXES
from evals_app.packs.frozen_code.code_files import SCRIPT_SUFFIXES
from evals_app.packs.limits import MAX_FILE_NAME_BYTES, MAX_FOLDER_DEPTH, MAX_PATH_BYTES
from harnesses_app.lib.names import is_printable

CATALOG_FOLDERS = ("agent_providers", "mcp_providers")
_PROGRAM_SUFFIXES = (*map(str.lower, SCRIPT_SUFFIXES), ".pth", ".so", ".pyd", ".node")
_CLUTTER = re.compile(
    r"\..*|~\$.*|.*~|.*\.pyc|__pycache__|__MACOSX|node_modules|harness_runs|Thumbs\.db|desktop\.ini",
    re.IGNORECASE,
)


def is_clutter(name: str) -> bool:
    """Whether a file or folder with this name is hidden, or was left by a tool."""
    return bool(_CLUTTER.fullmatch(name))


def folder_name_for(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name)[:60].strip("._") or "pack"


def is_scenario_path(path: str) -> bool:
    folder, _, name = path.rpartition("/")
    return folder == "scenarios" and name.endswith(YAML_SUFFIXES) and not name.startswith(("_", "."))


def is_program_path(path: str) -> bool:
    return path.lower().endswith(_PROGRAM_SUFFIXES)


def path_fault(path: str) -> str | None:
    """Why a new file cannot have this path, if it cannot."""
    parts = path.split("/")
    if path.startswith("/") or ".." in parts or re.match("[A-Za-z]:", path):
        return "this path is outside the pack. Write it from the pack's folder, as in fixtures/policy.md."
    if (
        "\\" in path
        or not is_printable(path)
        or any(part in ("", ".") or part != part.strip() for part in parts)
    ):
        return "this cannot be a file's path. Write plain names with one / between them, as in fixtures/policy.md."
    if len(path.encode()) > MAX_PATH_BYTES or any(len(part.encode()) > MAX_FILE_NAME_BYTES for part in parts):
        limits = f"{MAX_PATH_BYTES:,} bytes, or {MAX_FILE_NAME_BYTES} for one name"
        return f"the path is over the limit of {limits}. Shorten it."
    if len(parts) > MAX_FOLDER_DEPTH:
        return f"the path is deeper than the limit of {MAX_FOLDER_DEPTH} folders. Shorten it."
    if any(map(is_clutter, parts)):
        return "hidden files, and those that tools leave behind, are not kept. Choose another name."
    if any(part.lower() in CATALOG_FOLDERS for part in parts[:-1]):
        return "a catalog can name commands and addresses, so only the server's operator can add one."
    return None


def clashes(new_paths: Collection[str], all_paths: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each new path that cannot be in one folder with another path, and that other path.

    Case is ignored, as it is on macOS and Windows.
    """
    if not new_paths:
        return
    files: dict[str, list[str]] = {}
    folders: dict[str, str] = {}
    for path in all_paths:
        files.setdefault(path.casefold(), []).append(path)
        folder = path.casefold()
        while (folder := folder.rpartition("/")[0]) and folder not in folders:
            folders[folder] = path
    for path in new_paths:
        folded = path.casefold()
        others = [other for other in files[folded] if other != path]
        others += [other for parent in PurePosixPath(folded).parents for other in files.get(str(parent), ())]
        if folded in folders:
            others.append(folders[folded])
        if others:
            yield path, others[0]
