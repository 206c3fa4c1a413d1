"""A trial as plain values: the claim on it, the agent's answer, and the result."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from evals_app.grading.findings import JUDGE_SCORE, Findings, Judgement, user_usage_json
from evals_app.grading.outcomes import PENDING, Outcome
from evals_app.trials.answer_keys import answer_key, work_digest
from harnesses_app.lib.secrets import Masker
from harnesses_app.lib.text import Json
from harnesses_app.runtime.providers.base import Stop
from harnesses_app.runtime.usage import NO_USAGE, Usage


@dataclass(slots=True)
class Answer:
    """What the agent did in a trial. If `stop` is None it gave no answer, and `error_code` says why."""

    text: str = ""
    stop: Stop | None = None
    # The refusal, the limit that was reached, or the error.
    detail: str = ""
    error_code: str = ""
    task_digest: str = ""
    duration_ms: int = 0
    usage: Usage = NO_USAGE
    warnings: list[str] = field(default_factory=list)
    events: list[Json] = field(default_factory=list)
    # Values to mask once the answer has been graded. They are never stored.
    secrets: list[str] = field(default_factory=list, repr=False)
    # A secret was masked in the stored text, which therefore cannot be graded again.
    is_masked: bool = False
    # What the simulated user's model spent.
    user_usage: Usage = NO_USAGE
    # The id of the run that asked the agent, if `--reuse` took the answer from it.
    reused_from: str = ""
    # Of its tool calls and earlier replies, as it was stored. It stands in for the events once they are pruned.
    work_digest: str = ""

    @property
    def key(self) -> str:
        """Equal for the same answer to the same task, in any run."""
        return answer_key(self.task_digest, self.text, self._work)

    @property
    def _work(self) -> str:
        return work_digest(self.events) if self.events else self.work_digest

    def facts(self) -> Json:
        """The fields that are stored with the findings. The text and the events have columns of their own."""
        facts = {
            "stop": self.stop and self.stop.value,
            "detail": self.detail,
            "error_code": self.error_code,
            "task_digest": self.task_digest,
            "duration_ms": self.duration_ms,
            "usage": self.usage.as_json(),
            "warnings": self.warnings,
            "is_masked": self.is_masked,
        } | user_usage_json(self.user_usage)
        if self.reused_from:
            facts["reused_from"] = self.reused_from
        if work := self._work:
            facts["work_digest"] = work
        return facts

    @classmethod
    def restore(cls, facts: Json, text: str, events: list[Json]) -> "Answer":
        parsed: Json = {
            "stop": facts["stop"] and Stop(facts["stop"]),
            "usage": Usage.from_json(facts["usage"]),
        }
        parsed["user_usage"] = Usage.from_json(facts.get("user_usage"))
        return cls(text=text, events=events, **facts | parsed)


@dataclass(frozen=True, slots=True)
class Claim:
    """Which trial is meant: its row, the row of its pack's share of the run, its case and its repeat."""

    trial: int
    pack_run: int
    # The case's place in its pack.
    position: int
    case: str
    repeat: int
    # A stored answer to grade, and what earlier attempts to judge it have spent.
    answer: Answer | None = None
    judge_usage: Usage = NO_USAGE
    # What the judge has already said of that answer, by the name of the criterion.
    judgements: Mapping[str, Judgement] = field(default_factory=lambda: {})  # noqa: PIE807
    # What it said in a run that this one reuses, by the digest of what it saw. A new answer may be just the same.
    earlier_judgements: Mapping[str, Judgement] | None = None


def stored_scores(scores: dict[str, float] | None, judge_score: float | None) -> dict[str, float]:
    """A trial's named scores, from its two columns. Releases before named scores filled only the judge's."""
    if scores is not None:
        return scores
    return {} if judge_score is None else {JUDGE_SCORE: judge_score}


class TrialSummary(NamedTuple):
    """The columns of a trial's row that totals, statistics and studies read."""

    id: int
    pack_run: int
    case: str
    outcome: str
    error_code: str
    reason: str
    score: float | None
    started_at: datetime | None
    duration_ms: int
    cost_usd: float | None
    judge_cost_usd: float | None
    # Last and optional, because studies store these fields as a list, and their older copies lack them.
    scores: dict[str, float] | None = None
    user_cost_usd: float | None = 0.0

    @property
    def named_scores(self) -> dict[str, float]:
        return stored_scores(self.scores, self.score)


@dataclass(slots=True)
class Result:
    """A whole trial. The runner makes one, the store writes and reads it, and reports are made from it."""

    claim: Claim
    started_at: datetime
    answer: Answer = field(default_factory=Answer)
    findings: Findings = field(default_factory=Findings)
    # An `Outcome`, once the trial has ended.
    outcome: str = PENDING
    # Set for errors and skips only.
    error_code: str = ""
    reason: str = ""
    # The agent's and the judge's time together.
    duration_ms: int = 0
    # The trial failed, but its case and its pack can still reach their minimum pass rates.
    is_tolerable: bool = False
    # Identifies the rubric and the judge, if the judge was asked. See `Snapshot.judge_key`.
    judge_key: str = ""

    @property
    def summary(self) -> TrialSummary:
        return TrialSummary(
            id=self.claim.trial,
            pack_run=self.claim.pack_run,
            case=self.claim.case,
            outcome=self.outcome,
            error_code=self.error_code,
            reason=self.reason,
            score=self.findings.judge_score,
            started_at=self.started_at,
            duration_ms=self.duration_ms,
            cost_usd=self.findings.usage.cost_usd,
            judge_cost_usd=self.findings.judge_usage.cost_usd,
            scores=self.findings.scores,
            user_cost_usd=self.findings.user_usage.cost_usd,
        )

    @property
    def stops_fail_fast(self) -> bool:
        return self.outcome in (Outcome.FAIL, Outcome.ERROR) and not self.is_tolerable

    def cost(self, if_unknown: float) -> float:
        usages = (self.findings.usage, self.findings.judge_usage, self.findings.user_usage)
        return sum(if_unknown if usage.cost_usd is None else usage.cost_usd for usage in usages)

    def end(self, outcome: Outcome, reason: str = "", error_code: str = "") -> "Result":
        self.outcome, self.reason, self.error_code = outcome, reason, error_code
        return self

    def mask_secrets(self) -> None:
        """Call this after grading, so that a check for a leaked secret can see the leak."""
        answer, masker = self.answer, Masker(self.answer.secrets)
        if not masker.values:
            return
        masked_text = masker.text(answer.text)
        answer.is_masked = masked_text != answer.text
        answer.text, answer.detail = masked_text, masker.text(answer.detail)
        answer.events = masker.json(answer.events)
        self.reason = masker.text(self.reason)
        masked = Findings.from_json(masker.json(self.findings.as_json()))
        self.findings.checks, self.findings.judgement = masked.checks, masked.judgement
        self.findings.warnings = masked.warnings
