"""Taking labels from a table. Either all its rows are taken or none, and taking it again changes nothing."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from django.db import transaction

from evals_app.labels.columns import own_column
from evals_app.labels.criteria import check_criterion, criteria_of
from evals_app.labels.giving import MAX_NOTE, LabelFields, new_label, says_the_same
from evals_app.labels.lookup import labels_on
from evals_app.labels.matching import TrialMatcher
from evals_app.models import Label, Run
from evals_app.packs.limits import MAX_COLUMNS, MIB
from evals_app.packs.problems import Problems, listing
from evals_app.packs.tables.reading import table_rows
from evals_app.packs.tables.rows import BadTable, Header, Record, Row, check_size, find_header
from evals_app.packs.tables.writing import cell_text
from evals_app.runs.store import lock_run
from harnesses_app.core.actor import Actor
from harnesses_app.lib.errors import UserError, plain_form
from harnesses_app.lib.spreadsheet_cells import from_text_cell
from harnesses_app.lib.text import counted, quoted

MAX_FILE_BYTES = 256 * MIB
_VERDICTS = dict.fromkeys(("pass", "passed", "p", "yes", "y", "true", "1", "1.0", "good"), "pass")
_VERDICTS |= dict.fromkeys(("fail", "failed", "f", "no", "n", "false", "0", "0.0", "bad"), "fail")


@dataclass(frozen=True)
class LabelTable:
    path: Path
    rows: list[Row]
    problems: Problems


@dataclass(frozen=True)
class Imported:
    """Counts of rows. Rows about one answer add one label, and the others of them count as unchanged."""

    added: int
    unchanged: int
    blank: int
    warnings: list[str]

    @property
    def summary(self) -> str:
        sentences = [f"Imported {counted(self.added, 'label')}."]
        if self.unchanged:
            sentences.append(f"{counted(self.unchanged, 'row')} said nothing new.")
        if self.blank:
            sentences.append(f"{counted(self.blank, 'row')} had no verdict.")
        return " ".join(sentences)


@dataclass(frozen=True)
class _Entry:
    line: int
    label: Label
    # The id of the label that an export wrote in this row.
    exported_as: str


class _Headings:
    def is_expected(self, heading: str) -> bool:
        return own_column(heading) is not None

    def find_header(self, records: Iterable[Record]) -> Header:
        return find_header(records, self.is_expected)


def read_table(path: Path, content: bytes) -> LabelTable:
    """`path` names the file in messages, and its suffix tells the format."""
    problems = Problems()
    try:
        rows = _renamed(table_rows(path.name, content, _Headings(), partial(problems.warning, path)))
        if "verdict" not in rows[0].cells:
            raise BadTable(
                1, 'no column is named "verdict". Add one, with pass or fail in each row to label.'
            )
    except BadTable as error:
        problems.error(path, error.line, _reason(error))
    _refuse_errors(problems)
    return LabelTable(path, rows, problems)


def _reason(error: BadTable) -> str:
    """The table reader's advice on an empty table is about cases, and does not fit labels."""
    if str(error).startswith("the table has no rows"):
        return "the file has no rows of labels. Add one for each answer, below the names of the columns."
    return str(error)


def _renamed(rows: Sequence[Row]) -> list[Row]:
    """Every row gets every column, since the rows of a JSON table may leave some out."""
    names: dict[str, str] = {}
    for heading in dict.fromkeys(heading for row in rows for heading in row.cells):
        own = own_column(heading)
        if own in names.values():
            raise BadTable(None, f"two columns give the {own}. Remove or rename one.")
        if len(names) == MAX_COLUMNS:
            raise BadTable(None, f"the table is over the limit of {MAX_COLUMNS:,} columns. Remove some.")
        names[heading] = own or plain_form(from_text_cell(heading))
    check_size(None, rows=len(rows), cells=len(rows) * len(names))
    return [
        Row(
            row.line,
            {name: from_text_cell(cell_text(row.cells.get(heading))) for heading, name in names.items()},
        )
        for row in rows
    ]


