"""Pricing the model calls that a user's own agent reports."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from harnesses_app.runtime.providers.choice import ModelChoice
from harnesses_app.runtime.providers.prices import Price, listed_price, priced
from harnesses_app.runtime.usage import BilledUsage, Usage

if TYPE_CHECKING:
    from harnesses_app.runtime.traces.work import ModelCall

# A provider answers a request for a model with the name of that model's dated release.
_RELEASE_DATE = re.compile(r"-20\d\d-?\d\d-?\d\d$")


@dataclass(frozen=True, slots=True)
class ReportedCall:
    usage: Usage
    model: str | None = None
    provider: str | None = None

    @classmethod
    def of_span(cls, call: "ModelCall") -> Self:
        """A span counts cached tokens among its input."""
        fresh = max((call.input_tokens or 0) - call.cached_tokens, 0)
        usage = Usage(fresh, call.cached_tokens, output_tokens=call.output_tokens or 0)
        return cls(usage, call.model, call.provider)

    @property
    def is_counted(self) -> bool:
        usage = self.usage
        return bool(usage.all_input_tokens or usage.output_tokens or isinstance(usage, BilledUsage))


async def total_usage(calls: Sequence[ReportedCall], choice: ModelChoice) -> Usage:
    """The cost is unknown if that of any call is, or if there is no call."""
    if not calls:
        return Usage(cost_usd=None)
    total = Usage()
    for call in calls:
        total += priced(call.usage, await _price(call, choice))
    return total


async def _price(call: ReportedCall, choice: ModelChoice) -> Price | None:
    assert choice.external
    given = choice.external.model
    if not call.model:
        return choice.price
    if choice.price and (not given or _is_named(call.model, given)):
        return choice.price
    for label, price in choice.external.registered_prices.items():
        if _is_named(call.model, label):
            return price
    # The first look-up loads the price list, which is slow.
    return await asyncio.to_thread(listed_price, call.model, call.provider)


def _is_named(reported: str, label: str) -> bool:
    names = (label, re.split("[/:]", label, maxsplit=1)[-1])
    return reported in names or _RELEASE_DATE.sub("", reported) in names
