from dataclasses import replace

from pydantic import Field

from harnesses_app.runtime.capabilities.base import Capability, Config
from harnesses_app.runtime.context import Context
from harnesses_app.runtime.providers.base import ModelRequest


class ToolSearchConfig(Config):
    threshold: int = Field(
        15, ge=1, le=10_000, description="The number of tools from which their schemas are deferred."
    )


class ToolSearch(Capability):
    """With gpt-5.4 or later on the Responses API, loads a tool's schema only when needed. No effect elsewhere."""

    name = "OpenAI Tool Search"
    category = "Optimization"
    config_type = ToolSearchConfig
    config: ToolSearchConfig

    async def shape(self, request: ModelRequest, context: Context, *, was_too_large: bool) -> ModelRequest:
        return replace(request, defers_tools=len(request.tools) >= self.config.threshold)
