"""The three-way merge of texts, line by line. The work is libgit2's, which is imported on first use."""

import re
from tempfile import TemporaryDirectory
from typing import NamedTuple

from harnesses_app.lib.line_diff import MAX_LINES, split_shared_ends

_GAP = "-"
_MARKED = re.compile(r"^<{7}.*\n((?:[\d-]+\n)*)={7}\n((?:[\d-]+\n)*)>{7}.*\n", re.MULTILINE)


class Overlap(NamedTuple):
    """Lines that both changed. `line` is where they start in the merged text, counting from 1."""

    line: int
    mine: str
    theirs: str


class MergedText(NamedTuple):
    text: str
    overlaps: list[Overlap]


class _Stretch(NamedTuple):
    mine: list[str]
    # None where the two agree.
    theirs: list[str] | None = None


def merge_lines(base: str, mine: str, theirs: str) -> MergedText:
    """Both sides' changes to `base`. Where they overlap, the text has `mine`."""
    # A browser cannot keep the two kinds of line break apart, so they are no difference.
    sides = [text.replace("\r\n", "\n").split("\n") for text in (base, mine, theirs)]
    head, changed, tail = split_shared_ends(sides)
    lines, overlaps = list(head), []
    for stretch in _merge(*changed):
        if stretch.theirs is not None:
            overlaps.append(Overlap(len(lines) + 1, "\n".join(stretch.mine), "\n".join(stretch.theirs)))
        lines += stretch.mine
    return MergedText("\n".join(lines + tail), overlaps)


def _merge(base: list[str], mine: list[str], theirs: list[str]) -> list[_Stretch]:
    if theirs in (base, mine):
        return [_Stretch(mine)]
    if mine == base:
        return [_Stretch(theirs)]
    if max(len(base), len(mine), len(theirs)) > MAX_LINES:
        return [_Stretch(mine, theirs)]
    stretches = _merge_with_git([base, mine, theirs], "\n")
    if _has_overlap(stretches):
        # To git, changes on neighbouring lines overlap. An unchanged line after each one parts them.
        parted = _merge_with_git([base, mine, theirs], f"\n{_GAP}\n")
        if not _has_overlap(parted):
            return parted
    return stretches


def _has_overlap(stretches: list[_Stretch]) -> bool:
    return any(stretch.theirs is not None for stretch in stretches)


def _merge_with_git(sides: list[list[str]], line_end: str) -> list[_Stretch]:
    """Git is given a number for each line, so that no text can look like its conflict markers."""
    import pygit2

    lines = list(dict.fromkeys(line for side in sides for line in side))
    numbers = {line: number for number, line in enumerate(lines)}

    def read(numbered: str) -> list[str]:
        return [lines[int(number)] for number in numbered.split() if number != _GAP]

    with TemporaryDirectory() as folder:
        repository = pygit2.init_repository(folder, bare=True)
        texts = ("".join(f"{numbers[line]}{line_end}" for line in side) for side in sides)
        base, mine, theirs = (
            pygit2.IndexEntry("text", repository.create_blob(text.encode()), pygit2.enums.FileMode.BLOB)
            for text in texts
        )
        first, *rest = _MARKED.split(repository.merge_file_from_index(base, mine, theirs).contents)
    stretches = [_Stretch(read(first))]
    for own, other, agreed in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        stretches += [_Stretch(read(own), read(other)), _Stretch(read(agreed))]
    return stretches
