from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack

from harnesses_app.runtime.capabilities.base import Capability
from harnesses_app.runtime.mcp_servers import MCP_PREFIX, McpServer
from harnesses_app.runtime.providers.base import ProviderError
from harnesses_app.runtime.tools import Tool


class Mcp(Capability):
    """The tools of one MCP server. Each trial or turn has a connection of its own."""

    async def connect(self, servers: Mapping[str, McpServer], stack: AsyncExitStack) -> list[Tool]:
        name = self.ref.removeprefix(MCP_PREFIX)
        problem = (
            servers[name].why_unavailable
            if name in servers
            else f'there is no MCP server "{name}" in the catalog'
        )
        if problem:
            raise ProviderError("mcp_unavailable", problem)
        from harnesses_app.runtime.capabilities.mcp_connection import Connection

        tools = []
        addresses: Sequence[str | None] = servers[name].urls
        for url in addresses or [None]:
            connection = Connection(servers[name], url)
            stack.push_async_callback(connection.close)
            tools += await connection.open()
        return tools