def import_labels(actor: Actor, run: Run, table: LabelTable) -> Imported:
    matcher, problems = TrialMatcher(run, table.rows), table.problems
    for heading in table.rows[0].cells:
        if not own_column(heading) and heading not in matcher.inputs:
            problems.warning(table.path, None, f"the column {quoted(heading)} is left out.")
    entries = []
    for row in table.rows:
        if row.cells["verdict"].strip():
            try:
                entries.append(_entry(actor, row, matcher))
            except UserError as error:
                problems.error(table.path, row.line, str(error))
        elif row.cells.get("label_id", "").strip():
            problems.warning(
                table.path, row.line, "a blank verdict does not undo the label that this answer has."
            )
        elif row.cells.get("note", "").strip():
            problems.warning(table.path, row.line, "this row has a note but no verdict, so it is left out.")
    with transaction.atomic():
        lock_run(run.pk)
        labels = list(_new_labels(actor, entries, table))
        _refuse_errors(problems)
        Label.objects.bulk_create(labels, batch_size=500)
    blank = len(table.rows) - len(entries)
    return Imported(len(labels), len(entries) - len(labels), blank, listing(problems.all))


def _entry(actor: Actor, row: Row, matcher: TrialMatcher) -> _Entry:
    written, note = row.cells["verdict"].strip(), row.cells.get("note", "").strip()
    if written.lower() not in _VERDICTS:
        raise UserError(f"the verdict {quoted(written)} is neither pass nor fail.")
    if len(note) > MAX_NOTE:
        raise UserError(f"the note is over the limit of {MAX_NOTE:,} characters. Shorten it.")
    match, answer = matcher.find(row)
    criterion = row.cells.get("criterion", "").strip()
    fields = LabelFields.model_validate(
        {"verdict": _VERDICTS[written.lower()], "note": note, "criterion": criterion}
    )
    label = new_label(actor, match.trial, match.answer_key, match.case, answer, fields)
    exported_as = row.cells.get("label_id", "").strip()
    # A label that followed its answer here may be for a criterion that this run's rubric lacks.
    if not (criterion and exported_as and _is_stored(actor, label, exported_as)):
        check_criterion(criterion, criteria_of(match.case.scenario))
    return _Entry(row.line, label, exported_as)


def _is_stored(actor: Actor, label: Label, label_id: str) -> bool:
    stored = labels_on(actor.org_id, [label.answer_key])
    return any(_is_export_of(each, label, label_id) for each in stored)


def _is_export_of(stored: Label, label: Label, label_id: str) -> bool:
    return (
        stored.public_id == label_id and stored.criterion == label.criterion and says_the_same(stored, label)
    )


def _new_labels(actor: Actor, entries: Sequence[_Entry], table: LabelTable) -> Iterator[Label]:
    """At most one for each answer and criterion. Rows that contradict each other become errors."""
    history: dict[tuple[str, str], list[Label]] = defaultdict(list)
    for label in labels_on(actor.org_id, (entry.label.answer_key for entry in entries)):
        history[label.answer_key, label.criterion].append(label)
    edited: dict[tuple[str, str], list[_Entry]] = defaultdict(list)
    for entry in entries:
        subject = (entry.label.answer_key, entry.label.criterion)
        # A row that nobody has edited since its export must not bring back a label that was replaced meanwhile.
        if not any(_is_export_of(each, entry.label, entry.exported_as) for each in history[subject]):
            edited[subject].append(entry)
    for subject, (first, *others) in edited.items():
        label = first.label
        for other in others:
            if other.label.verdict != label.verdict:
                message = (
                    f"line {first.line} is about the same answer, and says {label.verdict}. Make them agree."
                )
                table.problems.error(table.path, other.line, message)
        notes = dict.fromkeys(entry.label.note for entry in (first, *others) if entry.label.note)
        label.note = "\n".join(notes)[:MAX_NOTE].strip()
        current = next((each for each in reversed(history[subject]) if not each.undone_at), None)
        if current is None or current.verdict != label.verdict or label.note not in ("", current.note):
            yield label


def _refuse_errors(problems: Problems) -> None:
    if errors := problems.errors:
        heading = f"nothing was imported, because the file has {counted(len(errors), 'error')}."
        raise UserError("\n".join([heading, *listing(problems.all)]))
