"""The names under which a model sees MCP tools. Providers take at most 64 letters, digits, `-` and `_`."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace

from harnesses_app.runtime.mcp_servers import MCP_PREFIX
from harnesses_app.runtime.tools import Tool

MAX_NAME_LENGTH = 64
DIGEST_LENGTH = 8


def tool_name(server_id: str, original_name: str) -> str:
    written = _written_name(server_id, original_name)
    name = re.sub(r"[^A-Za-z0-9_-]", "_", written)
    return name if len(name) <= MAX_NAME_LENGTH else _with_digest(name, written)


def by_distinct_name(tools: Sequence[Tool]) -> dict[str, Tool]:
    """Keep every tool of every server, in order, and rename those whose name another tool has.

    A shared name stays with the tool whose name needed no change, and among equals with the later one.
    """
    # The sort is stable, and a later entry replaces an earlier one.
    owners = {tool.name: tool for tool in sorted(tools, key=_is_named_as_written)}
    named: dict[str, Tool] = {}
    for tool in tools:
        name = tool.name
        if owners[name] is not tool:
            # The digest does not depend on the order of the list, so a pack can refer to the name.
            source = f"{tool.capability} {tool.original_name}"
            name = _with_digest(tool.name, source)
            while name in owners or name in named:
                name = _with_digest(tool.name, name)
        named[name] = replace(tool, name=name)
    return named


def _written_name(server_id: str, original_name: str) -> str:
    return f"mcp_{server_id}__{original_name}"


def _is_named_as_written(tool: Tool) -> bool:
    server_id = tool.capability.removeprefix(MCP_PREFIX)
    return tool.name == _written_name(server_id, tool.original_name)


def _with_digest(name: str, source: str) -> str:
    digest = hashlib.sha256(source.encode()).hexdigest()[:DIGEST_LENGTH]
    return f"{name[: MAX_NAME_LENGTH - DIGEST_LENGTH - 1]}_{digest}"
