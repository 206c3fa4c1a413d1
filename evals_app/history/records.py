"""A finished run in the form that it travels in. Nothing in it is trusted, and nothing in it is ever run."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from evals_app.grading.findings import REUSE_RELAXATIONS, Check, Findings, Judgement, Whole
from evals_app.grading.outcomes import Outcome
from evals_app.packs.fields import Moment, Name
from evals_app.packs.received import ReceivedPack
from evals_app.runs.provenance import Provenance
from evals_app.runs.requests import MAX_PACKS
from evals_app.trials.results import Answer, Claim, Result
from evals_app.trials.snapshot import MAX_REPEAT, MAX_TRIALS, RunOptions, Snapshot
from harnesses_app.lib.ids import is_id
from harnesses_app.lib.names import is_printable
from harnesses_app.lib.text import Json
from harnesses_app.runtime.providers.base import Stop
from harnesses_app.runtime.usage import Usage

# Small enough for SQLite's limit on the values in one query.
MAX_BATCH = 1000


RunId = Annotated[str, Field(pattern="^run_[0-9a-f]{32}$")]
Finite = Annotated[float, Field(ge=0, le=1e9)]


class Record(BaseModel):
    model_config = ConfigDict(defer_build=True, protected_namespaces=(), allow_inf_nan=False)


class UsageRecord(Record):
    input_tokens: Whole = 0
    cached_tokens: Whole = 0
    cache_write_tokens: Whole = 0
    output_tokens: Whole = 0
    reasoning_tokens: Whole = 0
    cost_usd: Finite | None = None


class EventRecord(Record):
    type: str
    ms: Whole = 0
    data: Json


class TrialRecord(Record):
    """A `Result` as it is sent."""

    pack: Name
    case: str = Field(max_length=512, pattern=r"^[^\x00]*$")
    repeat: int = Field(ge=1, le=MAX_REPEAT)
    outcome: Outcome
    error_code: str = Field("", pattern="^[a-z_]{0,48}$")
    reason: str = ""
    started_at: Moment
    duration_ms: Whole = 0
    answer: str = ""
    stop: Stop | None = None
    checks: list[Check] = []
    eval: Judgement | None = None
    usage: UsageRecord = UsageRecord()
    judge_usage: UsageRecord = UsageRecord()
    # Left out where there was no simulated user, which is no unknown cost.
    user_usage: UsageRecord = UsageRecord(cost_usd=0)
    warnings: list[str] = []
    relaxed: list[
        Literal["judge_off", "no_checks", "allow_truncated", "reused_answer", "reused_verdict"]
    ] = []
    reused_from: RunId | None = None
    events: list[EventRecord] = []
    # Stands in for the events of a pruned run, so that its answers keep their labels.
    work_digest: str = Field("", pattern="^([0-9a-f]{32})?$")

    @model_validator(mode="after")
    def _has_both_marks_of_reuse(self) -> Self:
        if bool(self.reused_from) != any(kind in REUSE_RELAXATIONS for kind in self.relaxed):
            raise ValueError(
                "a reused trial has both reused_from and its relaxation, and any other has neither"
            )
        return self

    def result(self, claim: Claim) -> Result:
        usage, judge_usage = Usage(**vars(self.usage)), Usage(**vars(self.judge_usage))
        events = [event.model_dump() for event in self.events]
        answer = Answer(self.answer, self.stop, duration_ms=self.duration_ms, usage=usage, events=events)
        answer.work_digest = self.work_digest
        findings = Findings(self.checks, self.eval, usage, judge_usage, self.warnings, list(self.relaxed))
        findings.user_usage = answer.user_usage = Usage(**vars(self.user_usage))
        findings.reused_from = self.reused_from or ""
        result = Result(claim, self.started_at, answer, findings, duration_ms=self.duration_ms)
        return result.end(self.outcome, self.reason, self.error_code)


class TrialBatch(Record):
    trials: list[TrialRecord] = Field(max_length=MAX_BATCH)


class PackRecord(Record):
    pack: ReceivedPack
    snapshot: Snapshot
    # How many trials each case that was run has.
    repeats: dict[str, Annotated[int, Field(ge=1, le=MAX_REPEAT)]] = Field(min_length=1)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.repeats.keys() - {case.name for case in self.pack.cases()}:
            raise ValueError("repeats names a case that the pack lacks")
        if [layer.kind for layer in self.snapshot.layers[-2:]] != ["harness", "agent"]:
            raise ValueError("the snapshot's layers must end with a harness and an agent")
        for name, limit in ((self.snapshot.harness, 80), (self.snapshot.model.label, 320)):
            if len(name) > limit or not is_printable(name):
                raise ValueError("the snapshot's harness or model has no valid name")
        return self


class RunRecord(Record):
    id: RunId
    created_at: Moment
    finished_at: Moment
    purpose: Literal["ordinary", "scheduled", "regrade", "draft", "comparison", "explain", "experiment"] = (
        "ordinary"
    )
    options: RunOptions = RunOptions()
    warnings: list[str] = Field([], max_length=1000)
    provenance: Provenance = Provenance()
    packs: list[PackRecord] = Field(min_length=1, max_length=MAX_PACKS)

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        if sum(sum(pack.repeats.values()) for pack in self.packs) > MAX_TRIALS:
            raise ValueError(f"the run is over the limit of {MAX_TRIALS:,} trials")
        if len({pack.pack.agent_id for pack in self.packs}) < len(self.packs):
            raise ValueError("two of the packs are for the same agent")
        for name in ("reuse", "only_failed"):
            if (earlier := getattr(self.options, name)) is not None and not is_id(earlier, "run"):
                raise ValueError(f"options.{name} is not a run's id")
        return self
