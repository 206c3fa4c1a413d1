"""A judge's standing: how often one rubric with one judge model has agreed with people, over all runs.

A label counts for the judge of the trial that it was given on, if its answer was drawn at random or its whole
run was labelled. Labels that are older than a rubric do not count for it, because it may have been tuned on them.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Exists, OuterRef
from django.utils.functional import cached_property

from evals_app.models import Label, PackRun, ReviewDraw, Run, Trial
from evals_app.models.runs import ACTIVE
from harnesses_app.lib.text import Json

NOT_CHECKED = "not checked yet"
# A judge that passes everything agrees often when most answers are good, so its misses are named.
MIN_MISSES_NAMED = 2


class Pair(NamedTuple):
    """The judge's verdict on one answer, and the label in force."""

    judge_passed: bool
    person_passed: bool


@dataclass(frozen=True)
class Standing:
    """For all the rubrics behind one result."""

    rubrics: int
    unchecked_rubrics: int
    labelled: int = 0
    agreed: int = 0
    # The answers that people failed, and how many of those the judge passed.
    bad: int = 0
    passed_bad: int = 0
    # Only while it is not checked: the labels that its answers have from before, and how many of them it matches.
    earlier_labels: int = 0
    earlier_agreed: int = 0

    @property
    def is_lenient(self) -> bool:
        return self.passed_bad >= MIN_MISSES_NAMED and 2 * self.passed_bad > self.bad

    @property
    def headline(self) -> str:
        return f"agreed with people on {self.agreed:,} of {self.labelled:,}" if self.labelled else NOT_CHECKED

    @property
    def caveat(self) -> str:
        """What follows the headline, with its punctuation."""
        words = ""
        if self.earlier_labels:
            words = f", though it matches {self.earlier_agreed:,} of {self.earlier_labels:,} earlier labels"
        if self.is_lenient:
            words = f", but passed {self.passed_bad:,} of the {self.bad:,} that they failed"
        if self.labelled and self.unchecked_rubrics:
            words += f"; {self.unchecked_rubrics:,} of its {self.rubrics:,} rubrics had no check"
        return words

    def __str__(self) -> str:
        return self.headline + self.caveat

    def as_json(self) -> Json:
        return {
            "text": str(self),
            "labelled": self.labelled,
            "agreed": self.agreed,
            "rubrics": self.rubrics,
            "unchecked_rubrics": self.unchecked_rubrics,
        }


class _Labels(NamedTuple):
    """An organisation's labels on whole answers."""

    # By answer key: whether the label in force is a pass.
    verdicts: dict[str, bool]
    # By judge key and answer key: the judge's verdict on the trial that was labelled, and that trial's run.
    given: dict[tuple[str, str], tuple[bool, str]]


