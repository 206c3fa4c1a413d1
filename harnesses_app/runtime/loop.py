"""The agent loop: ask the model, run the tools it calls, and repeat until it answers."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field

from harnesses_app.runtime.errors import suggest
from harnesses_app.runtime.events import Emit, message_json, tool_result_json
from harnesses_app.runtime.layers import Setup
from harnesses_app.runtime.messages import Message, ToolCall
from harnesses_app.runtime.providers.base import CallLog, ModelReply, ModelRequest, Stop
from harnesses_app.runtime.providers.client import ModelClient
from harnesses_app.runtime.text import Json, parse_json, quoted
from harnesses_app.runtime.tools import Tool, ToolError


@dataclass(frozen=True, slots=True)
class TurnResult:
    text: str
    stop: Stop
    # The refusal, or the limit that was reached.
    detail: str = ""


@dataclass
class Turn:
    setup: Setup
    model: ModelClient
    history: list[Message]
    emit: Emit
    log: CallLog
    tools: Mapping[str, Tool] = field(default_factory=dict)
    iterations: int = 0

    async def run(self) -> TurnResult:
        """Raises ProviderError. What was spent until then stays in `log`."""
        while self.iterations < self.setup.max_iterations:
            reply = await self._reason()
            # Servers disagree about the finish reason of a tool turn, so the calls decide.
            if reply.message.tool_calls:
                await self._act(reply.message.tool_calls)
            elif reply.stop is not Stop.PAUSED:
                self._warn_about_tool_call_as_text(reply.message.text)
                return TurnResult(reply.message.text.strip(), reply.stop, reply.detail)
        return TurnResult("", Stop.STEP_LIMIT, f"{self.setup.max_iterations} model calls")

    async def _reason(self) -> ModelReply:
        self.iterations += 1
        request = ModelRequest(self.setup.system_prompt, list(self.history), tuple(self.tools.values()))
        started: Json = {"iteration": self.iterations, "model": self.model.choice.label}
        if self.iterations == 1:
            started |= {"system_prompt": request.system_prompt, "tools": list(self.tools)}
        self.emit("reason.started", started)
        reply = await self.model.complete(request, self.log)
        self.history.append(reply.message)
        self.emit("output.message.completed", _reply_json(reply))
        return reply

    async def _act(self, calls: tuple[ToolCall, ...]) -> None:
        for call in calls:
            self.emit("tool.started", {"tool_call": call.as_json()})
            try:
                result = Message("tool_result", await self._call(call), answers=call)
            except ToolError as error:
                result = Message("tool_result", str(error), answers=call, is_error=True)
            self.history.append(result)
            self.emit("tool.completed", tool_result_json(result))

    async def _call(self, call: ToolCall) -> str:
        if call.malformed is not None:
            raise ToolError(f"The arguments must be one JSON object, but were {quoted(call.malformed, 200)}.")
        if call.name not in self.tools:
            raise ToolError(f'There is no tool named "{call.name}". {suggest(call.name, self.tools)}')
        result = await self.tools[call.name].run(call)
        return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)

    def _warn_about_tool_call_as_text(self, text: str) -> None:
        written = text.strip().removeprefix("<tool_call>").removesuffix("</tool_call>").strip()
        if not (written.startswith("{") and '"name"' in written):
            return
        try:
            keys = parse_json(written).keys()
        except ValueError:
            return
        if keys in ({"name", "parameters"}, {"name", "arguments"}):
            self.log.warn(
                f"{self.model.choice.label} wrote a tool call as plain text, so it was not run. "
                "Check that the server's tool parser is on and suits this model."
            )


def _reply_json(reply: ModelReply) -> Json:
    data = {
        "message": message_json(reply.message),
        "usage": reply.usage.as_json(),
        "stop_reason": reply.stop.value,
        "parameters": reply.parameters,
    }
    return data | {"reasoning": reply.reasoning} if reply.reasoning else data
