"""A judge's standing: how often one rubric with one judge model has agreed with people, over all runs."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from django.utils.functional import cached_property

from evals_app.agreement.pack_run_judges import PackRunJudges, judges_of, with_judge
from evals_app.agreement.standing_labels import Pair, StandingLabels, judge_identity, standing_labels
from evals_app.models import PackRun, Trial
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
    """Looks at the organisation's labels at most once, so make a new one for each request or report."""

    def __init__(self, org_id: str) -> None:
        self.org_id = org_id
        self._pack_runs: dict[int, PackRunJudges] = {}

    @cached_property
    def labels(self) -> StandingLabels:
        return standing_labels(self.org_id)

    def of_judges(self, judges: Collection[str], earlier: Collection[Pair] = ()) -> Standing:
        """Each judge is given as `judge_identity` gives it."""
        checked = [self.labels.pairs[judge] for judge in judges if judge in self.labels.pairs]
        unchecked = len(judges) - len(checked)
        if not checked:
            matches = _agreed(Counter(earlier))
            return Standing(len(judges), unchecked, earlier_labels=len(earlier), earlier_agreed=matches)
        pairs = sum(checked, Counter[Pair]())
        passed_bad = pairs[Pair(judge_passed=True, person_passed=False)]
        bad = passed_bad + pairs[Pair(judge_passed=False, person_passed=False)]
        return Standing(len(judges), unchecked, pairs.total(), _agreed(pairs), bad, passed_bad)

    def of_trial(self, trial: Trial) -> Standing | None:
        """None if the judge gave no verdict on it."""
        if trial.judge_passed is None:
            return None
        return self.of_judges([judge_identity(trial.judge_key, trial.pack_run_id)])

    def of_pack_runs(self, pack_runs: Collection[PackRun]) -> Standing | None:
        """None if the judge gave no verdict in any of them."""
        judges = self._judges(pack_runs)
        earlier = {key: pair for each in pack_runs for key, pair in self._pack_runs[each.pk].earlier.items()}
        return self.of_judges(judges, earlier.values()) if judges else None

    def json_of(self, pack_runs: Iterable[PackRun]) -> Json | None:
        standing = self.of_pack_runs(list(pack_runs))
        return standing.as_json() if standing else None

    def json_of_trial(self, trial: Trial) -> Json | None:
        standing = self.of_trial(trial)
        return standing.as_json() if standing else None

    def latest_run_labelled(self, pack_runs: Collection[PackRun]) -> str | None:
        """The id of the run in which a judge of these pack runs last got a label that counts."""
        return self.labels.latest_run(self._judges(pack_runs))

    def prepare(self, pack_runs: Iterable[PackRun]) -> None:
        """Read what these need in a fixed number of queries. Call it before going through a list."""
        unread = [each for each in pack_runs if each.pk not in self._pack_runs]
        if not unread:
            return
        self._pack_runs |= {each.pk: PackRunJudges() for each in unread}
        if candidates := with_judge(unread):
            self._pack_runs |= judges_of(candidates, self.labels)

    def _judges(self, pack_runs: Collection[PackRun]) -> set[str]:
        self.prepare(pack_runs)
        return {judge for each in pack_runs for judge in self._pack_runs[each.pk].judges}


def _agreed(pairs: Counter[Pair]) -> int:
    return sum(count for pair, count in pairs.items() if pair.judge_passed == pair.person_passed)
