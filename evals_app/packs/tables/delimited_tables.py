"""The rows of a CSV or TSV table, as spreadsheets and scripts save it."""

import csv
import re
from collections.abc import Iterator

from evals_app.packs.limits import MAX_COLUMNS, MAX_TEXT_BYTES
from evals_app.packs.tables.markdown_tables import is_rule
from evals_app.packs.tables.rows import (
    BadTable,
    FindHeader,
    Record,
    Row,
    Warn,
    is_blank,
    named_rows,
    names_in,
)
from harnesses_app.lib.text import lines_of, quoted

_DELIMITERS = ",;\t|"
_NAMED_DELIMITER = re.compile(r'"?sep=(.)"?[^\w\n]*\n', re.IGNORECASE)


def delimited_rows(text: str, find_header: FindHeader, warn: Warn, *, is_tsv: bool = False) -> Iterator[Row]:
    """Read the rows of a CSV or TSV table, whichever delimiter it uses.

    With `is_tsv`, a header of one column is taken to be from a table with tabs.
    """
    csv.field_size_limit(max(csv.field_size_limit(), MAX_TEXT_BYTES))
    delimiters = sorted(_DELIMITERS, key=lambda delimiter: delimiter != "\t") if is_tsv else list(_DELIMITERS)
    if named := _NAMED_DELIMITER.match(text):
        delimiters, text = [named[1]], "\n" + text[named.end() :]
    headers = {each: find_header(_records(text, each)) for each in delimiters}
    delimiter = max(headers, key=lambda each: (headers[each].expected, len(headers[each].cells)))
    header = headers[delimiter]
    if len(header.cells) > MAX_COLUMNS:
        raise BadTable(header.line, f"the header is over the limit of {MAX_COLUMNS:,} columns. Remove some.")
    is_spaced = len(header.cells) > 1 and all(name.startswith(" ") for name in header.cells[1:])
    records = _checked_records(text, delimiter, header.line, warn, is_spaced=is_spaced)
    yield from named_rows(records, header.line, warn, unit="line")


def _checked_records(
    text: str, delimiter: str, header_line: int, warn: Warn, *, is_spaced: bool
) -> Iterator[Record]:
    """Yield the table's records, and report those that a stray quote or delimiter has damaged."""
    columns = 0
    is_markdown = False
    for line, cells in _records(text, delimiter, skipinitialspace=is_spaced, strict=True):
        if line <= header_line:
            columns = len(cells)
            yield line, cells
            continue
        if _may_join_rows(cells, columns, delimiter, is_spaced=is_spaced):
            warn(line, _joined_rows_warning(line, cells))
        if line == header_line + 1 and delimiter == "|" and is_rule(cells):
            is_markdown = True
        elif any(names_in(cells[columns:])):
            advice = f"Put a cell that holds {quoted(delimiter)} in double quotes."
            raise BadTable(line, f"this row has {len(cells)} cells, and the header {columns}. {advice}")
        else:
            # The cells of a Markdown table are padded so that they line up.
            yield line, names_in(cells) if is_markdown else cells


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


def _records(text: str, delimiter: str, **dialect: bool) -> Iterator[Record]:
    """Yield each record that is not blank, with the number of the line that it starts on."""
    reader = csv.reader(lines_of(text), delimiter=delimiter, **dialect)  # type: ignore[arg-type]
    line = 1
    try:
        for cells in reader:
            if not is_blank(cells):
                yield line, cells
            line = reader.line_num + 1
    except (csv.Error, ValueError):
        advice = 'A cell that starts with " must end with one, and have each " inside it doubled.'
        raise BadTable(line, f"this row's quotes do not pair up. {advice}") from None
