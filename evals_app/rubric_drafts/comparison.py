"""How well a run's judge, and a draft in its place, agree with the labels on its answers."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from evals_app.models import Trial
from evals_app.models.rubric_drafts import RubricDraft
from evals_app.packs.pack import Rubric
from evals_app.rubric_drafts.answers import OVERALL, GivenLabel, LabelledAnswer, VerdictReader


class Change(StrEnum):
    """What a draft does to one label. The page lists them in this order."""

    BROKEN = "broken"
    UNJUDGED = "unjudged"
    STILL_WRONG = "still_wrong"
    FIXED = "fixed"
    STILL_RIGHT = "still_right"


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


def pairs_in_try(draft: RubricDraft, answers: Sequence[LabelledAnswer]) -> list[Pair]:
    """With the labels as they are now, on the answers that the try had."""
    rubric = Rubric.model_validate(draft.rubric)
    criteria = {criterion for answer in answers for criterion in answer.labels}
    reader = VerdictReader(rubric, criteria)
    rows = Trial.objects.filter(run=draft.run_id).values_list("pk", *VerdictReader.columns(criteria))
    tried = dict(zip(draft.answer_keys, sorted(rows), strict=True))
    pairs = []
    for pair in pairs_in_run(rubric, (answer for answer in answers if answer.key in tried)):
        trial, *columns = tried[pair.answer.key]
        after = reader.read(*columns).get(pair.criterion)
        pairs.append(Pair(pair.answer, pair.criterion, pair.label, pair.before, after, trial))
    return pairs


def overall_tallies(drafts: Sequence[RubricDraft], answers: Iterable[LabelledAnswer]) -> dict[str, Tally]:
    """By the id of each tried draft, how it does on the labels of whole answers. It takes one query."""
    labels = {answer.key: answer.labels[OVERALL] for answer in answers if OVERALL in answer.labels}
    verdicts = defaultdict(list)
    trials = Trial.objects.filter(run__in=[draft.run_id for draft in drafts])
    for _, run_id, judge_passed in sorted(trials.values_list("pk", "run", "judge_passed")):
        verdicts[run_id].append(judge_passed)
    tallies = {draft.pk: Tally() for draft in drafts}
    for draft in drafts:
        for key, verdict in zip(draft.answer_keys, verdicts[draft.run_id], strict=True):
            if key in labels:
                tallies[draft.pk].add(labels[key], verdict)
    return tallies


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
