"""What passes between the agent, the grader and the store."""

from dataclasses import dataclass, field
from datetime import datetime

from harnesses_app.lib.secrets import Masker
from harnesses_app.lib.text import Json
from harnesses_app.runtime.providers.base import Stop
from harnesses_app.runtime.usage import Usage


@dataclass(slots=True)
class Answer:
    """The agent's part of a trial. Without `stop`, it gave no answer, and `error_code` says why."""

    text: str = ""
    stop: Stop | None = None
    # The refusal, the limit that was reached, or the error.
    detail: str = ""
    error_code: str = ""
    task_digest: str = ""
    duration_ms: int = 0
    usage: Usage = field(default_factory=Usage)
    warnings: list[str] = field(default_factory=list)
    events: list[Json] = field(default_factory=list)
    # Values to mask once the answer has been graded. They are never stored.
    secrets: list[str] = field(default_factory=list, repr=False)
    # The stored text is not quite what the agent said, so it cannot be graded again.
    is_masked: bool = False

    def facts(self) -> Json:
        """All but the text and the events, which have columns of their own."""
        return {
            "stop": self.stop and self.stop.value,
            "detail": self.detail,
            "error_code": self.error_code,
            "task_digest": self.task_digest,
            "duration_ms": self.duration_ms,
            "usage": self.usage.as_json(),
            "warnings": self.warnings,
            "is_masked": self.is_masked,
        }

    @classmethod
    def restore(cls, facts: Json, text: str, events: list[Json]) -> "Answer":
        parsed: Json = {"stop": facts["stop"] and Stop(facts["stop"]), "usage": Usage(**facts["usage"])}
        return cls(text=text, events=events, **facts | parsed)


@dataclass(frozen=True, slots=True)
class Claim:
    trial: int
    pack_run: int
    position: int
    case: str
    repeat: int
    # A stored answer to grade, and what earlier attempts to judge it have spent.
    answer: Answer | None = None
    judge_usage: Usage = field(default_factory=Usage)


@dataclass(slots=True)
class Result:
    claim: Claim
    started_at: datetime
    answer: Answer = field(default_factory=Answer)
    outcome: str = ""
    # Set for errors and skips only.
    error_code: str = ""
    reason: str = ""
    checks: list[Json] = field(default_factory=list)
    verdict: Json | None = None
    # What this run paid the agent's model. Nothing, when it regrades another run's answer.
    usage: Usage = field(default_factory=Usage)
    judge_usage: Usage = field(default_factory=Usage)
    duration_ms: int = 0
    warnings: list[str] = field(default_factory=list)
    # The promises of a green run that this trial was excused from.
    relaxed: list[str] = field(default_factory=list)
    # It failed, but its case can still reach its min_pass_rate.
    is_tolerable: bool = False

    def cost(self, if_unknown: float) -> float:
        return sum(
            if_unknown if usage.cost_usd is None else usage.cost_usd
            for usage in (self.usage, self.judge_usage)
        )

    def end(self, outcome: str, reason: str = "", error_code: str = "") -> "Result":
        self.outcome, self.reason, self.error_code = outcome, reason, error_code
        return self

    def masked(self) -> "Result":
        """After grading, so that a check for a leaked secret can see the leak."""
        answer, masker = self.answer, Masker(self.answer.secrets)
        if masker.values:
            answer.is_masked = masker.text(answer.text) != answer.text
            answer.text, answer.detail, answer.events = masker.json(
                [answer.text, answer.detail, answer.events]
            )
            self.reason, self.checks, self.verdict = masker.json([self.reason, self.checks, self.verdict])
        return self

    def findings(self) -> Json:
        return {
            "checks": self.checks,
            "eval": self.verdict,
            "usage": self.usage.as_json(),
            "judge_usage": self.judge_usage.as_json(),
            "warnings": self.answer.warnings + self.warnings,
            "relaxed": self.relaxed,
            "answer": self.answer.facts(),
        }
