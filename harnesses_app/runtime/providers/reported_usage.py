"""Reading the token counts and the cost that a provider reports."""

from dataclasses import asdict, replace
from typing import Any

from harnesses_app.runtime.usage import BilledUsage, Usage, token_count


def openai_usage(reported: Any, input_key: str, output_key: str) -> Usage:
    """Read the usage of Chat Completions or Responses, which differ only in the names of two counts."""
    read = token_count(reported, input_key)
    cached = token_count(reported, f"{input_key}_details", "cached_tokens")
    written = token_count(reported, f"{input_key}_details", "cache_write_tokens")
    output = token_count(reported, output_key)
    reasoning = token_count(reported, f"{output_key}_details", "reasoning_tokens")
    # Gemini and xAI leave reasoning out of the output count, but bill it as output.
    uncounted = token_count(reported, "total_tokens") - read - output
    if read and uncounted > 0:
        output, reasoning = output + uncounted, reasoning or uncounted
    elif reasoning > output:
        output += reasoning
    usage = Usage(max(read - cached - written, 0), cached, written, output, reasoning)
    return _with_reported_cost(usage, reported)


def embedding_usage(reported: Any) -> Usage:
    """Read the usage of an embedding. It has no output, so some servers give only the total."""
    read = token_count(reported, "prompt_tokens") or token_count(reported, "total_tokens")
    return _with_reported_cost(Usage(read), reported)


def anthropic_usage(reported: Any) -> Usage:
    usage = Usage(
        token_count(reported, "input_tokens"),
        token_count(reported, "cache_read_input_tokens"),
        token_count(reported, "cache_creation_input_tokens"),
        token_count(reported, "output_tokens"),
        token_count(reported, "output_tokens_details", "thinking_tokens"),
    )
    return _with_reported_cost(usage, reported)


def any_usage(reported: Any) -> Usage:
    """Read the usage that a user's own agent reports, in the keys of a provider or of a framework."""
    if not isinstance(reported, dict):
        return Usage()
    if "prompt_tokens" in reported:
        return openai_usage(reported, "prompt_tokens", "completion_tokens")
    if "cache_read_input_tokens" in reported or "cache_creation_input_tokens" in reported:
        return anthropic_usage(reported)
    if "input_tokens_details" in reported:
        return openai_usage(reported, "input_tokens", "output_tokens")
    # Both pydantic-ai and LangChain count cached tokens among the input, unlike Anthropic.
    details = reported.get("input_token_details")
    read = token_count(reported, "input_tokens") or token_count(reported, "request_tokens")
    cached = token_count(reported, "cache_read_tokens") or token_count(details, "cache_read")
    written = token_count(reported, "cache_write_tokens") or token_count(details, "cache_creation")
    output = token_count(reported, "output_tokens") or token_count(reported, "response_tokens")
    return _with_reported_cost(Usage(max(read - cached - written, 0), cached, written, output), reported)


def _with_reported_cost(usage: Usage, reported: Any) -> Usage:
    """Add OpenRouter's `cost`, if the reply has one."""
    cost = _dollars(reported, "cost")
    if cost is None:
        return usage
    if reported.get("is_byok"):
        # With the user's own key for the provider behind it, `cost` is only OpenRouter's fee.
        upstream_cost = _dollars(reported.get("cost_details"), "upstream_inference_cost")
        if upstream_cost is None:
            return usage
        cost += upstream_cost
    return BilledUsage(**asdict(replace(usage, cost_usd=cost)))


def _dollars(source: Any, key: str) -> float | None:
    amount = source.get(key) if isinstance(source, dict) else None
    if isinstance(amount, bool) or not isinstance(amount, int | float):
        return None
    return float(amount) if 0 <= amount < 1e6 else None
