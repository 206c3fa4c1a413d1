"""Giving a label and taking it back. Neither changes a trial."""

from typing import Annotated, Literal

from django.db import transaction
from django.utils import timezone
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from evals_app.labels.criteria import check_criterion, criteria_of, frozen_pack_of
from evals_app.labels.lookup import labels_by_answer
from evals_app.models import Label, Trial
from evals_app.packs.pack import Case
from evals_app.runs.store import lock_run
from harnesses_app.core.actor import Actor
from harnesses_app.lib.errors import Conflict, Forbidden
from harnesses_app.lib.text import clip, with_line_feeds
from harnesses_app.models.fields import storable

MAX_NOTE = 10_000
# How many characters of the task and of the answer a label keeps.
COPIED_TASK, COPIED_ANSWER = 2000, 20_000

OptionalText = Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]


class LabelFields(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    verdict: Literal["pass", "fail"]
    note: OptionalText = Field("", max_length=MAX_NOTE)
    criterion: OptionalText = Field("", description="Leave it out to label the answer as a whole.")
    answer_key: OptionalText = Field(
        "", description="Of the answer that was read. The label is refused if the trial now has another."
    )


def give_label(actor: Actor, trial: Trial, fields: LabelFields) -> Label:
    """If the same person's label in force says just the same, that one is returned, so a double send labels once."""
    case = frozen_pack_of(trial).case(trial.case)
    with transaction.atomic():
        # The lock keeps out a retry, and the other half of a double send.
        lock_run(trial.run_id)
        key, answer = Trial.objects.values_list("answer_key", "detail__answer").get(pk=trial.pk)
        if fields.answer_key and fields.answer_key != key:
            raise Conflict("A retry has replaced the answer that you read, so no label was given.")
        if not key:
            raise Conflict("This trial has no answer to label.")
        check_criterion(fields.criterion, criteria_of(case.scenario))
        label = new_label(actor, trial.pk, key, case, answer, fields)
        current = labels_by_answer(actor.org_id, [key], fields.criterion).get(key)
        if current and current.created_by == actor.name and says_the_same(current, label):
            return current
        label.save()
        return label


def new_label(actor: Actor, trial: int, key: str, case: Case, answer: str, fields: LabelFields) -> Label:
    """It is not saved yet."""
    return Label(
        org_id=actor.org_id,
        answer_key=key,
        criterion=fields.criterion,
        verdict=fields.verdict,
        note=storable(with_line_feeds(fields.note).strip()),
        trial_id=trial,
        created_by=actor.name,
        case=case.name,
        task=clip(case.task().description, COPIED_TASK),
        answer=clip(answer, COPIED_ANSWER),
    )


def says_the_same(label: Label, other: Label) -> bool:
    return (label.verdict, label.note) == (other.verdict, other.note)


def may_undo(actor: Actor, label: Label) -> bool:
    return actor.can("admin") or (actor.can("editor") and label.created_by == actor.name)


def undo_label(actor: Actor, label: Label) -> Label:
    """The label stays in the history, and the one before it is in force again."""
    if not may_undo(actor, label):
        raise Forbidden(f"Only {label.created_by} or an admin can undo this label. Give your own instead.")
    Label.objects.filter(pk=label.pk, undone_at=None).update(undone_at=timezone.now(), undone_by=actor.name)
    label.refresh_from_db()
    return label
