"""What a capability is. A subclass overrides only the hooks that it needs."""

from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from typing import ClassVar

from pydantic import BaseModel, ConfigDict

from harnesses_app.lib.validation import parse
from harnesses_app.runtime.context import Context
from harnesses_app.runtime.layers import CapabilityUse
from harnesses_app.runtime.mcp_servers import McpServer
from harnesses_app.runtime.messages import ToolCall
from harnesses_app.runtime.prompt import element
from harnesses_app.runtime.providers.base import ModelRequest
from harnesses_app.runtime.tools import Tool, ToolOutput
from harnesses_app.runtime.workspace import Workspace


class Config(BaseModel):
    model_config = ConfigDict(defer_build=True, extra="forbid", strict=True, protected_namespaces=())


class Capability:
    """The docstring of a subclass is its description in the catalog and the manual."""

    name: ClassVar[str] = ""
    category: ClassVar[str] = ""
    needs: ClassVar[tuple[str, ...]] = ()
    features: ClassVar[tuple[str, ...]] = ()
    config_type: ClassVar[type[Config]] = Config
    # Capabilities shape a request in this order, whatever their order in the layers.
    shaping_order: ClassVar[int] = 0
    guidance: str = ""

    def __init__(self, use: CapabilityUse) -> None:
        self.ref = use.ref
        self.config = parse(self.config_type, use.config, within=f"{use.ref}.config")
        self.guidance = use.prompt or self.guidance

    def tools(self) -> list[Tool]:
        return []

    async def connect(self, servers: Mapping[str, McpServer], stack: AsyncExitStack) -> list[Tool]:
        """Tools that are known only once something outside has been asked."""
        return []

    def prompt_block(self, workspace: Workspace) -> str:
        return self.block(self.guidance)

    def block(self, text: str) -> str:
        return element("capability", text, id=self.ref) if text else ""

    async def shape(self, request: ModelRequest, context: Context, *, was_too_large: bool) -> ModelRequest:
        """Change what is about to be sent."""
        return request

    def on_tool_calls(self, calls: Sequence[ToolCall], context: Context) -> None:
        """See the model's calls before they are recorded."""

    def after_tool(self, call: ToolCall, output: ToolOutput, context: Context) -> None:
        """Change a result before the model sees it."""
