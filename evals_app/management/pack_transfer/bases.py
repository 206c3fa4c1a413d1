"""Finding a file's base: the last content that the folder and the console had in common.

Each function returns the base's ETag, or None if there is no base. Where the evidence points two ways there is none,
which makes a difference between the two sides a conflict.
"""

from typing import NamedTuple

from evals_app.management.pack_transfer.history import Step


class FileVersions(NamedTuple):
    """What one file has held on each side. Contents are given by their ETags."""

    # In the console, oldest first.
    steps: list[Step]
    # In the folder now. None if it has no such file.
    current: str | None
    # In the folder's git history, newest first.
    committed: list[str]


def base_from_record(recorded: str | None, revision: int, versions: FileVersions) -> str | None:
    """The base that the dotfile records, unless git has since moved the folder and not the dotfile."""
    steps, current, committed = versions
    earlier = {step.etag for step in steps if step.number <= revision}
    # Another clone, or CI, has pushed this content, and it has reached this folder through git.
    for step in reversed(steps):
        if step.etag and step.etag not in earlier and step.etag in (current, *committed):
            return step.etag
    # A pulled edit was never committed, and a checkout has put the older file back. That is no change to push.
    is_pulled_edit = any(step.etag == recorded and not step.is_from_folder for step in steps)
    is_checked_out = current in committed[:1] and current in earlier
    if recorded and is_pulled_edit and recorded not in committed and is_checked_out:
        return current
    return recorded


def base_from_history(versions: FileVersions) -> str | None:
    """The base of a file in a folder that has no dotfile."""
    steps, current, committed = versions
    in_console = [step.etag for step in reversed(steps) if step.etag]
    in_folder = [etag for etag in (current, *committed) if etag]
    shared = set(in_console) & set(in_folder)
    if shared:
        newest = {next(etag for etag in side if etag in shared) for side in (in_console, in_folder)}
        # They disagree if one side went back to an older content, and nothing says which.
        return newest.pop() if len(newest) == 1 else None
    # If folders have only ever brought the content that the file began with, the folder's is an edit of that.
    brought = {step.etag for step in steps if step.is_from_folder}
    if current and steps and brought == {steps[0].etag}:
        return steps[0].etag
    return None


def base_after_merge(base: str | None, merged: str | None, versions: FileVersions) -> str | None:
    """`merged` is the file in the server's own folder, which the console has merged or decided against.

    No revision need ever have held it. If this folder has had it since `base`, it is the better base.
    """
    steps, current, committed = versions
    if merged is None:
        # The file began in the server's folder, and both folders have deleted it.
        is_deleted_in_both = current is None and bool(steps) and steps[0].source == "files"
        is_decided = bool(steps) and steps[-1].etag != base
        return None if is_deleted_in_both and is_decided else base
    in_folder = [current, *committed]
    if merged not in in_folder or any(step.etag == merged for step in steps):
        return base
    is_newer = base is None or merged == current or base in in_folder[in_folder.index(merged) :]
    return merged if is_newer else base
