"""A run's judged trials and their labels, read in a fixed number of queries."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from django.db.models import Count, Exists, Min, OuterRef, QuerySet
from django.utils.functional import cached_property

from evals_app.grading.findings import JUDGE_SCORE, Judgement
from evals_app.grading.outcomes import Outcome
from evals_app.models import Label, PackRun, Run, Trial, TrialDetail
from evals_app.runs.frozen import shared_frozen_pack
from evals_app.trials.frozen_pack import FrozenPack


class Grade(NamedTuple):
    """The columns that say how a trial was graded. A run has few different ones, so its trials are counted by them."""

    pack_run: int
    judge_key: str
    judge_passed: bool | None
    outcome: str
    failed_checks: str

    def has_failed(self, name: str) -> bool:
        return f"\n{' '.join(name.split())}\n" in self.failed_checks


class LabelledTrial(NamedTuple):
    pk: int
    case: str
    repeat: int
    answer_key: str
    grade: Grade


class LabelInForce(NamedTuple):
    pk: int
    has_passed: bool
    # Of the trial that it was given on.
    judge_key: str | None


class JudgedRun:
    def __init__(self, run: Run) -> None:
        self.run = run
        counts = run.trials.values_list(*Grade._fields).annotate(Count("pk"), Min("pk"))
        # How many trials have each grade that holds a judge's verdict, and how many have each of the others.
        self.judged: Counter[Grade] = Counter()
        self.others: Counter[Grade] = Counter()
        self._examples: dict[Grade, int] = {}
        for *columns, count, example in counts:
            grade = Grade(*columns)
            if grade.judge_passed is None:
                self.others[grade] = count
            else:
                self.judged[grade], self._examples[grade] = count, example

    @property
    def trials(self) -> QuerySet[Trial]:
        return self.run.trials.filter(judge_passed__isnull=False)

    @cached_property
    def pack_runs(self) -> dict[int, PackRun]:
        rows = self.run.pack_runs.select_related("pack", "version")
        return {each.pk: each for each in rows.defer("version__content", "pack__problems", "sealed_servers")}

    @cached_property
    def frozen_packs(self) -> dict[int, FrozenPack]:
        return {pk: shared_frozen_pack(each) for pk, each in self.pack_runs.items()}

    @cached_property
    def judgements(self) -> dict[Grade, Judgement]:
        """One trial's for each grade. It names the judge and the criteria, even in a run whose rubric is unknown."""
        details = TrialDetail.objects.filter(pk__in=self._examples.values())
        findings = dict(details.values_list("pk", "findings"))
        # A retry may have dropped a judgement since the trials were counted.
        return {
            grade: Judgement.from_json(findings[pk]["eval"] or {}) for grade, pk in self._examples.items()
        }

    def criteria(self, grade: Grade) -> Mapping[str, Judgement]:
        return self.judgements[grade].criteria or {}

    def verdict(self, grade: Grade, criterion: str) -> bool | None:
        """The judge's verdict on one criterion, or on the whole if that is blank. None if it gave none."""
        if not criterion:
            return grade.judge_passed
        if criterion not in self.criteria(grade):
            return None
        return grade.judge_passed or not grade.has_failed(criterion)

    def can_pass(self, grade: Grade) -> bool:
        """Whether the trial passes if the judge passes it. It does not if a check failed or could not be decided."""
        if grade.judge_passed:
            return grade.outcome == Outcome.PASS
        by_judge = sum(map(grade.has_failed, {JUDGE_SCORE, *self.criteria(grade)}))
        return len(grade.failed_checks.strip("\n").split("\n")) <= by_judge

    @cached_property
    def failed_unjudged(self) -> Counter[tuple[int, str]]:
        """By pack run and judge key, the trials that have a rubric but failed with no verdict, as an empty answer does."""
        counts: Counter[tuple[int, str]] = Counter()
        if self.judged and any(grade.outcome == Outcome.FAIL for grade in self.others):
            trials = self.run.trials.filter(outcome=Outcome.FAIL, judge_passed=None)
            for pack_run, case, count in trials.values_list("pack_run", "case").annotate(Count("pk")):
                frozen = self.frozen_packs[pack_run]
                if judge_key := frozen.judge_key(frozen.case(case)):
                    counts[pack_run, judge_key] += count
        return counts

    @cached_property
    def labels(self) -> dict[str, dict[str, LabelInForce]]:
        """By criterion and answer key."""
        answers = self.trials.values("answer_key")
        rows = Label.objects.filter(org=self.run.org_id, answer_key__in=answers, undone_at=None)
        labels: dict[str, dict[str, LabelInForce]] = defaultdict(dict)
        # Oldest first, so that the newest stays.
        for pk, criterion, answer_key, verdict, judge_key in sorted(
            rows.values_list("pk", "criterion", "answer_key", "verdict", "trial__judge_key")
        ):
            labels[criterion][answer_key] = LabelInForce(pk, verdict == "pass", judge_key)
        return labels

    @cached_property
    def _trials_with_any_label(self) -> list[LabelledTrial]:
        labels = Label.objects.filter(org=self.run.org_id, answer_key=OuterRef("answer_key"))
        rows = self.trials.filter(Exists(labels)).values_list(
            "pk", "case", "repeat", "answer_key", *Grade._fields
        )
        trials = (
            LabelledTrial(pk, case, repeat, key, Grade(*grade)) for pk, case, repeat, key, *grade in rows
        )
        # A run that is still going may have more trials by now than were counted.
        return sorted(trial for trial in trials if trial.grade in self.judged)

    def labelled(self, criterion: str) -> list[LabelledTrial]:
        """The trials that have both a verdict and a label on this criterion, or on the whole."""
        labels = self.labels[criterion]
        trials = self._trials_with_any_label if labels else []
        return [
            trial
            for trial in trials
            if trial.answer_key in labels and self.verdict(trial.grade, criterion) is not None
        ]
