"""Which of an organisation's labels count for a judge's standing.

A label counts for the judge of the trial that it was given on. So those that are older than a rubric do not count
for it, since it may have been tuned on them. It counts only if chance picked it, or its whole run was labelled.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from django.db.models import Count, Exists, Max, OuterRef

from evals_app.labels.sample import place_of
from evals_app.models import Label, ReviewDraw, Run, Trial
from evals_app.models.runs import ACTIVE

ORGANISATIONS_CACHED = 16
# A judge as `judge_identity` gives it, and an answer's key.
JudgedAnswer = tuple[str, str]


class Pair(NamedTuple):
    """The judge's verdict on one answer, and the label in force."""

    judge_passed: bool
    person_passed: bool


@dataclass(frozen=True)
class StandingLabels:
    """Requests share one of these for as long as it is true, so do not change it."""

    org_id: str
    # It changes whenever any of the rest may have.
    state: tuple[object, ...]
    # By answer key, whether the label in force is a pass.
    verdicts: Mapping[str, bool]
    # Each judge with each answer that was labelled under it, whether or not that label counts.
    given: Collection[JudgedAnswer]
    # By judge: the answers that count, and the number and run of the newest of their labels.
    pairs: Mapping[str, Counter[Pair]]
    newest: Mapping[str, tuple[int, str]]

    def latest_run(self, judges: Collection[str]) -> str | None:
        """The id of the run in which one of these judges last got a label that counts."""
        found = [self.newest[judge] for judge in judges if judge in self.newest]
        return max(found)[1] if found else None


class _Row(NamedTuple):
    """A label, with the trial that it was given on."""

    pk: int
    answer_key: str
    verdict: str
    trial: int
    answer_key_now: str
    judge_key: str
    judge_passed: bool | None
    pack_run: int
    run_id: str


def judge_identity(judge_key: str, pack_run: int) -> str:
    """An imported run does not say what its rubric was, so its judge is taken to be that run's alone."""
    return judge_key or str(pack_run)


def standing_labels(org_id: str) -> StandingLabels:
    """The labels are read again only after one was given or undone, or a labelled run was retried or deleted."""
    labels = Label.objects.filter(org=org_id).aggregate(Count("pk"), Count("undone_at"), Max("created_at"))
    label_state = tuple(labels.values())
    runs = Run.objects.filter(pk__in=_labelled_runs(org_id, label_state))
    run_state = tuple(runs.aggregate(Count("finished_at"), Max("finished_at")).values())
    return _read(org_id, label_state + run_state)


@lru_cache(maxsize=ORGANISATIONS_CACHED)
def _labelled_runs(org_id: str, state: tuple[object, ...]) -> frozenset[str]:
    labels = Label.objects.filter(org=org_id, trial__isnull=False)
    return frozenset(labels.values_list("trial__run", flat=True).distinct())


@lru_cache(maxsize=ORGANISATIONS_CACHED)
def _read(org_id: str, state: tuple[object, ...]) -> StandingLabels:
    labels = Label.objects.filter(org=org_id, criterion="", undone_at=None)
    of_trial = [f"trial__{name}" for name in ("answer_key", "judge_key", "judge_passed", "pack_run", "run")]
    rows = sorted(map(_Row._make, labels.values_list("pk", "answer_key", "verdict", "trial", *of_trial)))
    verdicts = {row.answer_key: row.verdict == "pass" for row in rows}
    # A retry may have given a trial another answer since it was labelled.
    given = [
        ((judge_identity(row.judge_key, row.pack_run), row.answer_key), row)
        for row in rows
        if row.judge_passed is not None and row.answer_key_now == row.answer_key
    ]
    pairs: dict[str, Counter[Pair]] = defaultdict(Counter)
    newest: dict[str, tuple[int, str]] = {}
    for (judge, answer_key), row in _fair_sample(org_id, given, verdicts).items():
        pairs[judge][Pair(bool(row.judge_passed), verdicts[answer_key])] += 1
        newest[judge] = max(newest.get(judge, (0, "")), (row.pk, row.run_id))
    return StandingLabels(org_id, state, verdicts, {key for key, _ in given}, dict(pairs), newest)


def _fair_sample(
    org_id: str, given: list[tuple[JudgedAnswer, _Row]], labelled: Collection[str]
) -> dict[JudgedAnswer, _Row]:
    """The labels that count, with each answer once for each judge."""
    if not given:
        return {}
    draws = ReviewDraw.objects.filter(run__org=org_id, criterion="", is_skipped=False)
    columns = ("run", "trial", "answer_key", "trial__judge_key", "trial__judge_passed", "trial__pack_run")
    drawn = set()
    # How far down its random order review has come, in each run and group.
    reached: dict[tuple[str, bool | None], int] = defaultdict(lambda: -1)
    for run_id, trial, answer_key, judge_key, group, pack_run in draws.values_list(*columns):
        if answer_key in labelled:
            drawn.add((judge_identity(judge_key, pack_run), answer_key))
            reached[run_id, group] = max(reached[run_id, group], place_of(run_id, trial))
    counted, chosen = {}, []
    for key, row in given:
        # Review passes over an answer that has a label. To leave those out would hide the judge's known mistakes.
        if key in drawn or place_of(row.run_id, row.trial) <= reached[row.run_id, row.judge_passed]:
            counted[key] = row
        else:
            chosen.append((key, row))
    whole_runs = _wholly_labelled(org_id, {row.run_id for _, row in chosen})
    return counted | {key: row for key, row in chosen if row.run_id in whole_runs}


def _wholly_labelled(org_id: str, run_ids: set[str]) -> set[str]:
    """Those of the runs in which every judged answer was labelled under the judge that it has there."""
    labels = Label.objects.filter(
        org=org_id,
        answer_key=OuterRef("answer_key"),
        criterion="",
        undone_at=None,
        trial__judge_key=OuterRef("judge_key"),
    )
    unlabelled = Trial.objects.filter(~Exists(labels), run=OuterRef("pk"), judge_passed__isnull=False)
    runs = Run.objects.filter(~Exists(unlabelled), pk__in=run_ids).exclude(status__in=ACTIVE)
    return set(runs.values_list("pk", flat=True))
