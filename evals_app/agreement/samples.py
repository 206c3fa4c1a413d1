"""Choosing the labels that a run's figures may be made from, and the groups that they are weighted by."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from django.db.models import BigIntegerField, Case, Count, OuterRef, QuerySet, Subquery, When

from evals_app.agreement.judged_run import Grade, JudgedRun, LabelledTrial
from evals_app.labels.lookup import has_label
from evals_app.labels.sample import drawn_trials, reviewable_trials
from evals_app.models import Run, Trial
from evals_app.statistics.agreement import MIN_LABELS, Group, Verdicts, labels_needed

# How far back a regrade of a regrade looks for labels.
MAX_SOURCES = 20
# The share of a regrade's judged trials that its source's judge may have left unjudged, so that none could be drawn.
MAX_UNDRAWABLE = 0.05


class Basis(StrEnum):
    # Every judged trial has a label.
    ALL = "all"
    DRAWN = "drawn"
    # They were drawn in the run that this one regrades.
    SOURCE = "source"


@dataclass(frozen=True)
class Sample:
    """Its groups are the verdicts of the judge in the run where it was drawn. None is for trials that had none."""

    judged: JudgedRun
    criterion: str
    basis: Basis
    run_id: str
    # The number of trials for each group and grade.
    population: Counter[tuple[bool | None, Grade]]
    trials: list[tuple[bool, LabelledTrial]]
    # A run whose answers all have a label has figures, so it never needs more labels than it lacks.
    most_needed: int = MIN_LABELS

    def split(self, part_of: Callable[[Grade], str]) -> dict[str, "Sample"]:
        """A sample for each part of the run, such as a pack."""
        parts: dict[str, Sample] = {}
        for (group, grade), count in self.population.items():
            empty = replace(self, population=Counter(), trials=[])
            parts.setdefault(part_of(grade), empty).population[group, grade] = count
        for group, trial in self.trials:
            parts[part_of(trial.grade)].trials.append((group, trial))
        return parts

    def groups(self) -> dict[bool | None, Group]:
        groups = {True: Group(), False: Group(), None: Group()}
        can_pass = {}
        for (group, grade), count in self.population.items():
            # Checks have no bearing on a single criterion.
            can_pass[grade] = bool(self.criterion) or self.judged.can_pass(grade)
            groups[group].size += count
            groups[group].ruled_out += 0 if can_pass[grade] else count
        labels = self.judged.labels[self.criterion]
        for group, trial in self.trials:
            judge_passed = bool(self.judged.verdict(trial.grade, self.criterion))
            person_passed = labels[trial.answer_key].has_passed
            groups[group].sample.append(Verdicts(judge_passed, person_passed, can_pass[trial.grade]))
        return groups

    @property
    def is_representative(self) -> bool:
        """Whether nearly all its trials could have been drawn."""
        undrawable = sum(count for (group, _), count in self.population.items() if group is None)
        return undrawable <= MAX_UNDRAWABLE * self.population.total()

    @property
    def labels_needed(self) -> int:
        groups = self.groups()
        if self.is_representative:
            del groups[None]
        return min(labels_needed(list(groups.values())), self.most_needed)


def best_sample(judged: JudgedRun, criterion: str = "") -> Sample:
    """The run's own labels if they are enough. Otherwise those of a source, or else the sample that lacks fewest."""
    best = own_sample(judged, criterion)
    if best.labels_needed and judged.labels[criterion]:
        for source in _sources(judged.run):
            sample = _sample_of_source(judged, criterion, source)
            if sample.trials and sample.is_representative and sample.labels_needed < best.labels_needed:
                best = sample
            if not best.labels_needed:
                break
    return best


def own_sample(judged: JudgedRun, criterion: str = "") -> Sample:
    run, labelled = judged.run, judged.labelled(criterion)
    population: Counter[tuple[bool | None, Grade]] = Counter()
    for grade, count in judged.judged.items():
        if judged.verdict(grade, criterion) is not None:
            population[grade.judge_passed, grade] = count
    basis = Basis.DRAWN
    if run.is_active:
        # The trials that finish first are not a random sample.
        labelled = []
    elif labelled and len(labelled) == population.total():
        basis = Basis.ALL
    elif labelled:
        drawn = set(drawn_trials(run, criterion).values_list("pk", flat=True))
        labelled = [trial for trial in labelled if trial.pk in drawn]
    trials = [(bool(trial.grade.judge_passed), trial) for trial in labelled]
    sample = Sample(judged, criterion, basis, run.pk, population, trials)
    if sample.labels_needed and not run.is_active and (unlabelled := count_unlabelled(run, criterion)):
        return replace(sample, most_needed=unlabelled)
    return sample


def count_unlabelled(run: Run, criterion: str) -> int:
    """The judged answers that have no label, up to MIN_LABELS. Repeats that gave one answer count once."""
    trials = reviewable_trials(run, criterion).filter(judge_passed__isnull=False)
    answers = trials.filter(~has_label(run.org_id, criterion)).values("answer_key").distinct()
    return answers[:MIN_LABELS].count()


def _sources(run: Run) -> Iterator[Run]:
    """The run that this one regrades, and then that run's source."""
    for _ in range(MAX_SOURCES):
        if run.is_active or run.regrade_of is None:
            return
        run = run.regrade_of
        yield run


def _sample_of_source(judged: JudgedRun, criterion: str, source: Run) -> Sample:
    """The same answers as were drawn in the source, weighted by the groups that they were drawn from."""
    drawn = drawn_trials(source, criterion).filter(judge_passed__isnull=False)
    columns = ("pack_run__pack", "case", "repeat", "answer_key")
    group_of = {tuple(place): group for *place, group in drawn.values_list(*columns, "judge_passed")}
    sample = Sample(judged, criterion, Basis.SOURCE, source.pk, Counter(), [])
    if not group_of:
        return sample
    for trial in judged.labelled(criterion):
        place = (judged.pack_runs[trial.grade.pack_run].pack_id, trial.case, trial.repeat, trial.answer_key)
        if place in group_of:
            sample.trials.append((bool(group_of[place]), trial))
    grouped = _with_verdicts_of(source, judged)
    for group, *graded, count in grouped.values_list("group", *Grade._fields).annotate(Count("pk")):
        if judged.verdict(grade := Grade(*graded), criterion) is not None:
            sample.population[group, grade] = count
    return sample


def _with_verdicts_of(source: Run, judged: JudgedRun) -> QuerySet[Any]:
    """The regrade's trials, each with what the source's judge said about the same answer as its `group`."""
    by_pack = dict(source.pack_runs.values_list("pack", "pk"))
    # With the source's pack run named outright, each trial is found by its unique index.
    choices = [When(pack_run=pk, then=by_pack.get(each.pack_id, 0)) for pk, each in judged.pack_runs.items()]
    same = {name: OuterRef(name) for name in ("case", "repeat", "answer_key")}
    in_source = Trial.objects.filter(pack_run=OuterRef("source_pack_run"), **same)
    trials = judged.trials.alias(source_pack_run=Case(*choices, output_field=BigIntegerField()))
    return trials.annotate(group=Subquery(in_source.values("judge_passed")))
