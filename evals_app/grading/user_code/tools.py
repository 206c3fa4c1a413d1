"""Calling the functions behind one trial's stand-in tools."""

import asyncio
from collections.abc import Mapping
from typing import Any

from evals_app.grading.state import State
from evals_app.grading.user_code.errors import CodeError
from evals_app.grading.user_code.functions import Function
from evals_app.grading.user_code.runner import CodeRunner
from harnesses_app.lib.text import Json, is_deeper_than
from harnesses_app.runtime.providers.base import ProviderError
from harnesses_app.runtime.tools import ToolError

# Beyond this, a record could not be stored. It leaves room for a state that is at its own limit.
MAX_DEPTH = 60


class ToolFunctions:
    """The trial's changes are kept here and sent with each call, so any interpreter can serve the next one."""

    def __init__(self, state_key: str | None, texts: Mapping[str, str], runner: CodeRunner) -> None:
        self.state = State(state_key, texts[state_key], []) if state_key else State("", "{}", [])
        self._texts, self._runner = texts, runner
        self._one_at_a_time = asyncio.Lock()

    async def call(self, name: str, code: Json, declared: list[str], arguments: Json) -> Any:
        """Raises ToolError for the agent to read, and ProviderError for a fault of the function."""
        function = Function(code["entrypoint"], code.get("installed"), code["timeout_s"])
        async with self._one_at_a_time:
            try:
                async with self._runner.interpreter(code["source"], self._texts, self.state) as interpreter:
                    response = await interpreter.call_tool(function, self.state, declared, arguments)
                if is_deeper_than(response, MAX_DEPTH):
                    raise CodeError("check_error", f"gave a value that nests deeper than {MAX_DEPTH} levels")
            except CodeError as error:
                kind = "tool_code_timeout" if error.code == "check_timeout" else "tool_code_error"
                raise ProviderError(kind, f"the tool {name} ({function.entrypoint}) {error}") from None
            self.state = self.state._replace(changes=response["changes"])
        if "refused" in response:
            raise ToolError(response["refused"])
        return response["value"]
