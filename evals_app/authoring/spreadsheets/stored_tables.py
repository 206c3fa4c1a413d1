"""The tables that a pack already has."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePosixPath

from django.utils.functional import cached_property

from evals_app.authoring.spreadsheets.cases import HEADINGS_KEY, UNUSED
from evals_app.authoring.spreadsheets.tables import Table, read_table
from evals_app.packs.recordings.written_packs import WrittenPack
from evals_app.packs.scenarios.inputs import texts_of
from evals_app.packs.scenarios.matrix_files import Columns
from evals_app.packs.scenarios.written import placeholders_in, placeholders_of
from evals_app.packs.tables.reading import is_workbook
from evals_app.packs.tables.writing import table_bytes
from harnesses_app.lib.errors import NotFound, suggest
from harnesses_app.lib.text import Json, quoted


@dataclass
class StoredTable:
    path: str
    pack: WrittenPack

    def __post_init__(self) -> None:
        tables = self.pack.tables()
        self._scenario_paths = tables.get(self.path, [])
        if not self._scenario_paths:
            advice = suggest(self.path, tables)
            raise NotFound(f"No scenario of this pack takes its cases from {quoted(self.path)}. {advice}")

    @cached_property
    def scenarios(self) -> dict[str, Json]:
        """Those that take cases from it, by their paths."""
        return {path: self.pack.data(path) for path in self._scenario_paths}

    @cached_property
    def placeholders(self) -> frozenset[str]:
        return frozenset(self.pack.shared_placeholders.union(*map(placeholders_of, self.scenarios.values())))

    @cached_property
    def names(self) -> Columns:
        return Columns(self.placeholders)

    @cached_property
    def table(self) -> Table:
        return self.read(self.pack.files[self.path])

    def read(self, content: bytes) -> Table:
        """What the loader would find in this table's file if it had this content."""
        return _read(self.path, content, self.placeholders)

    @cached_property
    def asked(self) -> list[str]:
        """The columns that the task is made from."""
        inputs = {"description"}
        for data in self.scenarios.values():
            inputs.update(placeholders_in(str(data.get("description"))))
        return [column for column in self.table.columns if self.names.input_name(column) in inputs]

    @cached_property
    def answer_inputs(self) -> set[str]:
        """The table's inputs that checks or the judge use, and that the task does not show."""
        graded_by: set[str] = set()
        for data in (self.pack.manifest, *self.scenarios.values()):
            graded_by |= placeholders_of({key: data.get(key) for key in ("assertions", "optional_eval")})
        unasked = [column for column in self.table.columns if column not in self.asked]
        return graded_by.intersection(map(self.names.input_name, unasked))

    @cached_property
    def label_column(self) -> str:
        by_input = {self.names.input_name(column): column for column in self.table.columns}
        return by_input.get("label") or by_input.get("id") or ""

    @cached_property
    def headings(self) -> dict[str, str]:
        """What a person calls each column: its heading in the spreadsheet that it came from."""
        remembered: dict[str, str] = {}
        for data in self.scenarios.values():
            remembered |= texts_of(data.get(HEADINGS_KEY))
        columns = self.table.columns
        headings = {
            column: remembered.get(column) or column.removeprefix(UNUSED) or column for column in columns
        }
        if len(set(headings.values())) < len(columns):
            return {column: column for column in columns}
        return headings

    def download(self) -> tuple[str, bytes]:
        """A file's name and content. It is a workbook, where no cell is a formula, unless that would lose a list."""
        name, table = PurePosixPath(self.path), self.table
        has_lists = any(type(cell) is not str for row in table.rows for cell in row.cells.values())
        if is_workbook(self.path) or has_lists or table.fault:
            return name.name, table.content
        rows = [
            {self.headings[each]: row.cells.get(each, "") for each in table.columns} for row in table.rows
        ]
        workbook = name.with_suffix(".xlsx").name
        return workbook, table_bytes(workbook, list(self.headings.values()), rows)


@lru_cache(maxsize=4)
def _read(path: str, content: bytes, placeholders: frozenset[str]) -> Table:
    return read_table(path, content, Columns(placeholders))
