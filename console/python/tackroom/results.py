"""What `run` returns. Each attribute is a key of the JSON that the command prints."""

from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from tackroom.errors import NotPassed

Json = dict[str, Any]
Outcome = Literal["pass", "fail", "error", "skip"]
_VERDICTS = {0: "PASSED", 1: "FAILED", 3: "INCOMPLETE"}
_FORGIVING = {"min_pass_rate", "min_pack_pass_rate"}
_MOST_TRIALS_NAMED = 10


class Record(BaseModel):
    """A JSON object. Keys that this release does not know, such as a newer server's, are kept."""

    model_config = ConfigDict(extra="allow", defer_build=True, serialize_by_alias=True)

    def to_dict(self) -> Json:
        """The object as the command printed it."""
        return self.model_dump(mode="json", exclude_unset=True)


class Result(Record):
    """What a command found. It is true only if the command's exit code is 0."""

    exit_code: int
    warnings: list[str] = []

    if TYPE_CHECKING:

        @property
        def summary(self) -> str: ...

    def __bool__(self) -> bool:
        return self.exit_code == 0

    def __str__(self) -> str:
        return "\n".join([self.summary, *self._details()])

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.summary}>"

    def raise_for_status(self) -> Self:
        """Raise NotPassed, with the reasons, unless the exit code is 0."""
        __tracebackhide__ = True
        if not self:
            raise NotPassed(str(self))
        return self

    def _details(self) -> list[str]:
        return []


class Usage(Record):
    input_tokens: int
    cached_tokens: int
    cache_write_tokens: int
    output_tokens: int
    reasoning_tokens: int
    # None if the price is unknown.
    cost_usd: float | None


class Check(Record):
    """The result of one assertion. Its JSON key `pass` is a Python keyword, so the attribute is `passed`."""

    name: str
    passed: bool = Field(alias="pass")
    detail: str
    wanted: str
    found: str
    error_code: str | None = None
    spans: list[list[int]] = []
    turn: int | None = None
    score: float | None = None
    score_name: str | None = None
    parts: list["Check"] = []


class Judgement(Record):
    """What the judge said about an answer, or why it said nothing."""

    score: float | None
    verdict: str
    strengths: list[str] = []
    weaknesses: list[str] = []
    missing: list[str] = []
    skipped: bool = False
    error: str | None = None
    raw_reply: str | None = None
    model: str | None = None
    min_score: float | None = None
    criteria: dict[str, "Judgement"] = {}
    reused_from: str | None = None


class Trial(Record):
    """One attempt at one case."""

    agent_provider_id: str
    # The case's name, such as quote[cargo].
    scenario_id: str
    repeat: int
    outcome: Outcome
    # Why it did not pass, for a failure too.
    error: str | None
    error_code: str | None
    output_excerpt: str | None
    scores: dict[str, float]
    assertion_results: list[Check] = Field(repr=False)
    eval: Judgement | None = Field(repr=False)
    harness_pack: str = Field(repr=False)
    # The outcome in the original runner's words, where an error is "fail".
    status: str = Field(repr=False)
    duration_ms: int = Field(repr=False)
    timestamp: str = Field(repr=False)
    kind: str = Field(repr=False)
    variant_id: str = Field(repr=False)
    backend: str = Field(repr=False)
    run_id: str = Field(repr=False)
    trial_id: str = Field(repr=False)
    model: str = Field(repr=False)
    usage: Usage = Field(repr=False)
    judge_usage: Usage = Field(repr=False)
    user_usage: Usage | None = Field(default=None, repr=False)
    warnings: list[str] = Field(repr=False)
    relaxed: list[str] = Field(repr=False)
    checks_digest: str = Field(repr=False)
    reused_from: str | None = Field(default=None, repr=False)

    @property
    def is_forgiven(self) -> bool:
        """Whether it failed within a `min_pass_rate` or `min_pack_pass_rate`, and so does not fail the run."""
        return not _FORGIVING.isdisjoint(self.relaxed)


class PackSummary(Record):
    harness_pack: str
    agent_provider_id: str
    version: str
    harness: str
    agent_revision: int | None
    model: str
    parameters: Json
    judges: list[str]
    user_models: list[str]
    pass_rate: float | None
    interval: list[float] | None
    pass_hat_k: dict[str, float | None]
    graded_trials: int
    scores: dict[str, float]
    score_trials: dict[str, int]
    floor: Json | None
    judge_standing: Json | None


class CaseSummary(Record):
    """A case's graded trials."""

    agent_provider_id: str
    scenario_id: str
    passes: int
    trials: int
    interval: list[float]
    min_pass_rate: float | None


class Relaxation(Record):
    """Something that the run would have had to do to pass, and that the user excused it from."""

    kind: str
    count: int
    detail: str


class _PassesOfRunThatDidNotPass(int):
    """A count that is false, so that `assert result.passed` does not hold just because one trial passed."""

    def __bool__(self) -> bool:
        return False


class RunResult(Result):
    run_id: str
    run_status: str
    count: int
    # The number of trials that passed. As a condition, it is true only if the run passed.
    passed: int
    # Failures and errors together. `outcomes` tells them apart.
    failed: int
    errors: int
    skipped: int
    outcomes: dict[Outcome, int]
    results: list[Trial]
    cases: list[CaseSummary]
    packs: list[PackSummary]
    relaxations: list[Relaxation]
    usage: Usage
    judge_usage: Usage
    user_usage: Usage | None = None
    repeat: int
    reuse: str | None
    only_failed: str | None
    kind: str
    purpose: str
    timestamp: str
    report_path: str

    @model_validator(mode="after")
    def _guard_passed(self) -> Self:
        if not self:
            self.passed = _PassesOfRunThatDidNotPass(self.passed)
        return self

    @property
    def summary(self) -> str:
        """The verdict and the totals, in one line."""
        counts = ", ".join(f"{count:,} {outcome}" for outcome, count in self.outcomes.items() if count)
        return f"{_VERDICTS[self.exit_code]}: {counts} ({self.run_id})"

    def _details(self) -> list[str]:
        at_fault = [trial for trial in self.results if trial.outcome != "pass" and not trial.is_forgiven]
        lines = [
            f"[{trial.outcome.upper()}] {trial.agent_provider_id}/{trial.scenario_id}: {trial.error}"
            for trial in at_fault[:_MOST_TRIALS_NAMED]
        ]
        if len(at_fault) > _MOST_TRIALS_NAMED:
            lines.append(f"... and {len(at_fault) - _MOST_TRIALS_NAMED:,} more.")
        return lines + [f"Relaxed: {relaxation.detail}." for relaxation in self.relaxations]


class Estimate(Record):
    """What a dry run returns in place of a result."""

    dry_run: bool
    trials: int
    cost_usd: float | None
    seconds: float | None
    packs: list[Json]
    notes: list[str]
    warnings: list[str] = []
    # Only for a run that reuses another.
    reuse: Json | None = None
    # Only for an experiment.
    arms: list[Json] = []
    # Only for a comparison with a tolerance.
    tolerance: float | None = None
    max_trials: int | None = None
    max_cost: float | None = None
