"""A table that was read for a page, and the reading of an upload."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

from django.utils.functional import cached_property

from evals_app.authoring.spreadsheets.headings import AnyHeadings
from evals_app.packs.limits import MAX_COLUMNS, MAX_TEXT_BYTES, MIB
from evals_app.packs.tables.reading import (
    OTHER_WORKBOOKS,
    Headings,
    counted_rows,
    is_workbook,
    suffix_of,
    table_rows,
)
from evals_app.packs.tables.rows import BadTable, Row
from evals_app.packs.tables.writing import cell_text
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import in_a_list, quoted, upper_first

_ROWS_NAMED = 8
_LONGEST_HEADING = 80
# The rows of a JSON table may each have other keys, and all are filled out to the same width.
MAX_UPLOAD_CELLS = 2_000_000


@dataclass
class Table:
    """It may be shared between requests, so do not change it."""

    file_name: str
    content: bytes
    rows: list[Row] = field(default_factory=list)
    # What the reader left out or doubted.
    notes: list[str] = field(default_factory=list)
    # Why it has no rows, if it could not be read.
    fault: str = ""
    # For an uploaded workbook: its visible sheets, and the one that was read.
    sheets: list[str] = field(default_factory=list)
    sheet: str = ""

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(heading for row in self.rows for heading in row.cells if heading.strip()))

    def texts(self, heading: str) -> list[str]:
        return [cell_text(row.cells.get(heading)) for row in self.rows]

    def matching(self, search: str) -> list[Row]:
        """The rows whose cells hold all the words."""
        words = search.casefold().split()
        if not words:
            return self.rows
        pairs = zip(self.rows, self._searched_texts, strict=True)
        return [row for row, text in pairs if all(word in text for word in words)]

    @cached_property
    def _searched_texts(self) -> list[str]:
        return ["\n".join(map(cell_text, row.cells.values())).casefold() for row in self.rows]

    def warn(self, line: int | None, message: str) -> None:
        if (note := at_row(line, message)) not in self.notes[-MAX_COLUMNS:]:
            self.notes.append(note)


def read_table(file_name: str, content: bytes, headings: Headings) -> Table:
    """Read a table just as the loader does."""
    table = Table(file_name, content)
    try:
        table.rows = table_rows(file_name, content, headings, table.warn)
    except BadTable as error:
        table.fault = at_row(error.line, str(error))
    return table


@lru_cache(maxsize=2)
def read_upload(file_name: str, content: bytes, sheet: str = "") -> Table:
    """Raises UserError, unless it is a workbook with another sheet to try. Then the table has a `fault`."""
    if suffix_of(file_name) in OTHER_WORKBOOKS:
        raise _refusal(file_name, "This kind of workbook cannot be read. Save it as .xlsx or as CSV UTF-8.")
    if len(content) > MAX_TEXT_BYTES:
        raise _refusal(file_name, f"It is over the limit of {MAX_TEXT_BYTES // MIB} MiB. Split it.")
    if is_workbook(file_name):
        table = _read_sheet(file_name, content, sheet)
    else:
        table = read_table(file_name, content, AnyHeadings())
    if table.fault and len(table.sheets) < 2:
        raise _refusal(file_name, table.fault)
    if table.rows and not table.columns:
        raise _refusal(file_name, "No column has a name. Start with a row of their names.")
    if len(table.columns) > MAX_COLUMNS or len(table.columns) * len(table.rows) > MAX_UPLOAD_CELLS:
        limits = f"{MAX_COLUMNS:,} columns or {MAX_UPLOAD_CELLS:,} cells"
        raise _refusal(file_name, f"It is over the limit of {limits}. Remove some columns.")
    for heading in table.columns:
        if len(heading) > _LONGEST_HEADING or (heading.endswith("?") and heading.count(" ") > 1):
            table.notes.append(
                f"{quoted(heading, 60)} was taken as the name of a column. If it is a case, put a row of names above it."
            )
            break
    return table


def _read_sheet(file_name: str, content: bytes, wanted: str) -> Table:
    from evals_app.packs.tables.workbooks.rows import best_sheets, filled_sheets, sheet_rows

    table, find_header = Table(file_name, content), AnyHeadings().find_header
    try:
        sheets = filled_sheets(content)
        if not sheets:
            raise BadTable(None, "the workbook has no cells, apart from sheets whose names start with _.")
        visible = {sheet.name: sheet for sheet in sheets if not sheet.is_hidden}
        sheet = visible.get(wanted) or best_sheets(sheets, find_header)[0]
        table.sheets, table.sheet = list(visible), sheet.name
        table.rows = counted_rows(sheet_rows(sheet, find_header, table.warn))
    except BadTable as error:
        table.fault = at_row(error.line, str(error))
    return table


def _refusal(file_name: str, reason: str) -> UserError:
    return UserError(f"{quoted(file_name)} cannot be used. {reason}", field="file")


def at_row(line: int | None, message: str) -> str:
    return f"Row {line:,}: {message}" if line else upper_first(message)


def row_numbers(lines: Iterable[int]) -> str:
    """Rows by their numbers, such as "rows 3, 7 and 12"."""
    numbers = [str(line) for line in lines]
    if len(numbers) == 1:
        return f"row {numbers[0]}"
    if len(numbers) > _ROWS_NAMED:
        numbers[_ROWS_NAMED - 1 :] = [f"{len(numbers) - _ROWS_NAMED + 1:,} more"]
    return f"rows {in_a_list(numbers)}"
