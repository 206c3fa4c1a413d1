"""Token counts and what they cost."""

from dataclasses import dataclass
from typing import Any

from harnesses_app.lib.text import Json


@dataclass(frozen=True, slots=True)
class Usage:
    """The three input counts do not overlap. Reasoning tokens are part of the output."""

    input_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0
    # None when the price is unknown, or the provider reported no counts.
    cost_usd: float | None = 0.0

    @property
    def all_input_tokens(self) -> int:
        return self.input_tokens + self.cached_tokens + self.cache_write_tokens

    def __add__(self, other: "Usage") -> "Usage":
        if other is NO_USAGE:
            return self
        cost = None if self.cost_usd is None or other.cost_usd is None else self.cost_usd + other.cost_usd
        return Usage(
            self.input_tokens + other.input_tokens,
            self.cached_tokens + other.cached_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
            self.output_tokens + other.output_tokens,
            self.reasoning_tokens + other.reasoning_tokens,
            cost,
        )

    def costing(self, cost_usd: float | None) -> "Usage":
        counts = (self.input_tokens, self.cached_tokens, self.cache_write_tokens, self.output_tokens)
        return Usage(*counts, self.reasoning_tokens, cost_usd)

    @staticmethod
    def from_json(written: Json | None) -> "Usage":
        return NO_USAGE if not written or written == _NO_USAGE_JSON else Usage(**written)

    def as_json(self) -> Json:
        return {
            "input_tokens": self.input_tokens,
            "cached_tokens": self.cached_tokens,
            "cache_write_tokens": self.cache_write_tokens,
            "output_tokens": self.output_tokens,
            "reasoning_tokens": self.reasoning_tokens,
            "cost_usd": None if self.cost_usd is None else round(self.cost_usd, 10),
        }


# Most trials have no judge and no simulated user, and share this for both.
NO_USAGE = Usage()
_NO_USAGE_JSON = NO_USAGE.as_json()


@dataclass(frozen=True, slots=True)
class BilledUsage(Usage):
    """The usage of one call whose cost the provider reported itself."""


def token_count(source: Any, *path: str) -> int:
    """A count from a provider's usage object, where any level may be missing or null."""
    for key in path:
        source = source.get(key) if isinstance(source, dict) else None
    return int(source) if isinstance(source, int | float) and 0 <= source < 2**31 else 0
