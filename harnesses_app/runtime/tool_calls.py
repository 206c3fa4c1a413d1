"""Running one tool call, and turning its result or error into a message for the model."""

import logging
from collections.abc import Mapping, Sequence

from harnesses_app.lib.errors import UserError, suggest
from harnesses_app.lib.text import quoted
from harnesses_app.runtime.capabilities.base import Capability
from harnesses_app.runtime.context import Context
from harnesses_app.runtime.messages import Message, ToolCall
from harnesses_app.runtime.providers.base import ProviderError
from harnesses_app.runtime.result_limits import result_text
from harnesses_app.runtime.tools import Tool, ToolError, ToolOutput

logger = logging.getLogger(__name__)


async def call_tool(
    call: ToolCall, tools: Mapping[str, Tool], capabilities: Sequence[Capability], context: Context
) -> Message:
    """Run a call and return the message that answers it.

    A failure of the tool becomes an error result, so that the turn goes on. Only ProviderError is raised.
    """
    try:
        output = await _run(call, tools, context)
    except UserError as error:
        return result_message(call, str(error), is_error=True)
    except ProviderError:
        raise
    except Exception as error:
        logger.exception("The tool %s failed", call.name)
        return result_message(call, f"The tool failed: {type(error).__name__}", is_error=True)
    for capability in capabilities:
        capability.after_tool(call, output, context)
    return result_message(call, output)


async def _run(call: ToolCall, tools: Mapping[str, Tool], context: Context) -> ToolOutput:
    if call.malformed is not None:
        raise ToolError(f"The arguments must be one JSON object, but were {quoted(call.malformed, 200)}.")
    run = tools[call.name].run if call.name in tools else None
    if run is None:
        raise ToolError(f"There is no tool named {quoted(call.name)}. {suggest(call.name, tools)}")
    result = await run(call.arguments, context)
    return result if isinstance(result, ToolOutput) else ToolOutput(result)


def result_message(call: ToolCall, result: object, *, is_error: bool = False) -> Message:
    output = result if isinstance(result, ToolOutput) else ToolOutput(result)
    text = result_text(output.value)
    return Message("tool_result", text, answers=call, is_error=is_error, images=output.images)
