"""Printing text that may have come from a model or a file."""

import re
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from typing import Any, TextIO

from pydantic_core import to_json

from harnesses_app.lib.environment import variable

# Escape sequences, and the marks that reorder text on screen.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# CI runners take these at the start of a line, or anywhere in it, as commands.
_CI_COMMAND = re.compile(r"^(\s*:)(?=:)|(#)(?=#(?:vso)?\[|#teamcity\[)", re.MULTILINE)
COLOURS = {"green": "32", "red": "31", "yellow": "33", "purple": "35", "dim": "2", "bold": "1"}


def escape_controls(text: str) -> str:
    text = _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
    return _CI_COMMAND.sub(r"\1\2 ", text) if "::" in text or "##" in text else text


def paint(text: str, colour: str, stream: TextIO) -> str:
    if not stream.isatty() or variable("NO_COLOR") or variable("TERM") == "dumb":
        return text
    return f"\x1b[{COLOURS[colour]}m{text}\x1b[0m"


def say(text: str = "") -> None:
    print(escape_controls(text), flush=True)


def note(text: str) -> None:
    """For the person, not for a program that reads stdout."""
    print(escape_controls(text), file=sys.stderr, flush=True)


def say_json(value: Any) -> None:
    print(to_json(value, indent=2, ensure_ascii=True).decode(), flush=True)


def stdout_reserved(is_reserved: bool) -> AbstractContextManager[object]:
    """An agent that is the user's own code may print, which would spoil what a program is about to read."""
    return redirect_stdout(sys.stderr) if is_reserved else nullcontext()


def say_table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    cells = [[escape_controls(" ".join(str(cell).split())) for cell in row] for row in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for index, row in enumerate(cells):
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        print(line if index else paint(line, "bold", sys.stdout))
