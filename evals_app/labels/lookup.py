"""Finding the labels of answers and trials."""

from collections.abc import Iterable, Iterator
from itertools import islice

from django.db.models import Exists, OuterRef, Q

from evals_app.models import Label, Trial
from harnesses_app.lib.errors import NotFound
from harnesses_app.lib.ids import is_id

# Small enough for SQLite's limit on the values in one query.
_KEYS_AT_ONCE = 10_000


def labels_by_answer(org_id: str, answer_keys: Iterable[str], criterion: str = "") -> dict[str, Label]:
    """The label in force on each of these answers that has one."""
    labels = labels_on(org_id, answer_keys, Q(criterion=criterion, undone_at=None))
    return {label.answer_key: label for label in labels}


def labels_on(org_id: str, answer_keys: Iterable[str], condition: Q | None = None) -> Iterator[Label]:
    """All the labels on these answers, with those of each answer from the oldest to the newest."""
    labels = Label.objects.filter(condition or Q(), org=org_id).defer("task", "answer")
    remaining = iter(set(answer_keys))
    while keys := list(islice(remaining, _KEYS_AT_ONCE)):
        # Given ORDER BY, SQLite may walk through all the organisation's labels to save itself the sorting.
        yield from sorted(labels.filter(answer_key__in=keys), key=lambda label: label.pk)


def has_label(org_id: str, criterion: str = "") -> Exists:
    """A condition on trials or draws: that a label is in force on their answer."""
    return Exists(
        Label.objects.filter(
            org=org_id, answer_key=OuterRef("answer_key"), criterion=criterion, undone_at=None
        )
    )


def label_history(trial: Trial) -> list[tuple[Label, str]]:
    """The labels on the trial's answer, and on any answer that it had before a retry, newest first.

    Each comes with its state: `in_force`, `replaced`, `undone` or `earlier_answer`.
    """
    on_answer = Q(org=trial.run.org_id, answer_key=trial.answer_key)
    labels = sorted(Label.objects.filter(on_answer | Q(trial=trial)), key=lambda label: -label.pk)
    history, decided = [], set()
    for label in labels:
        if label.undone_at:
            state = "undone"
        elif label.answer_key != trial.answer_key:
            state = "earlier_answer"
        else:
            state = "replaced" if label.criterion in decided else "in_force"
            decided.add(label.criterion)
        history.append((label, state))
    return history


def find_label(org_id: str, label_id: str) -> Label:
    number = int(label_id.removeprefix("label_"), 16) if is_id(label_id, "label") else 0
    if 0 < number < 2**63 and (label := Label.objects.filter(org=org_id, pk=number).first()):
        return label
    raise NotFound("There is no such label.")
