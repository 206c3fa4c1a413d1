import asyncio
import base64
import difflib
from itertools import pairwise
from typing import Any, Literal

from pydantic import Field, model_validator

from harnesses_app.lib.text import Json, clip_bytes, quoted
from harnesses_app.runtime.capabilities.base import Capability
from harnesses_app.runtime.context import Context
from harnesses_app.runtime.images import MAX_IMAGE_BYTES, image_type
from harnesses_app.runtime.messages import Image
from harnesses_app.runtime.result_limits import first_that_fit, start_that_fits
from harnesses_app.runtime.tools import Arguments, Tool, ToolError, ToolOutput, tool
from harnesses_app.runtime.workspace import MOUNT, Entry, decode_content, normal_path

MAX_DIFF_BYTES = 8 * 1024


class ReadFile(Arguments):
    """Read a file. Each line comes as `number|text`."""

    path: str
    offset: int = Field(0, ge=0, description="Lines to skip")
    limit: int = Field(2000, ge=1)


def read_file(given: ReadFile, context: Context) -> Json | ToolOutput:
    entry = context.workspace.file(given.path)
    facts = {"path": entry.mounted, "size_bytes": entry.size, "content_hash": entry.content_hash}
    if (text := entry.text) is None:
        return _binary(entry, facts)
    lines = text.removeprefix("\ufeff").replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []
    start, limit = given.offset, given.limit
    if not given.model_fields_set & {"offset", "limit"}:
        if entry.name.endswith(".log"):
            start = max(len(lines) - 500, 0)
        limit = 100 if entry.name.endswith(".csv") else limit
    wanted = [f"{number}|{line}" for number, line in enumerate(lines[start : start + limit], start + 1)]
    shown = first_that_fit(wanted)
    if wanted and not shown:
        shown = [start_that_fits(wanted[0])]
        facts["note"] = f"Line {start + 1} is too long to show whole. A shell can cut out the rest."
    return facts | {
        "total_lines": len(lines),
        "lines_shown": {"start": start + 1 if shown else 0, "end": start + len(shown) if shown else 0},
        "truncated": shown != wanted or start + len(shown) < len(lines) or start > given.offset,
        "content": "\n".join(shown),
    }


def _binary(entry: Entry, facts: Json) -> Json | ToolOutput:
    kind = image_type(entry.content)
    if kind is None or entry.size > MAX_IMAGE_BYTES:
        return facts | {"binary": True}
    return ToolOutput(
        facts | {"media_type": kind}, (Image.inline(kind, base64.b64encode(entry.content).decode()),)
    )


class WriteFile(Arguments):
    """Create or overwrite a file, and its parent directories."""

    path: str
    content: str
    encoding: Literal["text", "base64"] = "text"


def write_file(given: WriteFile, context: Context) -> Json:
    is_new = context.workspace.find(given.path) is None
    entry = context.workspace.write(given.path, decode_content(given.content, given.encoding))
    return {
        "path": entry.mounted,
        "size_bytes": entry.size,
        "created": is_new,
        "content_hash": entry.content_hash,
    }


class Edit(Arguments):
    old_text: str = Field(min_length=1)
    new_text: str


