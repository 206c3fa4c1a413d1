"""A judge's standing: how often one rubric with one judge model has agreed with people, over all runs."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from django.db.models import Exists, OuterRef

from evals_app.agreement.standing_labels import Pair, StandingLabels, judge_identity
from evals_app.models import Label, PackRun, Trial
from harnesses_app.lib.text import Json

NOT_CHECKED = "not checked yet"
# A judge that passes everything agrees often when most answers are good, so its misses are named.
MIN_MISSES_NAMED = 2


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
        return self.passed_bad >= MIN_MISSES_NAMED and 3 * self.passed_bad >= self.bad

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
            words += f" (no labels yet for {self.unchecked_rubrics:,} of {self.rubrics:,} rubrics)"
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


class Standings:
    """Reads the organisation's labels at most once, so make a new one for each request or report."""

    def __init__(self, org_id: str) -> None:
        self.labels = StandingLabels(org_id)
        # Both are by the id of a pack run.
        self._judges: dict[int, set[str]] = {}
        self._earlier: dict[int, dict[tuple[str, str], Pair]] = defaultdict(dict)

    def of_judges(self, judges: Collection[str], earlier: Collection[Pair] = ()) -> Standing:
        """Each judge is given as `judge_identity` gives it."""
        by_judge = self.labels.pairs
        pairs = [pair for judge in judges for pair in by_judge.get(judge, ())]
        unchecked = sum(judge not in by_judge for judge in judges)
        if not pairs:
            return Standing(
                len(judges), unchecked, earlier_labels=len(earlier), earlier_agreed=_agreed(earlier)
            )
        on_bad = [pair.judge_passed for pair in pairs if not pair.person_passed]
        return Standing(len(judges), unchecked, len(pairs), _agreed(pairs), len(on_bad), sum(on_bad))

    def of_trial(self, trial: Trial) -> Standing | None:
        """None if the judge gave no verdict on it."""
        if trial.judge_passed is None:
            return None
        return self.of_judges([judge_identity(trial.judge_key, trial.pack_run_id)])

    def of_pack_runs(self, pack_runs: Collection[PackRun]) -> Standing | None:
        """None if the judge gave no verdict in any of them."""
        self.prepare(pack_runs)
        judges = {judge for each in pack_runs for judge in self._judges[each.pk]}
        earlier = {key: pair for each in pack_runs for key, pair in self._earlier[each.pk].items()}
        return self.of_judges(judges, earlier.values()) if judges else None

    def json_of(self, pack_runs: Collection[PackRun]) -> Json | None:
        standing = self.of_pack_runs(pack_runs)
        return standing.as_json() if standing else None

    def json_of_trial(self, trial: Trial) -> Json | None:
        standing = self.of_trial(trial)
        return standing.as_json() if standing else None

    def latest_run_labelled(self, pack_runs: Collection[PackRun]) -> str | None:
        """The id of the run in which a judge of these pack runs last got a label that counts."""
        self.prepare(pack_runs)
        return self.labels.latest_run({judge for each in pack_runs for judge in self._judges[each.pk]})

    def prepare(self, pack_runs: Iterable[PackRun]) -> None:
        """Read what these need in a fixed number of queries. Call it before going through a list."""
        unread = [each for each in pack_runs if each.pk not in self._judges]
        self._judges |= {each.pk: set() for each in unread}
        ids = [each.pk for each in unread if _may_be_judged(each)]
        if not ids:
            return
        judged = Trial.objects.filter(pack_run__in=ids, judge_passed__isnull=False)
        for pack_run, judge_key in judged.values_list("pack_run", "judge_key").distinct():
            self._judges[pack_run].add(judge_identity(judge_key, pack_run))
        with_judge = [pk for pk in ids if self._judges[pk]]
        unchecked = [pk for pk in with_judge if not self._judges[pk] & self.labels.pairs.keys()]
        if unchecked and self.labels.verdicts:
            self._read_earlier_labels(unchecked)

    def _read_earlier_labels(self, pack_runs: list[int]) -> None:
        """The labels on these pack runs' answers that were given under another judge."""
        labels = Label.objects.filter(org=self.labels.org_id, answer_key=OuterRef("answer_key"), criterion="")
        trials = Trial.objects.filter(Exists(labels), pack_run__in=pack_runs, judge_passed__isnull=False)
        rows = trials.values_list("pack_run", "judge_key", "answer_key", "judge_passed").distinct()
        for pack_run, judge_key, answer_key, judge_passed in sorted(rows):
            key = (judge_identity(judge_key, pack_run), answer_key)
            if answer_key in self.labels.verdicts and key not in self.labels.given:
                self._earlier[pack_run][key] = Pair(bool(judge_passed), self.labels.verdicts[answer_key])


def _agreed(pairs: Iterable[Pair]) -> int:
    return sum(pair.judge_passed == pair.person_passed for pair in pairs)


def _may_be_judged(pack_run: PackRun) -> bool:
    """A pack run has its figures once it has stopped. If they hold no judge's score, there is nothing to read."""
    has_figures = pack_run.pass_rate is not None and pack_run.done == pack_run.trial_count
    return pack_run.mean_score is not None or not has_figures
