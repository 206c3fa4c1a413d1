"""Removing the Markdown around a table that was copied from a chat or a document."""

import re
from collections.abc import Callable
from itertools import islice

from harnesses_app.lib.text import lines_of

_OPENING_FENCE = re.compile(r"\s*(`{3,}|~{3,})[\w -]*")
# A fence further down than this belongs to a cell.
_LINES_SEARCHED = 20
_RULE_CELL = re.compile(r"\s*:?-+:?\s*")


def without_fence(text: str, is_table_line: Callable[[str], bool], warn: Callable[[int, str], None]) -> str:
    """Blank a code fence around a table, and what stands outside it. The other lines keep their numbers.

    A fence counts only if no line above it is one that `is_table_line` accepts.
    """
    first_lines = [line.removesuffix("\n") for line in islice(lines_of(text), _LINES_SEARCHED)]
    for start, line in enumerate(first_lines):
        if opening := _OPENING_FENCE.fullmatch(line):
            return _inside_fence(text.split("\n"), start, opening[1], warn)
        if is_table_line(line):
            break
    return text


def _inside_fence(lines: list[str], start: int, fence: str, warn: Callable[[int, str], None]) -> str:
    # The last fence closes the table, since a cell may hold a code block of its own.
    closing = [index for index in range(start + 1, len(lines)) if lines[index].strip() == fence]
    end = closing[-1] if closing else len(lines)
    for outside in (range(start), range(end + 1, len(lines))):
        first = next((index for index in outside if lines[index].strip()), None)
        if first is not None:
            warn(
                first + 1,
                "the text that starts here is left out, because it is outside the table's code fence.",
            )
    return "\n" * (start + 1) + "\n".join(lines[start + 1 : end])


def is_rule(cells: list[str]) -> bool:
    """Whether a row is the line of dashes that a Markdown table has below its header."""
    written = [cell for cell in cells if cell.strip()]
    return all(_RULE_CELL.fullmatch(cell) for cell in written) and any("--" in cell for cell in written)
