"""What the API answers with. Views fill these keys, and the OpenAPI schema is made from them."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from evals_app.api.standing_shapes import StandingOut
from evals_app.grading.findings import Check, Judgement
from evals_app.grading.outcomes import Outcome
from evals_app.statistics.floor import FloorState
from evals_app.statistics.run_verdict import RunVerdict
from harnesses_app.api.base import list_of
from harnesses_app.api.shapes import Shape
from harnesses_app.lib.text import Json


def cursor_page_of(item: Any) -> type[BaseModel]:
    return list_of(item, next_cursor=str | None, next_url=str | None)


class ProblemOut(Shape):
    file: str
    line: int | None
    message: str
    is_error: bool


class PackOut(Shape):
    id: str = Field(description="The agent's id.")
    agent_id: str
    name: str
    source: Literal["files", "upload", "console"] | None = Field(
        description="Null when only its history is here."
    )
    version: str | None = Field(description="The digest of the current content.")
    case_count: int | None
    can_run: bool
    has_edits: bool = Field(description="It has edits from the console that the server's folder lacks.")
    baseline_run_id: str | None = Field(description="The pinned run.")
    problems: list[ProblemOut]
    created_at: datetime


class PackDetail(PackOut):
    cases: list[str]
    content: Json | None


class VersionOut(Shape):
    version: str
    case_count: int
    created_at: datetime


class _Totals(Shape):
    trial_count: int
    passed: int
    failed: int
    errors: int
    skipped: int
    forgiven: int = Field(description="Of the failed, those within min_pass_rate or min_pack_pass_rate.")
    forgiven_skips: int = Field(description="Of the skipped, those that allow_skips covers.")
    reused: int = Field(description="Trials with an earlier run's answer or verdict. Set when the run stops.")


class FloorOut(Shape):
    min_pack_pass_rate: float
    state: FloorState
    trials: int = Field(description="All the pack's trials, but for the skips that allow_skips covers.")
    needed: int = Field(description="How many of them must pass.")
    passed: int
    failed: int
    forgiven: int


class PackRunOut(_Totals):
    pack: str
    version: str
    model: str
    harness: str
    pass_rate: float | None
    pass_rate_low: float | None
    pass_rate_high: float | None
    mean_score: float | None
    judge_standing: StandingOut | None = Field(description="Null if nothing was judged.")
    scores: dict[str, float] = Field(description="Each score's mean over the graded trials that have it.")
    score_trials: dict[str, int] = Field(description="How many trials each mean is over.")
    floor: FloorOut | None = Field(description="Null without min_pack_pass_rate, and until the run stops.")
    median_ms: float | None
    cost_usd: float | None


class RunOut(_Totals):
    id: str
    status: Literal["queued", "running", "finished", "cancelled", "interrupted"]
    result: RunVerdict | None = Field(description="Null until it stops.")
    waiting_reason: str | None = Field(
        description="Set while no worker is alive, or a provider holds calls back."
    )
    purpose: str
    is_history: bool = Field(description="Published or imported, and so never run again.")
    is_pruned: bool
    packs: list[PackRunOut]
    judge_standing: StandingOut | None = Field(description="Null if nothing was judged.")
    options: Json
    warnings: list[str]
    regrade_of_id: str | None = Field(description="The run whose answers it graded again.")
    schedule_id: str | None
    git_commit: str | None
    git_branch: str | None
    ci_url: str | None
    created_by: str | None
    created_at: datetime
    finished_at: datetime | None


class TrialOut(Shape):
    id: str
    run_id: str
    pack: str
    case: str
    repeat: int
    outcome: Outcome | None = Field(description="Null until it is done.")
    error_code: str | None
    reason: str | None
    remedy: str | None = Field(description="What to do about the error code.")
    score: float | None = Field(description="The judge's. With criteria, their mean.")
    scores: dict[str, float]
    started_at: datetime | None
    duration_ms: int
    tokens: int
    cost_usd: float | None
    judge_cost_usd: float | None
    user_cost_usd: float | None = Field(description="The simulated user's.")
    reused_from: str | None = Field(description="The run that paid for its answer, or else for a verdict.")


class TrialDetailOut(TrialOut):
    model: str
    answer: str | None
    assertion_results: list[Check]
    eval: Judgement | None
    judge_standing: StandingOut | None = Field(description="Null if nothing was judged.")
    usage: Json | None
    judge_usage: Json | None
    user_usage: Json | None
    warnings: list[str]
    events: list[Json] = Field(description="The transcript. Empty once the run is pruned.")


class StudyOut(Shape):
    id: str
    status: Literal["running", "finished", "cancelled", "interrupted"]
    waiting_reason: str | None
    verdict: str | None = Field(
        description="worse, incomplete, better, no_difference_found or no_worse; explained or could_not_tell."
    )
    summary: str | None
    packs: list[str]
    baseline_run_id: str | None
    candidate_run_id: str | None
    created_by: str | None
    created_at: datetime
    finished_at: datetime | None


class StudyDetail(StudyOut):
    trials_done: int
    trial_count: int = Field(description="So far. Each round adds to it.")
    result: Json | None = Field(
        description="What the command's --json prints. Its keys are also given beside these."
    )


class Done(Shape):
    message: str


class ScheduleOut(Shape):
    id: str
    cron: str
    timezone: str
    description: str
    packs: list[str]
    options: Json
    is_enabled: bool
    next_at: datetime | None
    last_fired_at: datetime | None
    problem: str | None = Field(description="Why the last firing started no run.")
    created_by: str
    created_at: datetime


class WebhookOut(Shape):
    id: str
    name: str | None
    host: str
    events: list[str]
    is_enabled: bool
    created_at: datetime


class NewWebhookOut(WebhookOut):
    secret: str = Field(description="Signs each delivery. It is shown only now.")


class DeliveryOut(Shape):
    id: str
    event: str
    status: Literal["pending", "delivered", "failed"]
    attempts: int
    problem: str | None
    created_at: datetime
    body: Json
