"""The answers of a run that people have labelled, each once, with what the run's judge said of it."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from evals_app.labels.lookup import has_label
from evals_app.models import Label
from evals_app.models.runs import trial_id
from evals_app.packs.pack import Case, Rubric
from evals_app.rubric_drafts.run_rubrics import RunRubric
from evals_app.trials.results import stored_scores

# In place of a criterion's name, for a label or a verdict on the answer as a whole.
OVERALL = ""


class GivenLabel(NamedTuple):
    passed: bool
    note: str
    created_by: str


@dataclass(frozen=True, slots=True)
class LabelledAnswer:
    key: str
    trial: int
    case: Case
    # Both are keyed by criterion.
    labels: dict[str, GivenLabel]
    verdicts: dict[str, bool]
    first_labelled_at: datetime

    @property
    def trial_id(self) -> str:
        return trial_id(self.trial)


class VerdictReader:
    """Gives a rubric's verdicts from the columns of a trial's row."""

    def __init__(self, rubric: Rubric, labelled_criteria: Collection[str]) -> None:
        self._minimums = {
            call.name: call.min_score for call in rubric.calls if call.name in labelled_criteria
        }

    @staticmethod
    def columns(labelled_criteria: Collection[str]) -> tuple[str, ...]:
        """Most labels are on whole answers, and then no trial's scores need to be parsed."""
        has_criteria = any(name != OVERALL for name in labelled_criteria)
        return ("judge_passed", "scores", "score") if has_criteria else ("judge_passed",)

    def read(
        self, judge_passed: bool | None, scores: dict[str, float] | None = None, score: float | None = None
    ) -> dict[str, bool]:
        """By criterion. A judge that did not score everything has given no verdict."""
        if judge_passed is None:
            return {}
        named = stored_scores(scores, score)
        verdicts = {name: named[name] >= least for name, least in self._minimums.items() if name in named}
        return verdicts | {OVERALL: judge_passed}


def has_unlabelled_answers(rubric: RunRubric) -> bool:
    trials, ids = rubric.pack_run.trials.exclude(answer_key=""), set(rubric.scenario_ids)
    if len(ids) < len(rubric.frozen.pack.scenarios):
        positions = [at for at, case in enumerate(rubric.frozen.cases) if case.scenario.id in ids]
        trials = trials.filter(position__in=positions)
    return trials.filter(~has_label(rubric.run.org_id)).exists()


def labelled_answers(rubrics: Sequence[RunRubric]) -> list[list[LabelledAnswer]]:
    """For each of these rubrics of one pack run, in the order of their trials."""
    pack_run, frozen = rubrics[0].pack_run, rubrics[0].frozen
    in_use = Label.objects.filter(org=pack_run.run.org_id, undone_at=None)
    labels: dict[str, dict[str, GivenLabel]] = defaultdict(dict)
    first_labelled_at: dict[str, datetime] = {}
    rows = in_use.filter(answer_key__in=pack_run.trials.values("answer_key")).values_list(
        "pk", "answer_key", "criterion", "verdict", "note", "created_by", "created_at", "trial"
    )
    labelled_on = set()
    for _, key, criterion, verdict, note, created_by, created_at, trial in sorted(rows):
        labelled_on.add(trial)
        labels[key][criterion] = GivenLabel(verdict == Label.Verdict.PASS, note, created_by)
        first_labelled_at.setdefault(key, created_at)
    criteria = {criterion for given in labels.values() for criterion in given}
    readers = [VerdictReader(rubric.rubric, criteria) for rubric in rubrics]
    found: list[dict[str, LabelledAnswer]] = [{} for _ in rubrics]
    places: Mapping[str, int] = {
        name: at for at, rubric in enumerate(rubrics) for name in rubric.scenario_ids
    }
    trials = pack_run.trials.filter(answer_key__in=in_use.values("answer_key"))
    for pk, key, position, *columns in sorted(
        trials.values_list("pk", "answer_key", "position", *VerdictReader.columns(criteria))
    ):
        case = frozen.cases[position]
        place = places.get(case.scenario.id)
        if place is None or key not in labels:
            continue
        # Of the repeats that gave one answer, the one that was labelled stands for all, or else the first with a verdict.
        earlier = found[place].get(key)
        if earlier is None or not earlier.verdicts or pk in labelled_on:
            verdicts = readers[place].read(*columns)
            found[place][key] = LabelledAnswer(key, pk, case, labels[key], verdicts, first_labelled_at[key])
    return [list(answers.values()) for answers in found]
