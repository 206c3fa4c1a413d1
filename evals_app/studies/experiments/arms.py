"""One arm's trials, and its figures over the cases that the arms are compared on."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import ceil

from django.utils.functional import cached_property

from evals_app.grading.outcomes import GRADED
from evals_app.models import Study
from evals_app.statistics.intervals import PassCount, pack_interval
from evals_app.statistics.score_means import ScoreMeans
from evals_app.studies.sides import LIMITS, CaseKey, Packs, read_packs
from evals_app.trials import figures
from evals_app.trials.results import TrialSummary
from harnesses_app.lib.text import Json


@dataclass
class Arm:
    letter: str
    # What the study stored of it: its label, its side as it was written, and its run's id.
    side: Json
    packs: Packs

    @cached_property
    def by_case(self) -> dict[CaseKey, list[TrialSummary]]:
        return {
            (agent, name): trials
            for agent, pack in self.packs.items()
            for name, trials in pack.by_case.items()
        }

    @cached_property
    def passes(self) -> dict[CaseKey, PassCount]:
        """For the cases that have a graded trial."""
        return {
            (agent, name): count for agent, pack in self.packs.items() for name, count in pack.passes.items()
        }

    @cached_property
    def trials(self) -> list[TrialSummary]:
        return [trial for trials in self.by_case.values() for trial in trials]

    @cached_property
    def ungraded(self) -> Counter[str]:
        """How many of its trials were not graded, by error code."""
        return Counter(trial.error_code or "not_run" for trial in self.trials if trial.outcome not in GRADED)

    @property
    def has_errors(self) -> bool:
        """Whether any trial went ungraded for a reason other than the budget, which cuts all arms alike."""
        return any(code not in LIMITS for code in self.ungraded)

    @property
    def warnings(self) -> list[str]:
        """What was doubtful when its run was planned."""
        return [warning for pack in self.packs.values() for warning in pack.pack_run.run.warnings]

    def counts(self, cases: Sequence[CaseKey]) -> list[PassCount]:
        return [self.passes[key] for key in cases]

    def as_json(self, cases: Sequence[CaseKey]) -> Json:
        """Rates, scores and times are over `cases`. The totals spent are over all its trials."""
        graded = figures.graded(trial for key in cases for trial in self.by_case[key])
        interval = pack_interval(self.counts(cases))
        cost = figures.total_cost(trial.cost_usd for trial in graded)
        means = ScoreMeans()
        for trial in graded:
            means.add(trial.outcome, trial.named_scores)
        pack_runs = [pack.pack_run for pack in self.packs.values()]
        return {
            "arm": self.letter,
            "label": self.side["label"],
            "side": self.side["side"],
            "model": _listed(each.model for each in pack_runs),
            "harness": _listed(each.harness for each in pack_runs),
            "agent": _listed(each.snapshot["layers"][-1]["name"] for each in pack_runs),
            "run_id": self.side["run_id"],
            "pass_rate": interval and interval.rate,
            "interval": interval and [interval.low, interval.high],
            **means.figures(),
            "graded_trials": len(graded),
            "ungraded": dict(self.ungraded),
            "has_errors": self.has_errors,
            "cost_usd": figures.total_cost(trial.cost_usd for trial in self.trials),
            "judge_cost_usd": figures.total_cost(trial.judge_cost_usd for trial in self.trials),
            "user_cost_usd": figures.total_cost(trial.user_cost_usd for trial in self.trials),
            "cost_of_100_usd": 100 * cost / len(graded) if graded and cost is not None else None,
            "median_ms": figures.median_ms(graded),
            "p95_ms": _95th_percentile([trial.duration_ms for trial in graded]),
        }


def arms_of(study: Study) -> list[Arm]:
    return [
        Arm(letter, side, read_packs(study.pk, side["pack_runs"]))
        for letter, side in sorted(study.sides.items())
    ]


def _listed(names: Iterable[str]) -> str:
    """One name, unless the arm's packs differ in it."""
    return ", ".join(dict.fromkeys(names))


def _95th_percentile(values: list[int]) -> int | None:
    """By nearest rank, so it is a time that some trial took."""
    return sorted(values)[ceil(len(values) * 95 / 100) - 1] if values else None
