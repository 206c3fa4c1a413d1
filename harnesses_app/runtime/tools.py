"""What the model may call."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from harnesses_app.runtime.messages import ToolCall
from harnesses_app.runtime.text import Json


class ToolError(Exception):
    """Goes back to the model as the call's result. It never ends the turn."""


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    parameters: Json
    run: Callable[[ToolCall], Awaitable[Any]]
