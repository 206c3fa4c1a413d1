import time
from dataclasses import replace
from typing import Literal

from pydantic import Field

from harnesses_app.lib.text import Json
from harnesses_app.runtime.capabilities.base import Capability, Config
from harnesses_app.runtime.capabilities.compaction_stages import MaskingConfig, Stages, SummaryConfig
from harnesses_app.runtime.context import Context
from harnesses_app.runtime.providers.base import ModelRequest, ProviderError

UNKNOWN_WINDOW = 128_000


class MemoryTiers(Config):
    hot_messages: int = Field(20, ge=0, description="Accepted from Everruns configs, with no effect.")
    warm_messages: int = Field(100, ge=0, description="The same.")


class CompactionConfig(Config):
    strategy: Literal["auto", "observation_masking", "native", "summarization"] = Field(
        "auto", description="One stage to use, or all in order. Trimming is always the last resort."
    )
    proactive: bool = Field(True, description="Compact before a call, not only after a provider refuses one.")
    budget_percent: float = Field(
        0.85, ge=0.1, le=1.0, description="The share of the window at which it starts."
    )
    observation_masking: MaskingConfig = MaskingConfig()
    summarization: SummaryConfig = SummaryConfig()
    memory_tiers: MemoryTiers = MemoryTiers()


class Compaction(Capability):
    """Keeps a request within the window: masks old tool results, then compacts natively, summarises and trims."""

    name = "Context Compaction"
    category = "Optimization"
    config_type = CompactionConfig
    config: CompactionConfig
    shaping_order = 2

    async def shape(self, request: ModelRequest, context: Context, *, was_too_large: bool) -> ModelRequest:
        config, known_window = self.config, context.model.choice.context_window
        window = known_window or UNKNOWN_WINDOW
        budget = int(window * config.budget_percent)
        if was_too_large:
            # The provider has proved the window or the estimate wrong.
            budget = min(budget, request.tokens // 2)
        elif not config.proactive or request.tokens <= budget:
            return request
        reason = "request_too_large" if was_too_large else "proactive_budget"
        before = {"messages_before": len(request.messages)}
        context.emit("context.compacting", {"reason": reason, "strategy": config.strategy} | before)
        stages = Stages(request, context, budget, window, config.observation_masking, config.summarization)
        steps: list[Json] = []
        for name, stage in stages.in_order():
            if config.strategy not in ("auto", name) and name != "aggressive_trim":
                continue
            started = time.monotonic()
            if await stage():
                request = replace(request, messages=stages.messages())
                duration_ms = round((time.monotonic() - started) * 1000)
                steps.append(
                    {"strategy": name, "messages_after": len(request.messages), "duration_ms": duration_ms}
                )
            if request.tokens <= budget:
                break
        context.emit(
            "context.compacted",
            before
            | {
                "reason": reason,
                "strategy_used": "+".join(step["strategy"] for step in steps),
                "messages_after": len(request.messages),
                "duration_ms": sum(step["duration_ms"] for step in steps),
                "steps": steps,
            },
        )
        if known_window and request.tokens > known_window:
            parts = "the prompt, tools, request and newest tool calls"
            message = f"{parts} come to about {request.tokens:,} tokens, over the window of {window:,}"
            raise ProviderError("context_too_large", message)
        return request
