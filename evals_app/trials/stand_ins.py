"""A scenario's stand-in tools, as tools of the real loop."""

import asyncio
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from evals_app.grading.arguments import is_subset
from evals_app.grading.user_schemas import violations
from evals_app.packs.pack import StandIn, Task
from harnesses_app.lib.text import Json
from harnesses_app.runtime.context import Context
from harnesses_app.runtime.providers.client import ClientPool
from harnesses_app.runtime.tools import Tool, ToolError

if TYPE_CHECKING:
    from evals_app.grading.user_code.tools import ToolFunctions

SCHEMA_PATIENCE_S = 2.0


def text_keys(task: Task) -> list[str]:
    """The keys of the pack's texts that the task's stand-in tools need."""
    keys = [task.state_key] if task.state_key else []
    for tool in task.tools:
        if tool.code:
            keys += tool.code.get("text_keys", ())
    return keys


class StandIns:
    """One trial's stand-in tools, with the state that they share."""

    def __init__(self, task: Task, texts: Mapping[str, str], pool: ClientPool) -> None:
        self._state_key = task.state_key
        self._functions: ToolFunctions | None = None
        if any(tool.code for tool in task.tools):
            # Imported here, so that packs without code do not pay for it.
            from evals_app.grading.user_code import runner, tools

            self._functions = tools.ToolFunctions(task.state_key, texts, pool.resource(runner.CodeRunner))
        self.tools = {tool.name: as_tool(tool, self._functions) for tool in task.tools}

    def state_record(self) -> Json:
        """What the record of a turn's end says about the state."""
        if not self._state_key:
            return {}
        changes = self._functions.state.changes if self._functions else []
        return {"state": {"key": self._state_key, "changes": changes}}


def as_tool(stand_in: StandIn, functions: "ToolFunctions | None" = None) -> Tool:
    run = partial(_answer, stand_in, functions)
    return Tool(stand_in.name, stand_in.description, stand_in.parameters, run, may_be_deferred=False)


async def _answer(
    stand_in: StandIn, functions: "ToolFunctions | None", arguments: Json, context: Context
) -> Any:
    # As for the built-in tools, null means that the argument was left out, unless it is required.
    required = stand_in.parameters.get("required", ())
    given = {name: value for name, value in arguments.items() if value is not None or name in required}
    try:
        fault = await asyncio.to_thread(violations, stand_in.parameters, given, SCHEMA_PATIENCE_S)
    except (TimeoutError, RecursionError):
        fault = "they could not be checked within the limits"
    if fault:
        raise ToolError(f"The arguments are not valid: {fault}")
    if stand_in.code and functions:
        # The function has a time limit of its own, and its time is not the agent's.
        with context.log.waiting(stops_clock=True):
            declared = list(stand_in.parameters["properties"])
            return await functions.call(stand_in.name, stand_in.code, declared, given)
    case = next((case for case in stand_in.cases if is_subset(case.when, arguments)), None)
    if case is None:
        context.log.warn(
            f'No case of the stand-in tool {stand_in.name} fitted a call. Add one, or "returns".'
        )
        raise ToolError("There is no result for these arguments.")
    if case.error is not None:
        raise ToolError(case.error)
    return case.returns
