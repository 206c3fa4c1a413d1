"""Filling in what MCP servers often leave out. Without it, the client would refuse the whole reply."""

from typing import Any

from mcp.client import MCPMessage, SendNext

from harnesses_app.lib.text import Json

_RESULT_KEYS = {"content", "structuredContent", "isError", "resultType", "_meta"}


async def repair_reply(message: MCPMessage[Any], call_next: SendNext) -> Json:
    """This is middleware for the client, which sees each reply before it is validated."""
    reply = await call_next(message)
    if message.method == "tools/list" and isinstance(reply.get("tools"), list):
        for tool in reply["tools"]:
            _add_schema_type(tool)
    if message.method == "tools/call" and _lacks_content(reply):
        reply["content"] = []
    return reply


def _add_schema_type(tool: Any) -> None:
    # Schema generators give a union or a reference no type of its own.
    if isinstance(tool, dict) and isinstance(tool.get("inputSchema"), dict):
        tool["inputSchema"].setdefault("type", "object")


def _lacks_content(reply: Json) -> bool:
    # A reply with other keys is a request for input, or is broken, and must not pass for an empty result.
    return reply.keys() <= _RESULT_KEYS and reply.get("content") is None
