"""The rows of a table in any of its formats. The loader and the console's uploads both read through here."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import PurePath
from typing import Protocol

from evals_app.packs.files import NOT_UTF8
from evals_app.packs.tables.delimited_tables import delimited_rows
from evals_app.packs.tables.json_tables import json_rows
from evals_app.packs.tables.markdown_tables import without_fence
from evals_app.packs.tables.rows import BadTable, Header, Record, Row, Warn, check_size
from harnesses_app.lib.decoding import decode_text

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
WORKBOOKS = (".xlsx", ".xlsm")
OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")
_JSON_START = re.compile(r'\s*(\{"|\[\s*\{\s*")')


class Headings(Protocol):
    """What the reader of a table knows about the names of its columns."""

    def is_expected(self, heading: str) -> bool: ...

    def find_header(self, records: Iterable[Record]) -> Header: ...


def suffix_of(file_name: str) -> str:
    return PurePath(file_name).suffix.lower()


def is_workbook(file_name: str) -> bool:
    return suffix_of(file_name) in WORKBOOKS


def table_rows(file_name: str, content: bytes, headings: Headings, warn: Warn) -> list[Row]:
    """Raises BadTable."""
    if not is_workbook(file_name):
        return counted_rows(_text_rows(suffix_of(file_name), content, headings, warn))
    # openpyxl is slow to import, and most packs have no workbook.
    from evals_app.packs.tables.workbooks.rows import workbook_rows

    return counted_rows(workbook_rows(content, headings.find_header, warn))


def counted_rows(found: Iterable[Row]) -> list[Row]:
    """Raises BadTable if there are none, or too many."""
    rows, cells = [], 0
    for row in found:
        rows.append(row)
        cells += len(row.cells)
        check_size(row.line, rows=len(rows), cells=cells)
    if not rows:
        raise BadTable(
            1, "the table has no rows of data. Add one for each case, below the names of the inputs."
        )
    return rows


def _text_rows(suffix: str, content: bytes, headings: Headings, warn: Warn) -> Iterator[Row]:
    try:
        decoded = decode_text(content)
    except ValueError as error:
        raise BadTable(None, f"the file {error}. Save it as UTF-8 text.") from None
    if decoded.is_guess:
        warn(None, NOT_UTF8)
    text = without_fence(decoded.text, partial(_starts_table, headings), warn)
    if suffix in JSON_SUFFIXES or _JSON_START.match(text):
        return json_rows(text)
    return delimited_rows(text, headings.find_header, warn, is_tsv=suffix == ".tsv")


def _starts_table(headings: Headings, line: str) -> bool:
    """Whether a line starts a JSON table, or is a header with any delimiter."""
    if line.lstrip().startswith(("{", "[{")) or line.strip() == "[":
        return True
    return any(map(headings.is_expected, re.split(r'[,;\t|"]', line)))
