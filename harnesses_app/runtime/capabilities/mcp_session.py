"""One session with an MCP server, through the official client, which is slow to import."""

import asyncio
import sys
import tempfile
from contextlib import AsyncExitStack
from typing import IO, Any

import anyio
import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError, SessionNotFoundError

from harnesses_app.lib.environment import expand
from harnesses_app.lib.text import Json, clip
from harnesses_app.runtime.capabilities.mcp_failures import describe_error, http_problem, is_tool_error
from harnesses_app.runtime.capabilities.mcp_listing import list_all_tools
from harnesses_app.runtime.capabilities.mcp_repairs import repair_reply
from harnesses_app.runtime.mcp_servers import OWN_PYTHON, McpServer
from harnesses_app.runtime.tools import ToolError

# The client's default is 1 MiB, which one screenshot exceeds.
MAX_EVENT_BYTES = 64 * 2**20


class ServerFailure(Exception):
    """The server cannot be used. The text continues a sentence that starts with the server's name."""


class SessionExpired(ServerFailure):
    """The server no longer knows the session, so it did not act on the request."""


class Session:
    """The client lives in a task of its own, so that a timeout elsewhere cannot cut its clean-up short."""

    def __init__(self, server: McpServer, url: str | None) -> None:
        self._server, self._url = server, url
        self._scope = anyio.CancelScope()
        self._closing = asyncio.Event()
        self._listed: asyncio.Future[list[types.Tool]] = asyncio.get_running_loop().create_future()
        # What was wrong with the latest HTTP answer. The client's own errors leave the status out.
        self._http_problem = ""
        # Why the client's task ended early.
        self._complaint = ""
        self._has_expired = False
        self._task = asyncio.create_task(self._live())

    async def tools(self) -> list[types.Tool]:
        """Wait until the server has listed its tools. Raises ServerFailure."""
        waited: list[asyncio.Future[Any]] = [self._listed, self._task]
        await asyncio.wait(waited, timeout=self._server.timeout_s, return_when=asyncio.FIRST_COMPLETED)
        if self._listed.done():
            return self._listed.result()
        if self._has_expired:
            raise SessionExpired("ended its session before it had listed its tools (HTTP 404)")
        if self._task.done():
            raise ServerFailure(f"could not be reached: {self._complaint}")
        raise ServerFailure(f"did not answer within {self._server.timeout_s:g} s")

    async def call(self, name: str, arguments: Json) -> types.CallToolResult:
        """Call a tool. Raises ToolError if only this call failed, and ServerFailure if the server did."""
        timeout_s = self._server.timeout_s
        try:
            async with asyncio.timeout(timeout_s):
                result = await self._client.call_tool(name, arguments)
        except TimeoutError:
            raise ServerFailure(f"did not answer a call of {name} within {timeout_s:g} s") from None
        except SessionNotFoundError:
            raise SessionExpired(f"ended its session before a call of {name} (HTTP 404)") from None
        except Exception as error:  # The client raises many kinds.
            if isinstance(error, MCPError) and is_tool_error(error, self._http_problem):
                raise ToolError(error.message or f"The tool failed with the code {error.code}.") from None
            reason = self._complaint or describe_error(error, self._http_problem)
            raise ServerFailure(f"failed during a call of {name}: {reason}") from None
        if not result.is_error:
            await self._check_output_schema(name, result)
        return result

    async def close(self) -> None:
        self._closing.set()
        if not self._listed.done():
            self._scope.cancel()
        interrupted = None
        while not self._task.done():
            try:
                if not (await asyncio.wait([self._task], timeout=5))[0]:
                    self._scope.cancel()
            except asyncio.CancelledError as cancellation:
                interrupted = cancellation
        if interrupted:
            raise interrupted

    async def _check_output_schema(self, name: str, result: types.CallToolResult) -> None:
        try:
            await self._client.session.validate_tool_result(name, result)
        except RuntimeError as error:
            raise ToolError(str(error)) from None

    async def _live(self) -> None:
        with tempfile.TemporaryFile("w+", errors="replace") as log, self._scope:
            try:
                async with AsyncExitStack() as stack:
                    transport = await self._transport(stack, log)
                    # Results are validated after the call, where a mismatch can be told from a dead server.
                    client = Client(transport, middleware=[repair_reply], validate_tool_results=False)
                    self._client = await stack.enter_async_context(client)
                    try:
                        self._listed.set_result(await list_all_tools(client))
                    except SessionNotFoundError:
                        self._has_expired = True
                        return
                    await self._closing.wait()
            except Exception as error:  # The client raises many kinds, in nested groups.
                log.seek(0)
                last_output = " ".join(log.read(20_000)[-300:].split())
                reason = describe_error(error, self._http_problem)
                self._complaint = f"{reason}. {clip(last_output, 300)}".strip()

    async def _transport(self, stack: AsyncExitStack, log: IO[str]) -> Any:
        server = self._server
        if self._url is None:
            command = StdioServerParameters(
                command=sys.executable if server.command == OWN_PYTHON else server.command or "",
                args=list(map(expand, server.args)),
                env={name: expand(value) for name, value in server.env.items()},
                cwd=server.cwd,
            )
            return stdio_client(command, errlog=log)  # type: ignore[arg-type]
        client = httpx2.AsyncClient(
            headers={name: expand(value) for name, value in server.headers.items()},
            timeout=server.timeout_s + 5,
            event_hooks={"response": [self._note_response]},
        )
        await stack.enter_async_context(client)
        url = expand(self._url).rstrip("/")
        return streamable_http_client(url, http_client=client, max_sse_event_size=MAX_EVENT_BYTES)

    async def _note_response(self, response: httpx2.Response) -> None:
        # Notifications and the stream of server events are sent at any time, and say nothing about a call.
        if response.request.extensions.get("mcp.message_kind") == "request":
            self._http_problem = http_problem(response)
