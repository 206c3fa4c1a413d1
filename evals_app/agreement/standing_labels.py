"""Which of an organisation's labels count for a judge's standing.

A label counts for the judge of the trial that it was given on. So those that are older than a rubric do not count
for it, since it may have been tuned on them. It counts only if chance picked it, or its whole run was labelled.
"""

from collections.abc import Collection
from typing import NamedTuple

from django.db.models import Exists, OuterRef
from django.utils.functional import cached_property

from evals_app.labels.sample import place_of
from evals_app.models import Label, ReviewDraw, Run, Trial
from evals_app.models.runs import ACTIVE


class Pair(NamedTuple):
    """The judge's verdict on one answer, and the label in force."""

    judge_passed: bool
    person_passed: bool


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


class StandingLabels:
    """It makes three queries at most, however many judges are asked about."""

    def __init__(self, org_id: str) -> None:
        self.org_id = org_id

    @cached_property
    def _rows(self) -> list[_Row]:
        """Oldest first."""
        labels = Label.objects.filter(org=self.org_id, criterion="", undone_at=None)
        of_trial = [
            f"trial__{name}" for name in ("answer_key", "judge_key", "judge_passed", "pack_run", "run")
        ]
        return sorted(map(_Row._make, labels.values_list("pk", "answer_key", "verdict", "trial", *of_trial)))

    @cached_property
    def verdicts(self) -> dict[str, bool]:
        """By answer key, whether the label in force is a pass."""
        return {row.answer_key: row.verdict == "pass" for row in self._rows}

    @cached_property
    def given(self) -> set[tuple[str, str]]:
        """Each judge with each answer that was labelled under it."""
        return {key for key, _ in self._on_judged_trials}

    @cached_property
    def _on_judged_trials(self) -> list[tuple[tuple[str, str], _Row]]:
        # A retry may have given a trial another answer since it was labelled.
        rows = (
            row for row in self._rows if row.judge_passed is not None and row.answer_key_now == row.answer_key
        )
        return [((judge_identity(row.judge_key, row.pack_run), row.answer_key), row) for row in rows]

    @cached_property
    def _counted(self) -> dict[tuple[str, str], _Row]:
        """By judge and answer key, so that an answer counts once."""
        if not self._on_judged_trials:
            return {}
        drawn, reached = self._draws()
        counted, chosen = {}, []
        for key, row in self._on_judged_trials:
            # Review passes over an answer that has a label. To leave those out would hide the judge's known mistakes.
            if key in drawn or place_of(row.run_id, row.trial) <= reached.get(
                (row.run_id, row.judge_passed), -1
            ):
                counted[key] = row
            else:
                chosen.append((key, row))
        whole_runs = self._wholly_labelled({row.run_id for _, row in chosen})
        return counted | {key: row for key, row in chosen if row.run_id in whole_runs}

    def _draws(self) -> tuple[set[tuple[str, str]], dict[tuple[str, bool | None], int]]:
        """The judges and answers that review drew, and how far down its order it has come in each run and group."""
        draws = ReviewDraw.objects.filter(run__org=self.org_id, criterion="", is_skipped=False)
        columns = ("run", "trial", "answer_key", "trial__judge_key", "trial__judge_passed", "trial__pack_run")
        drawn = set()
        reached: dict[tuple[str, bool | None], int] = {}
        for run_id, trial, answer_key, judge_key, group, pack_run in draws.values_list(*columns):
            if answer_key in self.verdicts:
                drawn.add((judge_identity(judge_key, pack_run), answer_key))
                reached[run_id, group] = max(reached.get((run_id, group), 0), place_of(run_id, trial))
        return drawn, reached

    def _wholly_labelled(self, run_ids: set[str]) -> set[str]:
        """Those of the runs in which every judged answer was labelled under the judge that it has there."""
        labels = Label.objects.filter(
            org=self.org_id,
            answer_key=OuterRef("answer_key"),
            criterion="",
            undone_at=None,
            trial__judge_key=OuterRef("judge_key"),
        )
        unlabelled = Trial.objects.filter(~Exists(labels), run=OuterRef("pk"), judge_passed__isnull=False)
        runs = Run.objects.filter(~Exists(unlabelled), pk__in=run_ids).exclude(status__in=ACTIVE)
        return set(runs.values_list("pk", flat=True))

    @cached_property
    def pairs(self) -> dict[str, list[Pair]]:
        """By judge. One that has no label that counts is left out."""
        pairs: dict[str, list[Pair]] = {}
        for (judge, answer_key), row in self._counted.items():
            pairs.setdefault(judge, []).append(Pair(bool(row.judge_passed), self.verdicts[answer_key]))
        return pairs

    def latest_run(self, judges: Collection[str]) -> str | None:
        """The id of the run in which one of these judges last got a label that counts."""
        rows = [row for (judge, _), row in self._counted.items() if judge in judges]
        return max(rows).run_id if rows else None
