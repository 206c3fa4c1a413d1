"""Writing a table in any of the formats that `table_files` reads."""

import csv
import io
import json
import re
from typing import Any

from evals_app.grading.scalars import typed
from evals_app.packs.tables.reading import JSON_SUFFIXES, is_workbook, suffix_of
from evals_app.packs.tables.rows import JsonCell
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json, quoted

MAX_WORKBOOK_CELL = 32_767
# XML cannot hold these characters, so a workbook writes them as _x0001_. Text of that form needs an escape too.
_NEEDS_ESCAPE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def table_bytes(file_name: str, columns: list[str], rows: list[Json]) -> bytes:
    """The table in the format that the file's name says. Raises UserError."""
    suffix = suffix_of(file_name)
    if suffix in JSON_SUFFIXES:
        lines = [
            json.dumps({name: _value(cell) for name, cell in row.items()}, ensure_ascii=False) for row in rows
        ]
        text = "[\n" + ",\n".join(lines) + "\n]" if suffix == ".json" else "\n".join(lines)
        return f"{text}\n".encode()
    records = [columns, *([cell_text(row.get(name, "")) for name in columns] for row in rows)]
    if is_workbook(file_name):
        return _workbook(records)
    buffer = io.StringIO()
    csv.writer(buffer, delimiter="\t" if suffix == ".tsv" else ",", lineterminator="\n").writerows(records)
    return buffer.getvalue().encode()


def cell_text(cell: Any) -> str:
    """Only the `assertions` of a JSON table can be anything but text."""
    if cell is None:
        return ""
    return cell if isinstance(cell, str) else json.dumps(typed(cell), ensure_ascii=False)


def _value(cell: Any) -> Any:
    return typed(cell.value if isinstance(cell, JsonCell) else cell)


def _workbook(records: list[list[str]]) -> bytes:
    """Every cell is marked as text, so that no program runs it as a formula or drops the zeros of 007."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.utils import get_column_letter

    escaped = [[_NEEDS_ESCAPE.sub(_escape, text) for text in record] for record in records]
    for number, record in enumerate(escaped, 1):
        for name, text in zip(records[0], record, strict=True):
            if len(text) > MAX_WORKBOOK_CELL:
                raise UserError(
                    f"A workbook's cell holds at most {MAX_WORKBOOK_CELL:,} characters, and {quoted(name)} "
                    f"in row {number:,} has more. Keep this table as a text file."
                )
    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet("Cases")
    sheet.freeze_panes = "A2"
    for number, column in enumerate(zip(*escaped[:100], strict=True), 1):
        dimension = sheet.column_dimensions[get_column_letter(number)]
        dimension.width = min(max(map(len, column)) + 4, 70)
        dimension.number_format = "@"
    for record in escaped:
        cells = [WriteOnlyCell(sheet, text) for text in record]
        for cell in cells:
            cell.data_type, cell.number_format = "s", "@"
        sheet.append(cells)
    buffer = io.BytesIO()
    workbook.save(buffer)
    return buffer.getvalue()


def _escape(match: re.Match[str]) -> str:
    return f"_x{ord(match[0]):04X}_"
