"""Reading every page of an MCP server's list of tools."""

from mcp import Client
from mcp.shared.exceptions import MCPError
from mcp.types import INVALID_PARAMS, Tool

MAX_TOOLS = 500
MAX_PAGES = 1000


async def list_all_tools(client: Client) -> list[Tool]:
    """Raises ValueError if the list is too long or has no end, and the client's own errors.

    An empty cursor is a cursor, as the protocol says. Older servers send one to mean the end, so the list
    also ends if the server then refuses that cursor or starts again.
    """
    tools: dict[str, Tool] = {}
    followed: set[str] = set()
    cursor = None
    for _ in range(MAX_PAGES):
        try:
            page = await client.list_tools(cursor=cursor)
        except MCPError as error:
            if cursor == "" and error.code == INVALID_PARAMS:
                return list(tools.values())
            raise
        has_new_tools = any(tool.name not in tools for tool in page.tools)
        tools |= {tool.name: tool for tool in page.tools}
        if len(tools) > MAX_TOOLS:
            raise ValueError(f"it has more than {MAX_TOOLS} tools")
        cursor = page.next_cursor
        if cursor is None:
            return list(tools.values())
        if cursor in followed and not has_new_tools:
            if "" in followed:
                return list(tools.values())
            raise ValueError("its list of tools has no end, because it repeats a cursor")
        followed.add(cursor)
    raise ValueError(f"its list of tools has more than {MAX_PAGES:,} pages")
