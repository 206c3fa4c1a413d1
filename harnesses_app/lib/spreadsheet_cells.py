"""Keeping a CSV cell's text from being run as a formula, in a way that can be undone exactly."""

import re

# Some spreadsheets split a line at semicolons, tabs or line breaks, even within quotes.
_START = r"(^|[;\t\r\n])"
# Apostrophes that the text has of its own are passed over, so that one more is always added and removed.
_FORMULA = r"""(?=(?:[^\S\t\r\n]|["'])*+[-=+@\uff1d\uff0b\uff0d\uff20])"""
_LINE_BREAK = r"(?='*+[\t\r\n])"
_UNMARKED = re.compile(f"^{_LINE_BREAK}|{_START}{_FORMULA}")
_MARKED = re.compile(f"^'{_LINE_BREAK}|{_START}'{_FORMULA}")


def as_text_cell(text: str) -> str:
    """Put an apostrophe before whatever a spreadsheet could take for a formula."""
    return _UNMARKED.sub(r"\1'", text)


def from_text_cell(cell: str) -> str:
    return _MARKED.sub(r"\1", cell)
