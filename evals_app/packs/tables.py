"""Rows of named text cells, from CSV, TSV or JSON Lines as spreadsheets and scripts save them."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from evals_app.grading.scalars import Plain, typed
from evals_app.packs.limits import MAX_COLUMNS, MAX_TEXT_BYTES, MAX_YAML_DEPTH
from harnesses_app.lib.text import is_deeper_than, map_strings, quoted, refuse_constant, well_formed

_DELIMITERS = ",;\t|"
_NAMED_DELIMITER = re.compile(r'"?sep=(.)"?[^\w\n]*\n', re.IGNORECASE)
_ROWS_SEARCHED_FOR_HEADER = 20


class BadTable(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    cells: dict[str, Any]


@dataclass(frozen=True, slots=True)
class _Header:
    delimiter: str
    line: int
    cells: list[str]
    # How many of the cells are names that the caller expects.
    expected: int


Warn = Callable[[int, str], None]


def delimited_rows(text: str, is_expected: Callable[[str], bool], warn: Warn) -> Iterator[Row]:
    """Read the rows of a CSV or TSV table, whichever delimiter it uses.

    The header is the first row with a name that `is_expected` accepts, since a sheet may have a title above
    it.
    """
    csv.field_size_limit(max(csv.field_size_limit(), MAX_TEXT_BYTES))
    delimiters = _DELIMITERS
    if named := _NAMED_DELIMITER.match(text):
        delimiters, text = named[1], "\n" + text[named.end() :]
    found = (_find_header(text, delimiter, is_expected) for delimiter in delimiters)
    best = max(found, key=lambda candidate: (candidate.expected, len(candidate.cells)))
    delimiter, header_line, written = best.delimiter, best.line, best.cells
    if len(written) > MAX_COLUMNS:
        raise BadTable(header_line, f"the header is over the limit of {MAX_COLUMNS:,} columns. Remove some.")
    is_spaced = len(written) > 1 and all(name.startswith(" ") for name in written[1:])
    header: list[str] = []
    for line, cells in _records(text, delimiter, skipinitialspace=is_spaced, strict=True):
        names = [cell.strip().lstrip("\ufeff") for cell in cells]
        if line < header_line:
            warn(line, f"this line is left out, because the header is on line {header_line}.")
        elif line == header_line:
            header = _distinct(line, names)
        elif names == header:
            warn(line, "this line repeats the header, and is left out.")
        elif any(names[len(header) :]):
            advice = f"Put a cell that holds {quoted(delimiter)} in double quotes."
            raise BadTable(line, f"this row has {len(cells)} cells, and the header {len(header)}. {advice}")
        else:
            yield _row(line, header, cells, header_line, warn)


def _row(line: int, header: list[str], cells: list[str], header_line: int, warn: Warn) -> Row:
    if any(header[len(cells) :]):
        warn(line, f"this row has {len(cells)} of the header's {len(header)} cells. The rest count as blank.")
    pairs = list(zip(header, [*cells, *[""] * len(header)], strict=False))
    for number, (name, cell) in enumerate(pairs, 1):
        if not name and cell.strip():
            warn(header_line, f"column {number} has no name, so it is left out.")
    return Row(line, {name: cell for name, cell in pairs if name})


def _records(text: str, delimiter: str, **dialect: bool) -> Iterator[tuple[int, list[str]]]:
    """Yield each record that is not blank, with the number of the line that it starts on."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, **dialect)  # type: ignore[arg-type]
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = reader.line_num + 1
    except (csv.Error, ValueError):
        advice = 'A cell that starts with " must end with one, and have each " inside it doubled.'
        raise BadTable(line, f"this row's quotes do not pair up. {advice}") from None


def _find_header(text: str, delimiter: str, is_expected: Callable[[str], bool]) -> _Header:
    """Find the row that would be the header if the table used this delimiter."""
    rows = list(islice(_records(text, delimiter), _ROWS_SEARCHED_FOR_HEADER))
    for line, cells in rows:
        expected = sum(is_expected(cell.strip(' "')) for cell in cells[:MAX_COLUMNS])
        if expected:
            return _Header(delimiter, line, cells, expected)
    line, cells = rows[0] if rows else (1, [])
    return _Header(delimiter, line, cells, expected=0)


def _distinct(line: int, names: list[str]) -> list[str]:
    for name in names:
        if name and names.count(name) > 1:
            raise BadTable(line, f"two columns are named {quoted(name)}. Rename one.")
    return names


def json_rows(text: str) -> Iterator[Row]:
    # Not splitlines, which also breaks at characters that a JSON string may hold.
    for line, written in enumerate(text.split("\n"), 1):
        written = written.strip().lstrip("\ufeff")
        if not written:
            continue
        try:
            value = json.loads(
                written,
                parse_int=Plain,
                parse_float=Plain,
                parse_constant=refuse_constant,
                object_pairs_hook=_without_repeats,
            )
            if is_deeper_than(value, MAX_YAML_DEPTH + 1):
                raise RecursionError
            value = map_strings(value, well_formed)
        except RecursionError:
            raise _not_json(line, "it is nested too deeply") from None
        except ValueError as error:
            raise _not_json(line, getattr(error, "msg", str(error))) from None
        if not isinstance(value, dict):
            raise BadTable(
                line, "this line is not a JSON object. Write one on each line, with no [ ] around them."
            )
        yield Row(line, {key: item if key == "assertions" else _as_cell(item) for key, item in value.items()})


def _not_json(line: int, reason: str) -> BadTable:
    return BadTable(line, f"this line is not JSON: {reason}. Write one whole object on each line.")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise ValueError("a key is repeated")
    return found


def _as_cell(value: Any) -> str:
    if value is None or isinstance(value, str):
        return str(value or "")
    return json.dumps(typed(value), ensure_ascii=False)
