"""The unified diff of two texts, in bounded time."""

import difflib
from itertools import takewhile

# difflib's time can grow with the cube of the length, so longer texts go to libgit2.
MAX_DIFFLIB_LINES = 500
# Counted from the first changed line to the last. Past this, that whole stretch is one change.
MAX_LINES = 50_000


def split_shared_ends(sides: list[list[str]]) -> tuple[list[str], list[list[str]], list[str]]:
    """The lines that all sides start with, each side's middle, and the lines that all end with."""
    head = _shared_start(sides)
    tail = _shared_start([side[len(head) :][::-1] for side in sides])[::-1]
    return head, [side[len(head) : len(side) - len(tail)] for side in sides], tail


def _shared_start(sides: list[list[str]]) -> list[str]:
    rows = zip(*sides, strict=False)
    return [row[0] for row in takewhile(lambda row: len(set(row)) == 1, rows)]


def unified_diff(old: list[str], new: list[str], old_name: str, new_name: str) -> str:
    if old == new:
        return ""
    if max(len(old), len(new)) <= MAX_DIFFLIB_LINES:
        return "\n".join(difflib.unified_diff(old, new, old_name, new_name, lineterm=""))
    head, (removed, added), _ = split_shared_ends([old, new])
    if max(len(removed), len(added)) <= MAX_LINES:
        hunks = _hunks_from_git(old, new)
    else:
        ranges = (f"{len(head) + bool(side)},{len(side)}" for side in (removed, added))
        lines = [*(f"-{line}" for line in removed), *(f"+{line}" for line in added)]
        hunks = "\n".join(["@@ -{} +{} @@".format(*ranges), *lines])
    return f"--- {old_name}\n+++ {new_name}\n{hunks}"


def _hunks_from_git(old: list[str], new: list[str]) -> str:
    import pygit2

    before, after = ("".join(f"{line}\n" for line in side).encode() for side in (old, new))
    patch = pygit2.Patch.create_from(before, after, flag=pygit2.enums.DiffOption.FORCE_TEXT)
    return "@@" + (patch.text or "").partition("\n@@")[2].removesuffix("\n")
