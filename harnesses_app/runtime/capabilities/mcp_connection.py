"""The tools of one MCP server, which stay usable when the server ends a session."""

from functools import partial

from mcp import types

from harnesses_app.lib.environment import variable
from harnesses_app.lib.secrets import Masker
from harnesses_app.lib.text import Json
from harnesses_app.runtime.capabilities.mcp_names import tool_name
from harnesses_app.runtime.capabilities.mcp_results import tool_output
from harnesses_app.runtime.capabilities.mcp_schemas import flatten_schema
from harnesses_app.runtime.capabilities.mcp_session import ServerFailure, Session, SessionExpired
from harnesses_app.runtime.context import Context
from harnesses_app.runtime.mcp_servers import MCP_PREFIX, McpServer
from harnesses_app.runtime.providers.base import ProviderError
from harnesses_app.runtime.tools import Tool, ToolError, ToolOutput

SHORTEST_MASKED_SETTING = 8


class Connection:
    """A server that is dead or hung ends the turn, since an answer made without it would prove nothing."""

    def __init__(self, server: McpServer, url: str | None) -> None:
        self._server, self._url = server, url
        settings = (variable(name) or "" for name in server.variables)
        self._masker = Masker(value for value in settings if len(value) >= SHORTEST_MASKED_SETTING)

    async def open(self) -> list[Tool]:
        """Raises ProviderError. Call `close` afterwards, also if this fails."""
        self._session = Session(self._server, self._url)
        try:
            try:
                listed = await self._session.tools()
            except SessionExpired:
                listed = await self._start_new_session()
        except ServerFailure as failure:
            raise self._unavailable(failure) from None
        return [self._tool(each) for each in listed]

    async def close(self) -> None:
        await self._session.close()

    def _tool(self, listed: types.Tool) -> Tool:
        schema, advice = flatten_schema(listed.input_schema)
        description = listed.description or listed.name
        return Tool(
            tool_name(self._server.id, listed.name),
            f"{description}\n\n{advice}" if advice else description,
            schema,
            partial(self._run, listed.name),
            category=f"MCP {self._server.id}",
            capability=MCP_PREFIX + self._server.id,
            original_name=listed.name,
        )

    async def _run(self, name: str, arguments: Json, context: Context) -> ToolOutput:
        for value in self._masker.values:
            context.session.masker.add(value)
        try:
            result = await self._call(name, arguments, context)
        except ServerFailure as failure:
            raise self._unavailable(failure) from None
        output = tool_output(result)
        if result.is_error:
            raise ToolError(output.value)
        return output

    async def _call(self, name: str, arguments: Json, context: Context) -> types.CallToolResult:
        try:
            return await self._session.call(name, arguments)
        except SessionExpired:
            listed = await self._start_new_session()
        if name not in (tool.name for tool in listed):
            raise ServerFailure(f"ended its session, and has no tool {name} in the new one")
        context.log.warn(
            f'The MCP server "{self._server.id}" ended its session, so a new one was started. '
            "Whatever the server kept in the old session is lost."
        )
        return await self._session.call(name, arguments)

    async def _start_new_session(self) -> list[types.Tool]:
        await self._session.close()
        self._session = Session(self._server, self._url)
        return await self._session.tools()

    def _unavailable(self, failure: ServerFailure) -> ProviderError:
        message = f'the MCP server "{self._server.id}" {failure}'
        return ProviderError("mcp_unavailable", self._masker.text(message))
