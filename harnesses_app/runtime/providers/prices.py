"""What a model costs, from the offline genai-prices list."""

import json
import re
from contextlib import suppress
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Any

from harnesses_app.lib.frozen import Frozen
from harnesses_app.runtime.usage import BilledUsage, Usage

# Dollars per million tokens, each from the prompt size at which it starts to apply.
Tiers = list[tuple[int, float]]


class Price(Frozen):
    input: Tiers
    cached: Tiers
    cache_write: Tiers
    output: Tiers

    @classmethod
    def flat(cls, input: float, output: float, cached: float | None = None) -> "Price":
        fresh = [(0, input)]
        reused = fresh if cached is None else [(0, cached)]
        return cls(input=fresh, cached=reused, cache_write=fresh, output=[(0, output)])

    def of(self, usage: Usage) -> float:
        """The cost of one call's usage, in dollars."""
        size = usage.all_input_tokens
        return (
            usage.input_tokens * _rate(self.input, size)
            + usage.cached_tokens * _rate(self.cached, size)
            + usage.cache_write_tokens * _rate(self.cache_write, size)
            + usage.output_tokens * _rate(self.output, size)
        ) / 1e6


def priced(usage: Usage, price: Price | None) -> Usage:
    """One call's usage with its cost, which is None if it cannot be known."""
    # A gateway that does not know a model's price may report 0, so a known price comes before that.
    if isinstance(usage, BilledUsage) and (usage.cost_usd or not price):
        return usage
    was_counted = usage.all_input_tokens or usage.output_tokens
    return usage.costing(price.of(usage) if price and was_counted else None)


def _rate(tiers: Tiers, prompt_size: int) -> float:
    for start, rate in reversed(tiers):
        if prompt_size > start or start == 0:
            return rate
    return tiers[0][1]


class Listing(Frozen):
    price: Price | None = None
    context_window: int | None = None


def find_listing(price_list: str, model: str, cache_file: Path, *, is_embedding: bool = False) -> Listing:
    """Look up a model's price and context window.

    Loading the price list takes longer than a short run, so each answer is kept in `cache_file` for the day.
    """
    today, key = date.today().isoformat(), f"{price_list}/{model}"
    if is_embedding:
        key = f"embedding {key}"
    known: dict[str, Any] = {}
    with suppress(OSError, ValueError, KeyError, TypeError):
        known = dict(json.loads(cache_file.read_bytes())[today])
        return Listing.model_validate(known[key])
    listing = _look_up(price_list, model, is_embedding)
    with suppress(OSError):
        cache_file.write_text(json.dumps({today: known | {key: listing.model_dump()}}))
    return listing


@lru_cache(maxsize=256)
def listed_price(model: str, provider: str | None = None) -> Price | None:
    """The price of a model as a framework names it: alone, or after its provider and a slash or colon."""
    if price := _look_up(provider, model, is_embedding=False).price:
        return price
    if prefixed := re.fullmatch(r"([a-z]+)[\w-]*[/:](.+)", model):
        return _look_up(prefixed[1], prefixed[2], is_embedding=False).price
    return None


def _look_up(price_list: str | None, model: str, is_embedding: bool) -> Listing:
    import genai_prices

    try:
        found = genai_prices.calc_price(genai_prices.Usage(), model, provider_id=price_list)
    except LookupError:
        return Listing()
    kinds = ("input_mtok", "cache_read_mtok", "cache_write_mtok", "output_mtok")
    fresh, cached, written, output = (_tiers(found.model_price, kind) for kind in kinds)
    if is_embedding:
        output = [(0, 0.0)]
    price = Price(input=fresh, cached=cached or fresh, cache_write=written or fresh, output=output)
    return Listing(price=price if fresh and output else None, context_window=found.model.context_window)


def _tiers(rates: object, name: str) -> Tiers:
    rate = getattr(rates, name, None)
    if rate is None:
        return []
    if not hasattr(rate, "tiers"):
        return [(0, float(rate))]
    return [(0, float(rate.base)), *sorted((tier.start, float(tier.price)) for tier in rate.tiers)]