class EditFile(Arguments):
    """Replace text in a file, all or nothing. Each old_text must occur exactly once."""

    path: str
    expected_hash: str = Field(description="The content_hash that you last saw")
    edits: list[Edit] = Field(min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _accept_one_pair(cls, written: Any) -> Any:
        pair = {key: written[key] for key in Edit.model_fields if key in written}
        if not pair or "edits" in written:
            return written
        return {key: value for key, value in written.items() if key not in pair} | {"edits": [pair]}


def edit_file(given: EditFile, context: Context) -> Json:
    entry = context.workspace.file(given.path)
    if (before := entry.text) is None:
        raise ToolError(f"{entry.mounted} is not text.")
    if given.expected_hash.removeprefix("sha256:") != entry.content_hash.removeprefix("sha256:"):
        raise ToolError("The file has changed since that hash. Read it again.")
    places = sorted(_locate(before, edit) for edit in given.edits)
    if any(earlier[1] > later[0] for earlier, later in pairwise(places)):
        raise ToolError("Two edits overlap. Join them into one.")
    after = before
    for start, end, new in reversed(places):
        after = after[:start] + new + after[end:]
    written = context.workspace.write(given.path, after.encode())
    first = before.count("\n", 0, places[0][0])
    # Only the lines from the first change on are compared, and not too many: difflib is quadratic.
    old, new_lines = (text.splitlines()[: first + 2000] for text in (before, after))
    diff = "\n".join(difflib.unified_diff(old, new_lines, entry.mounted, entry.mounted, lineterm=""))
    return {
        "path": entry.mounted,
        "content_hash": written.content_hash,
        "previous_content_hash": entry.content_hash,
        "applied_edits": len(places),
        "first_changed_line": first + 1,
        "diff": clip_bytes(diff, MAX_DIFF_BYTES),
        "diff_truncated": len(diff.encode()) > MAX_DIFF_BYTES
        or before.count("\n", 0, places[-1][1]) >= len(old) > 0,
    }


def _locate(text: str, edit: Edit) -> tuple[int, int, str]:
    old, new = edit.old_text, edit.new_text
    if "\r\n" in text:
        old, new = (part.replace("\r\n", "\n").replace("\n", "\r\n") for part in (old, new))
    start = text.find(old)
    if start < 0 or text.find(old, start + 1) >= 0:
        raise ToolError(
            f"{quoted(edit.old_text)} {'is not in the file' if start < 0 else 'occurs more than once'}."
        )
    return start, start + len(old), new


class Paged(Arguments):
    offset: int = Field(0, ge=0)
    limit: int = Field(200, ge=1, le=1000)


class ListDirectory(Paged):
    """List a directory."""

    path: str = MOUNT


def list_directory(given: ListDirectory, context: Context) -> Json:
    directory = context.workspace.get(given.path)
    if not directory.is_directory:
        raise ToolError(f"{directory.mounted} is a file.")
    inside = context.workspace.children(directory)
    page = first_that_fit(_facts(entry) for entry in inside[given.offset : given.offset + given.limit])
    return {"path": directory.mounted, "entries": page, "count": len(page), "total_count": len(inside)}


def _facts(entry: Entry) -> Json:
    flags = {"is_directory": entry.is_directory, "is_readonly": entry.is_readonly}
    return {"name": entry.name, "path": entry.mounted, "size_bytes": entry.size, **flags}


class GrepFiles(Paged):
    """Find the lines that match a regular expression."""

    pattern: str
    path_pattern: str | None = Field(None, description="A glob, such as *.py")


async def grep_files(given: GrepFiles, context: Context) -> Json:
    matches = await asyncio.to_thread(list, context.workspace.grep(given.pattern, given.path_pattern))
    wanted = matches[given.offset : given.offset + given.limit]
    page = first_that_fit(match | {"path": MOUNT + match["path"]} for match in wanted)
    return {
        "pattern": given.pattern,
        "matches": page,
        "match_count": len(page),
        "total_matches": len(matches),
    }


class DeleteFile(Arguments):
    """Delete a file or directory."""

    path: str
    recursive: bool = False


def delete_file(given: DeleteFile, context: Context) -> Json:
    context.workspace.delete(given.path, recursive=given.recursive)
    return {"path": MOUNT + normal_path(given.path), "deleted": True}


class StatFile(Arguments):
    """Whether a path exists, and its size and times."""

    path: str


def stat_file(given: StatFile, context: Context) -> Json:
    entry = context.workspace.find(given.path)
    if entry is None:
        return {"path": MOUNT + normal_path(given.path), "exists": False}
    times = {"created_at": entry.created_at.isoformat(), "updated_at": entry.updated_at.isoformat()}
    return {"exists": True} | _facts(entry) | times


class FileSystem(Capability):
    """Read, write, search and delete files in the session's workspace."""

    name = "File System"
    category = "File Operations"
    features = ("file_system",)
    guidance = (
        f"Your files are in {MOUNT}, and last for the whole session. Read a file before you edit it: "
        "edit_file needs its content_hash. Page through long files with offset and limit."
    )

    def tools(self) -> list[Tool]:
        return [
            tool("read_file", ReadFile, read_file),
            tool("write_file", WriteFile, write_file),
            tool("edit_file", EditFile, edit_file),
            tool("list_directory", ListDirectory, list_directory),
            tool("grep_files", GrepFiles, grep_files),
            tool("delete_file", DeleteFile, delete_file),
            tool("stat_file", StatFile, stat_file),
        ]
