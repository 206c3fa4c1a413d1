"""Tables for the terminal."""

from collections.abc import Sequence


def one_line(text: str) -> str:
    return " ".join(text.split())


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
