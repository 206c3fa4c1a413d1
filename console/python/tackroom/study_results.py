"""What `compare` and `experiment` return. Each attribute is a key of the JSON that the command prints.

One that was stopped early has only its verdict, summary and exit code, so the other attributes have defaults.
"""

from typing import Literal

from tackroom.results import Json, Record, Result


class Side(Record):
    """The baseline's or the candidate's figures, over the cases that were compared."""

    label: str
    models: list[str]
    harnesses: list[str]
    pass_rate: float | None
    interval: list[float] | None
    median_ms: float | None
    cost_per_trial_usd: float | None


class Tally(Record):
    passes: int
    trials: int
    ungraded: int


class ComparedCase(Record):
    pack: str
    case: str
    name: str
    state: str
    is_blocking: bool
    baseline: Tally | None
    candidate: Tally | None
    baseline_recheck: Tally | None
    candidate_recheck: Tally | None
    baseline_trial_id: str | None
    candidate_trial_id: str | None
    p_value: float | None
    reason: str | None


class _StudyResult(Result):
    summary: str
    reasons: list[str] = []
    notes: list[str] = []
    # The number of cases that every side or arm graded.
    compared: int = 0
    can_resume: bool = False
    judge_standing: Json | None = None
    report_path: str | None = None

    def _details(self) -> list[str]:
        return [*(reason for reason in self.reasons if reason not in self.summary), *self.notes]


class ComparisonResult(_StudyResult):
    verdict: Literal["worse", "incomplete", "better", "no_difference_found", "no_worse"]
    comparison_id: str | None = None
    baseline: Side | None = None
    candidate: Side | None = None
    baseline_run_id: str | None = None
    candidate_run_id: str | None = None
    recheck_run_ids: list[str] = []
    p_worse: float | None = None
    p_better: float | None = None
    missable_drop: float | None = None
    can_explain: bool = False
    cases: list[ComparedCase] = []
    measures: list[Json] = []
    # The names of the cases in each state.
    regressed: list[str] = []
    fixed: list[str] = []
    suspect: list[str] = []
    ungraded: list[str] = []
    still_failing: list[str] = []
    new: list[str] = []
    checks_changed: list[str] = []
    removed: list[str] = []
    cleared: list[str] = []
    lower: list[str] = []
    # Only with a tolerance.
    tolerance: float | None = None
    trials_used: int | None = None
    cost_usd: float | None = None
    evidence: Json | None = None
    still_needed: Json | None = None


class Arm(Record):
    # Its letter.
    arm: str
    label: str
    side: str
    model: str
    harness: str
    agent: str
    run_id: str
    pass_rate: float | None
    interval: list[float] | None
    scores: dict[str, float]
    score_trials: dict[str, int]
    graded_trials: int
    ungraded: dict[str, int]
    has_errors: bool
    cost_usd: float | None
    judge_cost_usd: float | None
    user_cost_usd: float | None
    cost_of_100_usd: float | None
    median_ms: float | None
    p95_ms: float | None
    is_best: bool
    is_worse_than_best: bool
    is_cheapest: bool
    p_worse: float | None


class ExperimentResult(_StudyResult):
    verdict: Literal["complete", "incomplete"]
    experiment_id: str | None = None
    arms: list[Arm] = []
    # The letters of the arm with the highest pass rate, and of the cheapest that was not shown to be worse.
    best: str | None = None
    cheapest: str | None = None
    missable_gap: float | None = None
    level: float | None = None
    packs: list[str] = []
    judges: list[str] = []
    cases: list[Json] = []
