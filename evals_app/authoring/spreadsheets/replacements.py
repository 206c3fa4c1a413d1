"""Putting a newer upload in the place of a pack's table, and saying what that changes."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from django.utils.functional import cached_property

from evals_app.authoring.spreadsheets.cases import UNUSED, CaseRows, question_of, unused_column
from evals_app.authoring.spreadsheets.headings import guess_roles
from evals_app.authoring.spreadsheets.stored_tables import StoredTable
from evals_app.authoring.spreadsheets.tables import Table
from evals_app.packs.tables.reading import is_workbook, suffix_of
from evals_app.packs.tables.rows import Row
from evals_app.packs.tables.writing import cell_text, table_bytes
from harnesses_app.lib.errors import plain_form
from harnesses_app.lib.text import quoted


@dataclass(frozen=True)
class RowChange:
    name: str
    # For each cell of note: its heading, the old text and the new.
    cells: list[tuple[str, str, str]]


@dataclass
class Changes:
    added: list[RowChange] = field(default_factory=list)
    removed: list[RowChange] = field(default_factory=list)
    changed: list[RowChange] = field(default_factory=list)
    same_count: int = 0

    def __str__(self) -> str:
        return f"{len(self.added):,} added, {len(self.removed):,} removed, {len(self.changed):,} changed"


def guess_sources(stored: StoredTable, upload: Table) -> dict[str, str]:
    """For each column of the stored table, the upload's heading that seems to take its place, or a blank."""
    columns = stored.table.columns
    if set(columns) <= set(upload.columns):
        return {column: column for column in columns}
    roles = vars(guess_roles({heading: upload.texts(heading) for heading in upload.columns}))
    unclaimed = {plain_form(heading): heading for heading in upload.columns}
    sources = dict.fromkeys(columns, "")
    for wished in (stored.headings, {each: each for each in columns}, roles):
        for column in columns:
            if column in wished and not sources[column]:
                sources[column] = unclaimed.pop(plain_form(wished[column]), "")
    return sources


class Replacement:
    """What saving would write, and what stands in its way. The table keeps its path, format and column names."""

    def __init__(
        self, stored: StoredTable, upload: Table, sources: dict[str, str], *, skip_incomplete: bool
    ) -> None:
        self.stored, self.upload = stored, upload
        self.cases = CaseRows()
        self.sources = {column: heading for column, heading in sources.items() if heading}
        self._check_sources()
        if self.cases.faults:
            return
        self._add_new_columns()
        # A column that has had blank cells all along may keep them.
        needed = [each for each in self._used if all(map(str.strip, stored.table.texts(each)))]
        self.cases.take(upload, self.sources, needed, skip_incomplete=skip_incomplete)
        if stored.label_column:
            self.cases.name_rows(stored.label_column, stored.asked, stored.table.rows)
        elif not stored.table.fault:
            self.cases.notes.append(
                "No column names the rows, so the cases are numbered. A row that moves gets the history of its new place."
            )
        self.cases.note_repeats(stored.asked)
        if is_workbook(stored.path) and not self._keeps_upload:
            self.cases.notes.append(
                "The workbook is written anew, so it loses its formatting and any other sheets."
            )

    @cached_property
    def content(self) -> bytes:
        if self._keeps_upload:
            return self.upload.content
        rows = [row.cells for row in self.cases.rows]
        return table_bytes(self.stored.path, list(rows[0]), rows)

    @cached_property
    def _keeps_upload(self) -> bool:
        """Whether the upload can be stored as it is, with its layout and formatting."""
        if suffix_of(self.upload.file_name) != suffix_of(self.stored.path):
            return False
        as_it_is = self.stored.read(self.upload.content)
        return [row.cells for row in as_it_is.rows] == [row.cells for row in self.cases.rows]

    @cached_property
    def changes(self) -> Changes:
        changes = Changes()
        old_rows = dict(self._keyed(self.stored.table.rows))
        for key, row in self._keyed(self.cases.rows):
            old = old_rows.pop(key, None)
            if old is None:
                changes.added.append(self._whole(row))
            elif cells := self._differences(old, row):
                changes.changed.append(RowChange(self._name(row), cells))
            else:
                changes.same_count += 1
        changes.removed = [self._whole(row) for row in old_rows.values()]
        return changes

    @cached_property
    def _used(self) -> list[str]:
        """The columns that fill a placeholder or make the task."""
        stored = self.stored
        return [
            column
            for column in stored.table.columns
            if stored.names.input_name(column) in stored.placeholders or column in stored.asked
        ]

    def _check_sources(self) -> None:
        stored, refuse = self.stored, self.cases.refuse
        for column in stored.table.columns:
            heading, source = quoted(stored.headings[column]), self.sources.get(column)
            if source and source not in self.upload.columns:
                refuse(f"The upload has no column {quoted(source)}. Choose another for {heading}.")
            elif not source and column in self._used:
                refuse(f"The scenario needs {heading}. Choose the column that takes its place.")
            elif not source and column != stored.label_column:
                self.cases.notes.append(f"The column {heading} is removed, since nothing takes its place.")
        # Otherwise the right answer could become part of the question.
        sent = {self.sources.get(column) for column in stored.asked}
        hidden = {self.sources.get(column) for column in self._used if column not in stored.asked}
        for source in filter(None, sent & hidden):
            refuse(f"{quoted(source)} is chosen for two columns. Choose another for one of them.")

    def _add_new_columns(self) -> None:
        stored = self.stored
        for heading in [each for each in self.upload.columns if each not in self.sources.values()]:
            # A table that cannot be read has no columns to match, and a placeholder may need a new one.
            is_needed = (
                stored.names.input_name(heading) in stored.placeholders and heading not in self.sources
            )
            if stored.table.fault or is_needed:
                self.sources[heading] = heading
            else:
                self.sources[unused_column(heading, self.sources)] = heading
                self.cases.notes.append(
                    f"The column {quoted(heading)} is new. It is kept, but nothing uses it."
                )

    def _keyed(self, rows: list[Row]) -> Iterator[tuple[tuple[object, ...], Row]]:
        """A row is the same case as the one with its name or, where there are no names, its question."""
        label, seen = self.stored.label_column, Counter[tuple[str, ...]]()
        for row in rows:
            key = question_of(row, [label] if label else self.stored.asked)
            seen[key] += 1
            yield (*key, seen[key]), row

    def _differences(self, old: Row, new: Row) -> list[tuple[str, str, str]]:
        found = []
        for column in dict.fromkeys([*old.cells, *new.cells]):
            before, after = (cell_text(row.cells.get(column)).strip() for row in (old, new))
            if before != after:
                found.append((self.stored.headings.get(column, column.removeprefix(UNUSED)), before, after))
        return found

    def _whole(self, row: Row) -> RowChange:
        columns = self.stored.asked or list(row.cells)[:1]
        return RowChange(self._name(row), [("", "", cell_text(row.cells.get(each))) for each in columns])

    def _name(self, row: Row) -> str:
        return cell_text(row.cells.get(self.stored.label_column)) or f"Row {row.line:,}"
