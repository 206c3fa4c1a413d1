"""The four tiers, and what a check at one of them found."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum

from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json, quoted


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


def read_tier(written: str, source: str) -> Tier:
    for tier in Tier:
        if written.strip().lower() in (tier, f"l{tier.level}"):
            return tier
    raise UserError(f"{source} is {quoted(written)}, which is no tier. Write {', '.join(Tier)}, or l0 to l3.")


@dataclass
class Finding:
    agent_id: str
    tier: Tier
    profile: str
    outcome: str = "pass"
    reason: str = ""
    error_code: str = ""
    model: str | None = None
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    duration_ms: int = 0
    excerpt: str | None = None
    checks: list[Json] = field(default_factory=list)
    verdict: Json | None = None
    warnings: list[str] = field(default_factory=list)
    # The promises of a green check that it was excused from.
    relaxed: list[str] = field(default_factory=list)
    trial_id: str | None = None

    @property
    def is_bad(self) -> bool:
        return self.outcome in ("fail", "error")

    def as_json(self) -> Json:
        return {
            "provider_id": self.agent_id,
            "tier": self.tier.value,
            "status": "fail" if self.is_bad else self.outcome,
            "profile": self.profile,
            "duration_ms": self.duration_ms,
            "error": self.reason or None,
            "output_excerpt": self.excerpt,
            "assertion_results": self.checks,
            "eval": self.verdict,
            "timestamp": self.started_at.isoformat(),
            "outcome": self.outcome,
            "error_code": self.error_code or None,
            "model": self.model,
            "trial_id": self.trial_id,
            "warnings": self.warnings,
            "relaxed": self.relaxed,
        }
