"""What every kind of table has in common: a header, and below it rows of named cells."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from evals_app.packs.limits import MAX_COLUMNS, MAX_TABLE_CELLS, MAX_VARIANTS
from harnesses_app.lib.text import quoted

_ROWS_SEARCHED_FOR_HEADER = 20

# The number of a line or of a sheet's row, and the cells on it.
Record = tuple[int, list[str]]
Warn = Callable[[int | None, str], None]


class BadTable(Exception):
    """A table that cannot be used. `line` is None if the problem is with the whole file."""

    def __init__(self, line: int | None, message: str) -> None:
        super().__init__(message)
        self.line = line


class JsonCell(str):
    """A list or mapping from a JSON table. It is its JSON text, and keeps the parsed form as `value`."""

    value: Any


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    cells: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Header:
    line: int
    cells: list[str]
    # How well it fits what the caller expects. Of several delimiters or sheets, the best fit is taken.
    expected: int


FindHeader = Callable[[Iterable[Record]], Header]


def is_blank(cells: Iterable[str]) -> bool:
    return not any(cell.strip() for cell in cells)


def names_in(cells: list[str]) -> list[str]:
    return [cell.strip().lstrip("\ufeff") for cell in cells]


def find_header(records: Iterable[Record], is_expected: Callable[[str], bool]) -> Header:
    """Find the first record with a name that `is_expected` accepts, since a title may stand above it.

    If no record near the top has such a name, the first one is the header.
    """
    first_records = list(islice(records, _ROWS_SEARCHED_FOR_HEADER))
    for line, cells in first_records:
        expected = sum(is_expected(cell.strip(' "')) for cell in cells[:MAX_COLUMNS])
        if expected:
            return Header(line, cells, expected)
    line, cells = first_records[0] if first_records else (1, [])
    return Header(line, cells, expected=0)


def guess_header(records: Iterable[Record], is_usual: Callable[[str], bool]) -> Header:
    """Find the header of a table whose columns may have any names. Only a narrower title may stand above it."""
    first_records = list(islice(records, _ROWS_SEARCHED_FOR_HEADER))
    if not first_records:
        return Header(1, [], expected=0)
    widths = [sum(bool(cell.strip()) for cell in cells) for _, cells in first_records]
    usual_names = [
        sum(is_usual(cell.strip(' "')) for cell in cells[:MAX_COLUMNS]) for _, cells in first_records
    ]
    # The first row that is more than half as wide as most are.
    common_width = sorted(widths)[len(widths) // 2]
    index = next(index for index, width in enumerate(widths) if 2 * width > common_width)
    named = next((index for index, count in enumerate(usual_names) if count), None)
    if named is not None and (named < index or max(widths[:named], default=0) < widths[named]):
        index = named
    line, cells = first_records[index]
    # With the right delimiter, the rows have as many cells as the header.
    alike = sum(len(others) == len(cells) > 1 for _, others in first_records)
    return Header(line, cells, usual_names[index] * _ROWS_SEARCHED_FOR_HEADER + alike)


def named_rows(records: Iterable[Record], header_line: int, warn: Warn, *, unit: str) -> Iterator[Row]:
    """Name the cells of the records below the header. Messages call a record a `unit`: a line or a row."""
    header: list[str] = []
    # The numbers of the columns without a name that have not been warned of yet.
    unnamed: list[int] = []
    repeats = 0
    for line, cells in records:
        if line < header_line:
            warn(line, f"this {unit} is left out, because the header is on {unit} {header_line}.")
        elif line == header_line:
            header = _distinct(line, names_in(cells))
            unnamed = [number for number, name in enumerate(header, 1) if not name]
        elif names_in(cells) == header:
            repeats += 1
            check_size(line, rows=repeats)
            warn(line, f"this {unit} repeats the header, and is left out.")
        else:
            row = _row(line, header, cells, warn)
            for number in [each for each in unnamed if each <= len(cells) and cells[each - 1].strip()]:
                warn(header_line, f"column {number} has no name, so it is left out.")
                unnamed.remove(number)
            yield row


def check_size(line: int | None, *, rows: int, cells: int = 0) -> None:
    """Raises BadTable."""
    if rows > MAX_VARIANTS:
        raise BadTable(line, f"the table is over the limit of {MAX_VARIANTS:,} rows. Split it.")
    if cells > MAX_TABLE_CELLS:
        limit = f"{MAX_TABLE_CELLS:,} cells, counting blank ones"
        raise BadTable(line, f"the table is over the limit of {limit}. Remove some columns.")


def _row(line: int, header: list[str], cells: list[str], warn: Warn) -> Row:
    if any(header[len(cells) :]):
        warn(line, f"this row has {len(cells)} of the header's {len(header)} cells. The rest count as blank.")
    pairs = zip(header, [*cells, *[""] * len(header)], strict=False)
    return Row(line, {name: cell for name, cell in pairs if name})


def _distinct(line: int, names: list[str]) -> list[str]:
    for name in names:
        if name and names.count(name) > 1:
            raise BadTable(line, f"two columns are named {quoted(name)}. Rename one.")
    return names
