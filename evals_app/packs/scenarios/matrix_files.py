"""`inputs.matrix_file`: a table's rows, added to the scenario's matrix as if they had been written there."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from evals_app.packs import schema
from evals_app.packs.files import read_bytes
from evals_app.packs.limits import MAX_TEXT_BYTES
from evals_app.packs.problems import Problems
from evals_app.packs.scenarios.attachments import Attachments
from evals_app.packs.scenarios.code_checks import names_code
from evals_app.packs.scenarios.written import MATRIX, placeholders_of
from evals_app.packs.tables.reading import OTHER_WORKBOOKS, is_workbook, table_rows
from evals_app.packs.tables.rows import BadTable, Header, Record, Row, find_header
from evals_app.packs.yaml_text.reader import Document, Location, parse_yaml
from harnesses_app.lib.errors import plain_form

_WHERE = ("inputs", "matrix_file")
_OWN_KEYS = frozenset(schema.Variant.model_fields)


@dataclass(frozen=True)
class _WithTable(Document):
    """A scenario whose matrix has variants from a table. A problem with one is reported at its row."""

    table: Path
    # By the variant's place in the matrix.
    lines: dict[int, int]

    def place(self, location: Location) -> tuple[Path, int]:
        if location[:2] == MATRIX and len(location) > 2 and location[2] in self.lines:
            return self.table, self.lines[int(location[2])]
        return super().place(location)


def with_matrix_file(document: Document, attachments: Attachments, pack_placeholders: set[str]) -> Document:
    """Add the rows of the scenario's `matrix_file`, if it names one, to its matrix."""
    named = table_name(document)
    if not named:
        return document
    inputs = document.data["inputs"]
    path = attachments.locate(document, _WHERE, named)
    if path is None or not attachments.count(document, _WHERE, path):
        return document
    if path.suffix.lower() in OTHER_WORKBOOKS:
        advice = "Save it as .xlsx or as CSV UTF-8, and name that file."
        document.error(_WHERE, f'"{named}" is a kind of workbook that cannot be read. {advice}')
        return document
    if is_workbook(path.name) and path.name.startswith("~$"):
        advice = 'Name the workbook itself, which has no "~$".'
        document.error(_WHERE, f'"{named}" is the lock file that Excel keeps for an open workbook. {advice}')
        return document
    used = placeholders_of(document.data) | pack_placeholders
    rows = _read_rows(path, Columns(used), document.problems, has_code=names_code(document.data))
    if not rows or not isinstance(inputs.get("matrix") or [], list):
        return document
    matrix = inputs["matrix"] = inputs.get("matrix") or []
    lines = {index: row.line for index, row in enumerate(rows, len(matrix))}
    matrix += [_variant(row, inputs, path, document.problems) for row in rows]
    return _WithTable(document.path, document.data, document.problems, path, lines, origins=document.origins)


def is_table_refused(document: Document) -> bool:
    """Whether the scenario names a table whose rows could not be added, for a reason that was reported."""
    return bool(table_name(document)) and not isinstance(document, _WithTable)


def table_name(document: Document) -> str:
    inputs = document.data.get("inputs") if isinstance(document.data, dict) else None
    named = inputs.get("matrix_file") if isinstance(inputs, dict) else None
    return named.strip() if isinstance(named, str) else ""


class Columns:
    """Matches a table's headings to input names, so that the column "Order ID" fills {order_id}."""

    def __init__(self, placeholders: Iterable[str]) -> None:
        self._exact = {*_OWN_KEYS, *placeholders}
        self._by_plain_form = {plain_form(name): name for name in sorted(self._exact)}

    def is_expected(self, heading: str) -> bool:
        return plain_form(heading) in self._by_plain_form

    def find_header(self, records: Iterable[Record]) -> Header:
        return find_header(records, self.is_expected)

    def input_name(self, heading: str) -> str:
        if heading in self._exact:
            return heading
        return self._by_plain_form.get(plain_form(heading), heading)

    def renamed(self, row: Row) -> Row:
        cells = {self.input_name(heading): cell for heading, cell in row.cells.items()}
        if len(cells) < len(row.cells):
            raise BadTable(
                row.line, "two columns have names that differ only in case or spacing. Rename one."
            )
        return Row(row.line, cells)


def _read_rows(path: Path, columns: Columns, problems: Problems, *, has_code: bool) -> list[Row]:
    content = read_bytes(path, MAX_TEXT_BYTES, problems)
    if content is None:
        return []
    try:
        rows = list(
            map(columns.renamed, table_rows(path.name, content, columns, partial(problems.warning, path)))
        )
        # A code check can read a column that no placeholder names.
        if not has_code and not any(map(columns.is_expected, (name for row in rows for name in row.cells))):
            raise BadTable(
                1,
                "no column is named after a {placeholder} of the scenario. Start with a row of their names.",
            )
    except BadTable as error:
        problems.error(path, error.line, str(error))
        return []
    return rows


def _variant(row: Row, defaults: dict[str, Any], path: Path, problems: Problems) -> dict[str, Any]:
    """Turn a row into a variant. A blank cell leaves a setting unset, and an input as the scenario has it."""
    variant = {}
    for name, cell in row.cells.items():
        is_blank = isinstance(cell, str) and not cell.strip()
        has_default = name in _OWN_KEYS or name in defaults
        if not (is_blank and has_default):
            variant[name] = cell
    if isinstance(variant.get("assertions"), str):
        found = Problems()
        parsed = parse_yaml(str(variant["assertions"]), path, found)
        variant["assertions"] = parsed.data if parsed else []
        for problem in found.errors:
            problems.error(path, row.line, f'in the column "assertions": {problem.message}')
    return variant
