"""How well a run's judge, and a draft in its place, agree with the labels on its answers."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from evals_app.models import Trial
from evals_app.models.rubric_drafts import RubricDraft
from evals_app.packs.pack import Rubric
from evals_app.rubric_drafts.answers import OVERALL, VERDICT_COLUMNS, GivenLabel, LabelledAnswer, verdicts_of


class Change(StrEnum):
    """What a draft does to one label. The page lists them in this order."""

    BROKEN = "broken"
    UNJUDGED = "unjudged"
    STILL_WRONG = "still_wrong"
    FIXED = "fixed"
    STILL_RIGHT = "still_right"


class TriedAnswer(NamedTuple):
    trial: int
    verdicts: dict[str, bool]


class Pair(NamedTuple):
    """One label, with the verdicts of the run's judge and of the draft. A verdict is None if none was given."""

    answer: LabelledAnswer
    criterion: str
    label: GivenLabel
    before: bool | None
    after: bool | None = None
    # The try's trial.
    tried_in: int | None = None

    @property
    def is_disagreement(self) -> bool:
        return self.before is not None and self.before != self.label.passed

    @property
    def change(self) -> Change:
        if self.after is None:
            return Change.UNJUDGED
        was_right = self.before == self.label.passed
        if self.after == self.label.passed:
            return Change.STILL_RIGHT if was_right else Change.FIXED
        return Change.BROKEN if was_right else Change.STILL_WRONG


@dataclass
class Tally:
    """Each label is counted under exactly one of the last four."""

    labelled: int = 0
    agreed: int = 0
    passed_bad: int = 0
    failed_good: int = 0
    unjudged: int = 0

    def add(self, label: GivenLabel, verdict: bool | None) -> None:
        self.labelled += 1
        if verdict is None:
            self.unjudged += 1
        elif verdict == label.passed:
            self.agreed += 1
        elif verdict:
            self.passed_bad += 1
        else:
            self.failed_good += 1


class Agreement(NamedTuple):
    criterion: str
    before: Tally
    after: Tally


def pairs_in_run(rubric: Rubric, answers: Iterable[LabelledAnswer]) -> list[Pair]:
    """Labels on a criterion that the rubric does not have are left out."""
    names = {OVERALL, *(call.name for call in rubric.calls)}
    return [
        Pair(answer, criterion, label, answer.verdicts.get(criterion))
        for answer in answers
        for criterion, label in answer.labels.items()
        if criterion in names
    ]


def pairs_in_try(
    draft: RubricDraft, answers: Iterable[LabelledAnswer], tried: Mapping[str, TriedAnswer]
) -> list[Pair]:
    """With the labels as they are now, on the answers that the try had."""
    pairs = pairs_in_run(Rubric.model_validate(draft.rubric), (each for each in answers if each.key in tried))
    return [
        Pair(
            answer,
            criterion,
            label,
            before,
            tried[answer.key].verdicts.get(criterion),
            tried[answer.key].trial,
        )
        for answer, criterion, label, before, _, _ in pairs
    ]


def read_tries(drafts: Sequence[RubricDraft]) -> dict[str, dict[str, TriedAnswer]]:
    """By the id of each draft, and then by the key of each answer that it was tried on."""
    rows = defaultdict(list)
    trials = Trial.objects.filter(run__in=[draft.run_id for draft in drafts if draft.run_id])
    for pk, run_id, *columns in sorted(trials.values_list("pk", "run", *VERDICT_COLUMNS)):
        rows[run_id].append((pk, columns))
    tries = {}
    for draft in drafts:
        rubric = Rubric.model_validate(draft.rubric)
        tries[draft.pk] = {
            key: TriedAnswer(pk, verdicts_of(rubric, *columns))
            for key, (pk, columns) in zip(draft.answer_keys, rows[draft.run_id], strict=True)
        }
    return tries


def agreements(pairs: Iterable[Pair]) -> list[Agreement]:
    """For whole answers first, and then for each criterion that has labels."""
    found: dict[str, Agreement] = {}
    for pair in pairs:
        if pair.criterion not in found:
            found[pair.criterion] = Agreement(pair.criterion, Tally(), Tally())
        found[pair.criterion].before.add(pair.label, pair.before)
        found[pair.criterion].after.add(pair.label, pair.after)
    return [found[name] for name in sorted(found)]


def fresh_pairs(pairs: Iterable[Pair], tuned_at: datetime | None) -> list[Pair]:
    """Those whose answers got their first label after the rubric was written, so it cannot have been fitted to them."""
    return [pair for pair in pairs if tuned_at and pair.answer.first_labelled_at > tuned_at]
