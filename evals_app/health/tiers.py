"""The four tiers, and what a check at one of them found."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum

from evals_app.grading.findings import Findings
from evals_app.grading.outcomes import Outcome, original_status
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json, quoted

_RELAXED = {
    "judge_off": "The judge was off, so the answer was not scored.",
    "no_checks": "The task has no check that could fail.",
    "not_opened": "Its model or function was not loaded.",
}


class Tier(StrEnum):
    STATIC = "static"
    CONNECTIVITY = "connectivity"
    SMOKE = "smoke"
    CAPABILITY = "capability"

    @property
    def level(self) -> int:
        return list(Tier).index(self)

    @property
    def label(self) -> str:
        return f"L{self.level} {self}"


def relaxed_in_words(kinds: Iterable[str]) -> str:
    """Why a pass proves less than its tier promises."""
    return " ".join(_RELAXED.get(kind, "A check was relaxed.") for kind in kinds)


def read_tier(written: str, source: str) -> Tier:
    for tier in Tier:
        if written.strip().lower() in (tier, f"l{tier.level}"):
            return tier
    raise UserError(f"{source} is {quoted(written)}, which is no tier. Write {', '.join(Tier)}, or l0 to l3.")


@dataclass
class TierResult:
    """How one agent did at one tier. Only L2 and L3 have a trial behind them."""

    agent_id: str
    tier: Tier
    profile: str
    outcome: str = Outcome.PASS
    reason: str = ""
    error_code: str = ""
    model: str | None = None
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    duration_ms: int = 0
    excerpt: str | None = None
    findings: Findings = field(default_factory=Findings)
    trial_id: str | None = None

    @property
    def is_bad(self) -> bool:
        return self.outcome in (Outcome.FAIL, Outcome.ERROR)

    def as_json(self) -> Json:
        return {
            "provider_id": self.agent_id,
            "tier": self.tier.value,
            "status": original_status(self.outcome),
            "profile": self.profile,
            "duration_ms": self.duration_ms,
            "error": self.reason or None,
            "output_excerpt": self.excerpt,
            **self.findings.grades_json(),
            "timestamp": self.started_at.isoformat(),
            "outcome": self.outcome,
            "error_code": self.error_code or None,
            "scores": self.findings.scores,
            "model": self.model,
            "trial_id": self.trial_id,
            "warnings": self.findings.warnings,
            "relaxed": self.findings.relaxed,
        }
