"""Report files."""

import os
from datetime import UTC, datetime
from itertools import permutations
from pathlib import Path

from pydantic_core import to_json

from harnesses_app.core.data_folder import make_ignored_folder, write_whole
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json

REPORTS_FOLDER = Path("harness_runs")


def check_writable(*paths: Path | None) -> None:
    """Refuse report paths that cannot be written. Call this before the run, so that a wrong path costs nothing."""
    wanted = [path.absolute() for path in paths if path]
    for path, other in permutations(wanted, 2):
        if other.is_relative_to(path):
            raise UserError(f"Two reports cannot both use {path}. Give each a file of its own.")
    for path in wanted:
        nearest = next(place for place in (path, *path.parents) if os.path.lexists(place))
        # What is there must be the file itself, or else a folder to make it in.
        is_right_kind = not nearest.is_dir() if nearest == path else nearest.is_dir()
        if not is_right_kind or not os.access(nearest, os.W_OK):
            raise UserError(f"A report cannot be written to {path}. Check {nearest}.")


def write_json_report(report: Json, kind: str = "user_batch") -> Path:
    return write_new_json(report, f"{kind}_{stamp_now()}")


def stamp_now() -> str:
    return datetime.now(UTC).strftime("%Y%m%dT%H%M%SZ")


def write_new_json(report: Json, name: str, subfolder: str = "") -> Path:
    """A name that is taken gets a number, so that no report is overwritten."""
    make_ignored_folder(REPORTS_FOLDER)
    folder = REPORTS_FOLDER / subfolder
    folder.mkdir(exist_ok=True)
    content = to_json(report, indent=2) + b"\n"
    path, number = folder / f"{name}.json", 1
    while not _create(path, content):
        number += 1
        path = folder / f"{name}_{number}.json"
    return path.absolute()


def _create(path: Path, content: bytes) -> bool:
    try:
        write_whole(path, content, "xb")
    except FileExistsError:
        return False
    return True


def write_text_report(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, text.encode())
