from datetime import datetime
from pathlib import Path
from typing import Literal

from django.core.files.uploadedfile import UploadedFile
from django.http import HttpResponse
from django.urls import path
from pydantic import BaseModel, ConfigDict, Field
from rest_framework.parsers import MultiPartParser

from evals_app.api.uploads import BINARY, FILE_FORM, RawParser
from evals_app.labels.criteria import check_criterion, criteria_of_run
from evals_app.labels.exporting import labels_download
from evals_app.labels.giving import LabelFields, OptionalText, give_label, undo_label
from evals_app.labels.importing import import_labels, read_table
from evals_app.labels.lookup import find_label, label_history
from evals_app.labels.queue import draw_next, progress_of, put_back_skipped, reviewer_key, skip_draw
from evals_app.labels.review_item import ReviewItem, review_item
from evals_app.models import Label, Run
from evals_app.models.runs import trial_id
from evals_app.runs.lifecycle import find_run
from evals_app.runs.queries import find_trial
from harnesses_app.api.base import View, endpoint, list_of, present
from harnesses_app.lib.errors import NotFound, UserError
from harnesses_app.lib.text import Json
from harnesses_app.lib.validation import parse

_TABLE = {"text/csv": BINARY, **FILE_FORM}


class ForCriterion(BaseModel):
    model_config = ConfigDict(extra="forbid")

    criterion: OptionalText = Field("", description="Leave it out for the answers as a whole.")


class DrawRequest(ForCriterion):
    reviewer: OptionalText = Field(
        "",
        max_length=200,
        description="A name of your choice. With one, you get the same trial until it is labelled or skipped.",
    )


class SkipRequest(ForCriterion):
    trial_id: str


class LabelOut(BaseModel):
    id: str
    trial_id: str | None = Field(description="The trial that it was given on.")
    verdict: Literal["pass", "fail"]
    note: str
    criterion: str | None
    created_by: str
    created_at: datetime
    state: Literal["in_force", "replaced", "undone", "earlier_answer"]
    undone_by: str | None
    undone_at: datetime | None
    answer_key: str
    case: str
    task: str = Field(description="As it was when the label was given. A long one is cut.")
    answer: str = Field(description="As it was when the label was given. A long one is cut.")


class ProgressOut(BaseModel):
    """Counts of the run's different answers."""

    answers: int
    labelled: int
    skipped: int
    open: int = Field(description="Drawn, and neither labelled nor skipped.")


class RubricPartOut(BaseModel):
    name: str
    text: str


class DrawOut(BaseModel):
    """If no answer is free, all but `progress` is null."""

    trial_id: str | None
    answer_key: str | None
    case: str | None
    task: str | None
    expected_output: str | None
    events: list[Json] | None = Field(description="The transcript, with earlier turns and tool calls.")
    answer: str | None
    reference: str | None
    rubric: list[RubricPartOut] | None
    progress: ProgressOut


class ImportedLabelsOut(BaseModel):
    added: int
    unchanged: int
    blank: int
    warnings: list[str]


def _label_json(label: Label, state: str) -> Json:
    given_on = trial_id(label.trial_id) if label.trial_id else None
    return present(LabelOut, label, id=label.public_id, trial_id=given_on, state=state)


def _item_json(item: ReviewItem) -> Json:
    return {
        "trial_id": item.trial.public_id,
        "answer_key": item.trial.answer_key,
        "case": item.trial.case,
        "task": item.task.description,
        "expected_output": item.expected_output or None,
        "events": item.answer.events,
        "answer": item.answer.text,
        "reference": item.reference,
        "rubric": [present(RubricPartOut, part) for part in item.rubric],
    }


def _progress_json(run: Run, criterion: str) -> Json:
    return present(ProgressOut, progress_of(run, criterion))


class TrialLabels(View):
    @endpoint(returns=list_of(LabelOut))
    def get(self, trial_id: str) -> Json:
        """Every label on the trial's answer, newest first, wherever it was given."""
        history = label_history(find_trial(self.org_id, trial_id))
        return {"data": [_label_json(label, state) for label, state in history]}

    @endpoint(body=LabelFields, returns=LabelOut, status=201)
    def post(self, trial_id: str) -> Json:
        """Label the trial's answer. Sent again, it gives the same label."""
        trial = find_trial(self.org_id, trial_id)
        return _label_json(give_label(self.actor, trial, parse(LabelFields, self.body)), "in_force")


class Undo(View):
    @endpoint(returns=LabelOut)
    def post(self, label_id: str) -> Json:
        """Take back your own label, or anyone's if you are an admin. It stays in the history."""
        return _label_json(undo_label(self.actor, find_label(self.org_id, label_id)), "undone")


class NextAnswer(View):
    @endpoint(body=DrawRequest, returns=DrawOut)
    def post(self, run_id: str) -> Json:
        """Draw an answer to label, at random. It comes without the judge's verdict or the outcome."""
        run = find_run(self.org_id, run_id)
        wanted = parse(DrawRequest, self.request.query_params.dict() | self.body)
        trial = draw_next(run, wanted.criterion, reviewer_key(self.actor, wanted.reviewer))
        drawn = (
            _item_json(review_item(trial, wanted.criterion)) if trial else dict.fromkeys(DrawOut.model_fields)
        )
        return drawn | {"progress": _progress_json(run, wanted.criterion)}


class Skips(View):
    @endpoint(body=SkipRequest, returns=ProgressOut)
    def post(self, run_id: str) -> Json:
        """Skip an answer that was drawn."""
        run, wanted = find_run(self.org_id, run_id), parse(SkipRequest, self.body)
        trial = find_trial(self.org_id, wanted.trial_id)
        if trial.run_id != run.pk:
            raise NotFound("That trial belongs to another run.")
        skip_draw(trial, wanted.criterion)
        return _progress_json(run, wanted.criterion)

    @endpoint(query=ForCriterion, returns=ProgressOut)
    def delete(self, run_id: str, query: ForCriterion) -> Json:
        """Put the run's skipped answers back in the queue."""
        run = find_run(self.org_id, run_id)
        check_criterion(query.criterion, criteria_of_run(run))
        put_back_skipped(run, query.criterion)
        return _progress_json(run, query.criterion)


class RunLabels(View):
    parser_classes = [MultiPartParser, RawParser]

    @endpoint(query=ForCriterion, returns=str)
    def get(self, run_id: str, query: ForCriterion) -> HttpResponse:
        """The CSV that `tackroom labels export` writes."""
        return labels_download(find_run(self.org_id, run_id), query.criterion)

    @endpoint(body=_TABLE, returns=ImportedLabelsOut)
    def post(self, run_id: str) -> Json:
        """Import labels from CSV, as the body or as the form field `file`. It takes all the rows or none."""
        run, sent = find_run(self.org_id, run_id), self.request.data
        if isinstance(sent, bytes):
            table = read_table(Path("body"), sent)
        elif isinstance(file := self.request.FILES.get("file"), UploadedFile):
            table = read_table(Path(file.name or "file"), file.read())
        else:
            raise UserError("Send a CSV file as the body, or as the form field `file`.")
        return present(ImportedLabelsOut, import_labels(self.actor, run, table))


urlpatterns = [
    path("trials/<str:trial_id>/labels", TrialLabels.as_view()),
    path("labels/<str:label_id>/undo", Undo.as_view()),
    path("runs/<str:run_id>/review/next", NextAnswer.as_view()),
    path("runs/<str:run_id>/review/skips", Skips.as_view()),
    path("runs/<str:run_id>/labels", RunLabels.as_view()),
]
