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
from evals_app.packs.markdown_tables import is_rule
from harnesses_app.lib.text import is_deeper_than, map_strings, quoted, refuse_constant, well_formed

_DELIMITERS = ",;\t|"
_NAMED_DELIMITER = re.compile(r'"?sep=(.)"?[^\w\n]*\n', re.IGNORECASE)
_ROWS_SEARCHED_FOR_HEADER = 20
_NOT_AN_OBJECT = "this line is not a JSON object. Write one on each line, with no [ ] around them."


class BadTable(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


class JsonCell(str):
    """A list or mapping from JSON Lines. It is its JSON text, and keeps the parsed form as `value`."""

    value: Any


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


def delimited_rows(
    text: str, is_expected: Callable[[str], bool], warn: Warn, *, is_tsv: bool = False
) -> Iterator[Row]:
    """Read the rows of a CSV or TSV table, whichever delimiter it uses.

    The header is the first row with a name that `is_expected` accepts, since a sheet may have a title above
    it. With `is_tsv`, a header of one column is taken to be from a table with tabs.
    """
    csv.field_size_limit(max(csv.field_size_limit(), MAX_TEXT_BYTES))
    delimiters = sorted(_DELIMITERS, key=lambda delimiter: delimiter != "\t") if is_tsv else list(_DELIMITERS)
    if named := _NAMED_DELIMITER.match(text):
        delimiters, text = [named[1]], "\n" + text[named.end() :]
    found = (_find_header(text, delimiter, is_expected) for delimiter in delimiters)
    best = max(found, key=lambda candidate: (candidate.expected, len(candidate.cells)))
    delimiter, header_line, written = best.delimiter, best.line, best.cells
    if len(written) > MAX_COLUMNS:
        raise BadTable(header_line, f"the header is over the limit of {MAX_COLUMNS:,} columns. Remove some.")
    is_spaced = len(written) > 1 and all(name.startswith(" ") for name in written[1:])
    header: list[str] = []
    is_markdown = False
    for line, cells in _records(text, delimiter, skipinitialspace=is_spaced, strict=True):
        names = [cell.strip().lstrip("\ufeff") for cell in cells]
        if line > header_line and _may_join_rows(cells, len(header), delimiter, is_spaced=is_spaced):
            warn(line, _joined_rows_warning(line, cells))
        if line < header_line:
            warn(line, f"this line is left out, because the header is on line {header_line}.")
        elif line == header_line:
            header = _distinct(line, names)
        elif line == header_line + 1 and delimiter == "|" and is_rule(cells):
            is_markdown = True
        elif names == header:
            warn(line, "this line repeats the header, and is left out.")
        elif any(names[len(header) :]):
            advice = f"Put a cell that holds {quoted(delimiter)} in double quotes."
            raise BadTable(line, f"this row has {len(cells)} cells, and the header {len(header)}. {advice}")
        else:
            # The cells of a Markdown table are padded so that they line up.
            yield _row(line, header, names if is_markdown else cells, header_line, warn)


def _may_join_rows(cells: list[str], columns: int, delimiter: str, *, is_spaced: bool) -> bool:
    """Whether a quoted cell of several lines looks like rows that two stray quotes have run together."""
    for cell in cells:
        if "\n" not in cell:
            continue
        if delimiter == "\t":
            # Tabs that indent a line are ordinary text.
            looks_like_rows = columns == 1 or bool(re.search(r"[^\t\n]\t", cell))
        elif columns == 1:
            # With no delimiter to go by, a quote after a digit is probably a mark for inches.
            looks_like_rows = cell[-1].isdigit()
        else:
            # In prose, a space follows each comma.
            between_cells = re.escape(delimiter) + ("" if is_spaced else r"(?!\s)")
            line_breaks = len(re.findall(r"\n+", cell))
            looks_like_rows = len(re.findall(between_cells, cell)) >= (columns - 1) * line_breaks
        if looks_like_rows:
            return True
    return False


def _joined_rows_warning(line: int, cells: list[str]) -> str:
    last_line = line + sum(cell.count("\n") for cell in cells)
    return (
        f'lines {line} to {last_line} are read as one row, because a " opens a cell here and another closes it '
        'there. If they are separate rows, put each of those cells in quotes, and double the " inside it.'
    )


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
        if written.startswith("["):
            raise BadTable(line, _NOT_AN_OBJECT)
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
            raise BadTable(line, _NOT_AN_OBJECT)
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
    text = json.dumps(typed(value), ensure_ascii=False)
    if not isinstance(value, list | dict):
        return text
    cell = JsonCell(text)
    cell.value = value
    return cell
