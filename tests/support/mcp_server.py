"""A real MCP server. With a port it speaks streamable HTTP, else stdio. It writes its process id to $PID_FILE."""

import asyncio
import os
import sys
import time
from pathlib import Path

Path(os.environ["PID_FILE"]).write_text(str(os.getpid()))
if os.environ.get("MOOD") == "dead":
    sys.exit("cannot open the ledger")
if os.environ.get("MOOD") == "hung":
    time.sleep(120)

from mcp.server import MCPServer  # noqa: E402 (slow, and of no use to a dead or hung server)
from mcp.shared.exceptions import MCPError  # noqa: E402

server = MCPServer("sums")


@server.tool()
def add(a: int, b: int) -> int:
    """Adds."""
    return a + b


@server.tool()
def setting(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool()
async def stall() -> str:
    await asyncio.sleep(120)
    return "late"


@server.tool()
def letters(count: int) -> list[str]:
    if count < 0:
        raise MCPError(-32603, "The count is negative")
    return ["a" * count, "b"]


@server.tool()
def crash() -> str:
    os._exit(1)


server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1])) if sys.argv[1:] else server.run()
