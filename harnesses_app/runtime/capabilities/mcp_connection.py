"""A connection to one MCP server, through the official client, which is slow to import."""

import asyncio
import hashlib
import json
import re
import tempfile
from contextlib import AsyncExitStack
from functools import partial
from typing import IO, Any

import anyio
import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from harnesses_app.lib.environment import expand, variable
from harnesses_app.lib.secrets import Masker
from harnesses_app.lib.text import Json, clip
from harnesses_app.runtime.context import Context
from harnesses_app.runtime.mcp_servers import MCP_PREFIX, McpServer
from harnesses_app.runtime.messages import Image
from harnesses_app.runtime.providers.base import ProviderError
from harnesses_app.runtime.tools import Tool, ToolError, ToolOutput

MAX_TOOLS = 500
SHORTEST_MASKED_SETTING = 8


class Connection:
    """The client lives in a task of its own, so that a timeout elsewhere cannot cut its clean-up short."""

    def __init__(self, server: McpServer, url: str | None) -> None:
        self._server, self._url = server, url
        self._scope = anyio.CancelScope()
        self._closing = asyncio.Event()
        self._listed: asyncio.Future[list[Any]] = asyncio.get_running_loop().create_future()
        settings = (variable(name) or "" for name in server.variables)
        self._masker = Masker(value for value in settings if len(value) >= SHORTEST_MASKED_SETTING)
        self._complaint = ""

    async def open(self) -> list[Tool]:
        self._task = asyncio.create_task(self._live())
        waited: list[asyncio.Future[Any]] = [self._listed, self._task]
        await asyncio.wait(waited, timeout=self._server.timeout_s, return_when=asyncio.FIRST_COMPLETED)
        if not self._listed.done():
            late = f"did not answer within {self._server.timeout_s:g} s"
            raise self._failure(f"could not be reached: {self._complaint}" if self._task.done() else late)
        return [
            Tool(
                _tool_name(self._server.id, listed.name),
                listed.description or listed.name,
                listed.input_schema,
                partial(self._call, listed.name),
                category=f"MCP {self._server.id}",
                capability=MCP_PREFIX + self._server.id,
            )
            for listed in self._listed.result()
        ]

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

    async def _live(self) -> None:
        with tempfile.TemporaryFile("w+", errors="replace") as log, self._scope:
            try:
                async with AsyncExitStack() as stack:
                    self._client = await stack.enter_async_context(Client(await self._transport(stack, log)))
                    self._listed.set_result(await self._all_tools())
                    await self._closing.wait()
            except Exception as error:  # The client raises many kinds, in nested groups.
                log.seek(0)
                self._complaint = (
                    f"{_innermost(error)}. {clip(' '.join(log.read(20_000)[-300:].split()), 300)}".strip()
                )

    async def _transport(self, stack: AsyncExitStack, log: IO[str]) -> Any:
        server = self._server
        if self._url is None:
            environment = {name: expand(value) for name, value in server.env.items()}
            command = StdioServerParameters(
                command=server.command or "",
                args=list(map(expand, server.args)),
                env=environment,
                cwd=server.cwd,
            )
            return stdio_client(command, errlog=log)  # type: ignore[arg-type]
        headers = {name: expand(value) for name, value in server.headers.items()}
        client = await stack.enter_async_context(
            httpx2.AsyncClient(headers=headers, timeout=server.timeout_s + 5)
        )
        return streamable_http_client(expand(self._url).rstrip("/"), http_client=client)

    async def _all_tools(self) -> list[Any]:
        page = await self._client.list_tools()
        tools = list(page.tools)
        while page.next_cursor and page.tools and len(tools) <= MAX_TOOLS:
            page = await self._client.list_tools(cursor=page.next_cursor)
            tools += page.tools
        if len(tools) > MAX_TOOLS:
            raise ValueError(f"it has more than {MAX_TOOLS} tools")
        return tools

    async def _call(self, name: str, arguments: Json, context: Context) -> ToolOutput:
        """A server that is dead or hung ends the turn: an answer made without it would prove nothing."""
        for value in self._masker.values:
            context.session.masker.add(value)
        try:
            async with asyncio.timeout(self._server.timeout_s):
                result = await self._client.call_tool(name, arguments)
        except TimeoutError:
            raise self._failure(
                f"did not answer a call of {name} within {self._server.timeout_s:g} s"
            ) from None
        except Exception as error:
            # These JSON-RPC codes mean that the server is well, and the call was wrong.
            if getattr(error, "code", None) in (-32600, -32601, -32602) and not self._task.done():
                raise ToolError(str(error)) from None
            raise self._failure(
                f"failed during a call of {name}: {self._complaint or _innermost(error)}"
            ) from None
        parts: list[Any] = [getattr(part, "resource", part) for part in result.content]
        text = "\n".join(part.text for part in parts if hasattr(part, "text"))
        text = text or json.dumps(result.structured_content, ensure_ascii=False)
        if result.is_error:
            raise ToolError(text)
        images = (
            Image.inline(part.mime_type, part.data) for part in parts if getattr(part, "type", "") == "image"
        )
        return ToolOutput(text, tuple(images))

    def _failure(self, what: str) -> ProviderError:
        return ProviderError(
            "mcp_unavailable", self._masker.text(f'the MCP server "{self._server.id}" {what}')
        )


def _innermost(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or type(error).__name__


def _tool_name(server: str, tool: str) -> str:
    """Providers take at most 64 letters, digits, hyphens and underscores."""
    written = f"mcp_{server}__{tool}"
    name = re.sub(r"[^A-Za-z0-9_-]", "_", written)
    return name if len(name) <= 64 else f"{name[:55]}_{hashlib.sha256(written.encode()).hexdigest()[:8]}"