class Standings:
    """Reads the organisation's labels at most once, so make a new one for each request or report."""

    def __init__(self, org_id: str) -> None:
        self.org_id = org_id
        self._judge_keys: dict[int, set[str]] = {}
        self._earlier: dict[int, dict[tuple[str, str], Pair]] = defaultdict(dict)

    def of_keys(self, judge_keys: Collection[str], earlier: Collection[Pair] = ()) -> Standing:
        pairs = [pair for key in judge_keys for pair in self._pairs.get(key, ())]
        unchecked = sum(key not in self._pairs for key in judge_keys)
        if not pairs:
            matches = sum(pair.judge_passed == pair.person_passed for pair in earlier)
            return Standing(len(judge_keys), unchecked, earlier_labels=len(earlier), earlier_agreed=matches)
        on_bad = [pair.judge_passed for pair in pairs if not pair.person_passed]
        agreed = sum(pair.judge_passed == pair.person_passed for pair in pairs)
        return Standing(len(judge_keys), unchecked, len(pairs), agreed, len(on_bad), sum(on_bad))

    def of_trial(self, trial: Trial) -> Standing | None:
        """None if the judge gave no verdict on it."""
        return None if trial.judge_passed is None else self.of_keys([trial.judge_key])

    def of_pack_runs(self, pack_runs: Collection[PackRun]) -> Standing | None:
        """None if the judge gave no verdict in any of them."""
        self.prepare(pack_runs)
        judge_keys = {key for each in pack_runs for key in self._judge_keys[each.pk]}
        earlier = {key: pair for each in pack_runs for key, pair in self._earlier[each.pk].items()}
        return self.of_keys(judge_keys, earlier.values()) if judge_keys else None

    def json_of(self, pack_runs: Collection[PackRun]) -> Json | None:
        standing = self.of_pack_runs(pack_runs)
        return standing.as_json() if standing else None

    def latest_run_labelled(self, judge_keys: Collection[str]) -> str | None:
        """The id of the run in which one of these judges last got a label that counts."""
        runs = [run_id for (key, _), (_, run_id) in self._counted.items() if key in judge_keys]
        return runs[-1] if runs else None

    def prepare(self, pack_runs: Iterable[PackRun]) -> None:
        """Read what these need in a fixed number of queries. Call it before going through a list."""
        unread = [each for each in pack_runs if each.pk not in self._judge_keys]
        self._judge_keys |= {each.pk: set() for each in unread}
        ids = [each.pk for each in unread if _may_be_judged(each)]
        if not ids:
            return
        judged = Trial.objects.filter(pack_run__in=ids, judge_passed__in=[True, False])
        for pack_run, judge_key in judged.values_list("pack_run", "judge_key").distinct():
            self._judge_keys[pack_run].add(judge_key)
        unchecked = [
            pk for pk in ids if self._judge_keys[pk] and self._judge_keys[pk].isdisjoint(self._pairs.keys())
        ]
        if unchecked and self._labels.verdicts:
            self._read_earlier_labels(unchecked)

    def _read_earlier_labels(self, pack_runs: list[int]) -> None:
        verdicts, given = self._labels
        labels = Label.objects.filter(org=self.org_id, answer_key=OuterRef("answer_key"), criterion="")
        trials = Trial.objects.filter(Exists(labels), pack_run__in=pack_runs).exclude(judge_key="")
        rows = trials.values_list("pack_run", "judge_key", "answer_key", "judge_passed").order_by("pk")
        for pack_run, judge_key, answer_key, judge_passed in rows:
            if answer_key in verdicts and (judge_key, answer_key) not in given:
                self._earlier[pack_run][judge_key, answer_key] = Pair(
                    bool(judge_passed), verdicts[answer_key]
                )

    @cached_property
    def _labels(self) -> _Labels:
        rows = Label.objects.filter(org=self.org_id, criterion="", undone_at=None).order_by("pk")
        columns = ("trial__answer_key", "trial__judge_key", "trial__judge_passed", "trial__run")
        labels = _Labels({}, {})
        for row in rows.values_list("answer_key", "verdict", *columns):
            answer_key, verdict, answer_now, judge_key, judge_passed, run_id = row
            labels.verdicts[answer_key] = verdict == "pass"
            # A retry may have given the trial another answer.
            if judge_key and answer_now == answer_key:
                labels.given[judge_key, answer_key] = (judge_passed, run_id)
        return labels

    @cached_property
    def _counted(self) -> Mapping[tuple[str, str], tuple[bool, str]]:
        """Those of the given labels that are a fair sample."""
        given = self._labels.given
        if not given:
            return {}
        draws = ReviewDraw.objects.filter(run__org=self.org_id)
        drawn = set(draws.values_list("trial__judge_key", "trial__answer_key"))
        whole_runs = self._wholly_labelled({run_id for key, (_, run_id) in given.items() if key not in drawn})
        return {key: found for key, found in given.items() if key in drawn or found[1] in whole_runs}

    def _wholly_labelled(self, run_ids: set[str]) -> set[str]:
        labels = Label.objects.filter(
            org=self.org_id,
            answer_key=OuterRef("answer_key"),
            criterion="",
            undone_at=None,
            trial__judge_key=OuterRef("judge_key"),
        )
        unlabelled = Trial.objects.filter(~Exists(labels), run=OuterRef("pk")).exclude(judge_key="")
        runs = Run.objects.filter(~Exists(unlabelled), pk__in=run_ids).exclude(status__in=ACTIVE)
        return set(runs.values_list("pk", flat=True))

    @cached_property
    def _pairs(self) -> Mapping[str, list[Pair]]:
        """By judge key, with each answer once."""
        pairs: dict[str, list[Pair]] = {}
        for (judge_key, answer_key), (judge_passed, _) in self._counted.items():
            pairs.setdefault(judge_key, []).append(Pair(judge_passed, self._labels.verdicts[answer_key]))
        return pairs


def _may_be_judged(pack_run: PackRun) -> bool:
    """A pack run has its figures once it has stopped. If they hold no judge's score, there is nothing to read."""
    has_figures = pack_run.pass_rate is not None and pack_run.done == pack_run.trial_count
    return pack_run.mean_score is not None or not has_figures
