"""What a comparison with a tolerance keeps in `Study.evidence`."""

from dataclasses import dataclass, field
from functools import cache
from typing import Self

from pydantic import TypeAdapter

from evals_app.models import Study
from evals_app.statistics.pair_queue import PairQueue
from evals_app.statistics.tolerance import ToleranceTest
from evals_app.statistics.tolerance_forecast import default_budget
from evals_app.trials.snapshot import MAX_TRIALS
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json, counted

# Of both sides together, each of which is one run.
MOST_TRIALS = 2 * MAX_TRIALS


@dataclass(frozen=True)
class Budget:
    trials: int | None
    cost_usd: float | None

    @classmethod
    def chosen(cls, max_trials: int | None, max_cost: float | None, cases: int, tolerance: float) -> Self:
        """The user's limits, or the default if there are none."""
        if max_trials == 1:
            raise UserError(
                "A comparison with a tolerance runs trials in pairs, so allow at least 2.", field="max_trials"
            )
        if max_trials is None and max_cost is None:
            max_trials = default_budget(cases, tolerance)
        return cls(max_trials and min(max_trials, MOST_TRIALS), max_cost)

    def __str__(self) -> str:
        limits = [self.trials and counted(self.trials, "trial"), self.cost_usd and f"${self.cost_usd:,.6g}"]
        return " or ".join(limit for limit in limits if limit)


@dataclass
class Evidence:
    queue: PairQueue
    # As it was last given, at the start or to a resume.
    budget: Budget
    # The most trials that the two runs may have together.
    trial_limit: int
    # The dollars that they may spend since they were last started or resumed.
    cost_limit: float | None
    # About the budget that it started with.
    warnings: list[str] = field(default_factory=list)
    # Its runs' trials, without those that have not finished.
    trials_used: int = 0
    # How much of `cost_limit` was spent when it last stopped.
    spent_usd: float = 0
    # The trials that had started by the time that they were no longer needed.
    unneeded: list[int] = field(default_factory=list)
    # The first trial that was drawn after the rounds.
    first_recheck: int | None = None
    # By id, the outcome and error code of each ungraded trial, since a retry would change its row.
    ungraded: dict[int, tuple[str, str]] = field(default_factory=dict)
    # When it was last resumed, as a Unix time.
    resumed_at: float = 0

    @property
    def test(self) -> ToleranceTest:
        return self.queue.test

    @property
    def can_go_on(self) -> bool:
        return bool(self.test.round_size) and (not self.test.verdict or self._is_paused) and self._has_room

    @property
    def _is_paused(self) -> bool:
        return self.test.pause is not None and not self.test.is_worse

    @property
    def _has_room(self) -> bool:
        return self.trials_used + 2 <= MOST_TRIALS

    def as_json(self) -> Json:
        return dict(_adapter().dump_python(self, mode="json"))


def has_tolerance(study: Study) -> bool:
    return study.evidence is not None


def read_evidence(study: Study) -> Evidence:
    return _adapter().validate_python(study.evidence)


def can_resume(study: Study) -> bool:
    """Whether it has stopped without a verdict, and more trials could give it one."""
    return has_tolerance(study) and study.verdict == "incomplete" and read_evidence(study).can_go_on


@cache
def _adapter() -> TypeAdapter[Evidence]:
    return TypeAdapter(Evidence)
