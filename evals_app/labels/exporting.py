"""A run's answers with their labels, as CSV. It holds nothing that the judge said, so it can be filled in blind."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterator

from django.db.models import Q
from django.http import HttpResponse

from evals_app.labels.columns import (
    AFTER_INPUTS,
    BEFORE_INPUTS,
    MAX_CELL,
    input_heading,
    input_names,
    written_inputs,
)
from evals_app.labels.criteria import check_criterion, criteria_of_run, frozen_packs
from evals_app.labels.lookup import labels_on
from evals_app.labels.sample import reviewable_trials
from evals_app.models import Label, Run
from evals_app.models.runs import trial_id
from evals_app.stored_packs.zips import attachment
from harnesses_app.lib.spreadsheet_cells import as_text_cell
from harnesses_app.lib.text import clip


def labels_csv(run: Run, criterion: str = "") -> str:
    """A row for each trial that has an answer. Without `criterion`, each label for a criterion adds a row."""
    check_criterion(criterion, criteria_of_run(run))
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writerows([as_text_cell(clip(cell, MAX_CELL)) for cell in row] for row in _rows(run, criterion))
    return text.getvalue()


def file_content(text: str) -> bytes:
    """Excel misreads anything but ASCII without a byte-order mark. Scripts trip over one, so ASCII gets none."""
    return text.encode("utf-8" if text.isascii() else "utf-8-sig", errors="replace")


def labels_download(run: Run, criterion: str = "") -> HttpResponse:
    content = file_content(labels_csv(run, criterion))
    return attachment(f"{run.pk}-labels.csv", content, "text/csv; charset=utf-8")


def _rows(run: Run, criterion: str) -> Iterator[list[str]]:
    packs = frozen_packs(run)
    trials = reviewable_trials(run, criterion).order_by("pack_run", "position", "repeat")
    names = input_names(packs.values())
    yield [*BEFORE_INPUTS, *map(input_heading, names), *AFTER_INPUTS]

    in_force: dict[str, dict[str, Label]] = defaultdict(dict)
    for label in labels_on(run.org_id, trials.values_list("answer_key", flat=True), Q(undone_at=None)):
        if not criterion or label.criterion == criterion:
            in_force[label.answer_key][label.criterion] = label
    rows = trials.values_list("pk", "pack_run", "case", "repeat", "answer_key", "detail__answer")
    for number, pack_run, name, repeat, key, answer in rows.iterator():
        case = packs[pack_run].case(name)
        inputs, labels = written_inputs(case), in_force.get(key, {})
        start = [trial_id(number), case.pack.agent_id, name, str(repeat)]
        start += [inputs.get(each, "") for each in names]
        start += [case.task().description, case.reference or "", answer]
        for each in sorted({criterion, *labels}):
            yield [*start, each, *_label_cells(labels.get(each)), key]


def _label_cells(label: Label | None) -> list[str]:
    if label is None:
        return [""] * 5
    moment = label.created_at.isoformat(timespec="seconds")
    return [label.verdict, label.note, label.created_by, moment, label.public_id]
