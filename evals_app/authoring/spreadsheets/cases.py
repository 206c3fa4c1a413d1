"""Turning the rows of an upload into those that a pack stores. New and replaced tables share this."""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from evals_app.authoring.spreadsheets.tables import Table, at_row, row_numbers
from evals_app.packs.limits import MAX_NAME
from evals_app.packs.problems import InvalidFiles
from evals_app.packs.recordings.written_packs import plain_name
from evals_app.packs.tables.rows import JsonCell, Row
from evals_app.packs.tables.writing import cell_text
from harnesses_app.lib.errors import UserError, plain_form
from harnesses_app.lib.names import is_printable, with_printable_characters
from harnesses_app.lib.text import quoted

# The loader passes over a column that starts so, whatever else it is called.
UNUSED = "x-"
# Under this key, a scenario remembers the heading that each column had in the upload.
HEADINGS_KEY = "x-columns"
_MOST_FAULTS = 10


@dataclass
class CaseRows:
    """The rows to store. Each has its line in the upload, and its cells under the names that they are stored by."""

    rows: list[Row] = field(default_factory=list)
    # What stands in the way of saving, and what is only worth knowing.
    faults: list[UserError] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    incomplete_count: int = 0

    def refuse(self, message: str, field: str | None = None) -> None:
        self.faults.append(UserError(message, field=field))

    def take(
        self, table: Table, sources: Mapping[str, str], needed: list[str], *, skip_incomplete: bool
    ) -> None:
        """`sources` has the upload's heading for each stored column. A row must fill the `needed` columns."""
        rows = [
            Row(
                row.line,
                {column: _trimmed(row.cells.get(heading, "")) for column, heading in sources.items()},
            )
            for row in table.rows
        ]
        for column in needed:
            blank = [row.line for row in rows if not cell_text(row.cells[column])]
            if not blank:
                continue
            fact = f"{quoted(sources[column])} is blank in {row_numbers(blank)}."
            if skip_incomplete:
                self.notes.append(f"{fact} Such rows are left out.")
            else:
                self.refuse(f"{fact} Leave such rows out, or fill them in and upload the file again.")
        self.rows = [row for row in rows if all(cell_text(row.cells[column]) for column in needed)]
        self.incomplete_count = len(rows) - len(self.rows)
        if not self.rows and skip_incomplete:
            self.refuse("No row is complete, so there would be no cases. Choose other columns.")
        used = [column for column in sources if not column.startswith(UNUSED)]
        with_topic = [
            row.line for row in self.rows if any("{topic}" in cell_text(row.cells[each]) for each in used)
        ]
        if with_topic:
            self.notes.append(
                f"In {row_numbers(with_topic)}, {{topic}} is replaced by the pack's topic. Other braces stay as they are."
            )

    def name_rows(self, column: str, asked: list[str], earlier: Iterable[Row] = ()) -> None:
        """Give each row a name of its own in `column`, so that its history does not depend on its place.

        A row with no name takes that of the `earlier` row with the same question, or else its question's first words.
        """
        names = [_as_name(cell_text(row.cells.get(column))) for row in self.rows]
        unclaimed = {cell_text(row.cells.get(column)).strip(): row for row in earlier}
        # A name that is made up never takes the history of a row that is gone.
        taken = {*names, *unclaimed}
        for name in names:
            unclaimed.pop(name, None)
        # First the rows that ask just the same, and then those whose further columns have changed.
        for compared in (asked, asked[:1]):
            known: dict[tuple[str, ...], deque[str]] = defaultdict(deque)
            for name, row in unclaimed.items():
                known[question_of(row, compared)].append(name)
            for index, row in enumerate(self.rows):
                if not names[index] and (free := known.get(question_of(row, compared))):
                    names[index] = free.popleft()
                    del unclaimed[names[index]]
        numbers: dict[str, count[int]] = defaultdict(lambda: count(2))
        seen: set[str] = set()
        repeated = []
        for index, (row, name) in enumerate(zip(self.rows, names, strict=True)):
            if name in seen:
                repeated.append(row.line)
            if not name or name in seen:
                name = stem = name or plain_name("".join(question_of(row, asked[:1]))) or "row"
                while name in taken:
                    name = f"{stem}_{next(numbers[stem])}"
            taken.add(name)
            seen.add(name)
            others = {key: cell for key, cell in row.cells.items() if key != column}
            self.rows[index] = Row(row.line, {column: name} | others)
        if repeated:
            self.notes.append(
                f"The name in {row_numbers(repeated)} is already in use above, so it gets a number."
            )

    def note_repeats(self, asked: list[str]) -> None:
        first_rows: dict[tuple[str, ...], Row] = {}
        repeats = [
            row.line for row in self.rows if first_rows.setdefault(question_of(row, asked), row) is not row
        ]
        if repeats and asked:
            self.notes.append(
                f"The question in {row_numbers(repeats)} is also in an earlier row. Each row is a case."
            )

    def refusal(self, error: InvalidFiles, path: str, stored_lines: Iterable[int]) -> UserError:
        """The loader's errors, with those in the table at `path` given by their rows in the upload."""
        lines = dict(zip(stored_lines, (row.line for row in self.rows), strict=False))
        messages = []
        for problem in (each for each in error.problems if each.is_error):
            if problem.file.as_posix() == path:
                messages.append(at_row(lines.get(problem.line or 0), problem.message))
            else:
                messages.append(str(problem))
        if len(messages) > _MOST_FAULTS:
            messages[_MOST_FAULTS:] = ["There are more errors than these."]
        return UserError("\n".join(["Nothing was saved.", *messages]))


def question_of(row: Row, asked: list[str]) -> tuple[str, ...]:
    return tuple(cell_text(row.cells.get(column)).strip() for column in asked)


def free_column(wished: str, taken: Iterable[str]) -> str:
    """The loader takes names that differ only in case or spacing for the same."""
    plain = set(map(plain_form, taken))
    candidates = (wished if number == 1 else f"{wished}_{number}" for number in count(1))
    return next(each for each in candidates if plain_form(each) not in plain)


def unused_column(heading: str, taken: Iterable[str]) -> str:
    return free_column(UNUSED + " ".join(heading.removeprefix(UNUSED).split()), taken)


def _trimmed(cell: Any) -> Any:
    return cell.strip() if isinstance(cell, str) and not isinstance(cell, JsonCell) else cell


def _as_name(text: str) -> str:
    if not is_printable(text):
        text = with_printable_characters(text)
    # This leaves room for a number.
    name = " ".join(text.split())[: MAX_NAME - 10].strip()
    return name if is_printable(name) else ""
