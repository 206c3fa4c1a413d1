from datetime import datetime
from typing import Literal
from zoneinfo import ZoneInfo

from harnesses_app.lib.text import Json, quoted
from harnesses_app.runtime.capabilities.base import Capability
from harnesses_app.runtime.context import Context
from harnesses_app.runtime.tools import Arguments, Tool, ToolError, tool


class GetCurrentTime(Arguments):
    """The date and time now."""

    timezone: str = "UTC"
    format: Literal["iso8601", "unix", "human"] = "iso8601"


def get_current_time(given: GetCurrentTime, context: Context) -> Json:
    try:
        now = datetime.now(ZoneInfo(given.timezone))
    except (LookupError, ValueError, OSError):
        raise ToolError(
            f"{quoted(given.timezone)} is not a time zone. Use a name such as Europe/Oslo."
        ) from None
    if given.format == "unix":
        return {"timestamp": int(now.timestamp())} | given.model_dump()
    written = (
        f"{now:%A %d %B %Y, %H:%M:%S %Z}" if given.format == "human" else now.isoformat(timespec="seconds")
    )
    return {"datetime": written} | given.model_dump()


class CurrentTime(Capability):
    """The date and time in any time zone."""

    name = "Current Time"
    category = "Utilities"

    def tools(self) -> list[Tool]:
        return [tool("get_current_time", GetCurrentTime, get_current_time)]
