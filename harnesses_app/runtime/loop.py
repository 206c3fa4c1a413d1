"""The agent loop: ask the model, run the tools it calls, and repeat until it answers."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

from harnesses_app.lib.text import Json, parse_json
from harnesses_app.runtime.capabilities.mcp_names import by_distinct_name
from harnesses_app.runtime.context import Context
from harnesses_app.runtime.events import CALLS_RECORDED, message_json, private_json, tool_result_json
from harnesses_app.runtime.mcp_servers import McpServer
from harnesses_app.runtime.merge import Setup
from harnesses_app.runtime.messages import Message, ToolCall
from harnesses_app.runtime.providers.base import UNFINISHED, ModelReply, ModelRequest, ProviderError, Stop
from harnesses_app.runtime.tool_calls import call_tool, result_message
from harnesses_app.runtime.tools import Tool
from harnesses_app.runtime.usage import Usage

MAX_UNKNOWN_TOOL_STEPS = 10
MAX_CALLS_IN_REPLY = 1000


@dataclass(frozen=True, slots=True)
class TurnResult:
    """How a turn ended, and the agent's answer if it gave one."""

    text: str
    stop: Stop
    # The refusal, or the limit that was reached.
    detail: str = ""
    # Calls that the client has to answer before the turn can go on.
    awaited: tuple[ToolCall, ...] = ()


async def gather_tools(
    setup: Setup, servers: Mapping[str, McpServer], stack: AsyncExitStack
) -> dict[str, Tool]:
    """Collect the built-in tools, those of MCP servers and the client's, by name.

    A client's tool replaces any other of the same name. MCP connections stay open until `stack` is closed.
    """
    mcp_tools = []
    for capability in setup.capabilities:
        mcp_tools += await capability.connect(servers, stack)
    return setup.builtin_tools | by_distinct_name(mcp_tools) | setup.client_tools


@dataclass
class Turn:
    """The agent's work on one user message: model calls and tool calls, until it answers or hits a limit."""

    setup: Setup
    context: Context
    # Called with the text of the reply so far. Without it, replies are not streamed.
    on_text: Callable[[str], None] | None = None
    # Called around tools, so that a session's stored state and the turn's stay in step.
    synchronise: Callable[[], Awaitable[None]] | None = None
    # Tools that no layer brings, such as a test's.
    extra_tools: dict[str, Tool] = field(default_factory=dict)
    iterations: int = 0

    async def run(self) -> TurnResult:
        """Run the loop until the turn ends, or pauses for a tool that the client runs.

        Raises ProviderError if a model call fails. The usage up to that point stays in `context.log`.
        """
        async with AsyncExitStack() as stack:
            self._tools = await gather_tools(self.setup, self.context.mcp_servers, stack) | self.extra_tools
            self._prompt = self.setup.system_prompt(self.context.workspace)
            unknown_tool_steps = 0
            while self.iterations < self.setup.max_iterations:
                reply = await self._reason()
                calls = reply.message.tool_calls
                if reply.stop in UNFINISHED:
                    self._decline(calls, reply)
                    return TurnResult(reply.message.text.strip(), reply.stop, reply.detail)
                # Servers disagree about the finish reason of a tool turn, so the calls decide.
                if calls:
                    if any(call.name in self._tools for call in calls):
                        unknown_tool_steps = 0
                    else:
                        unknown_tool_steps += 1
                    if unknown_tool_steps > MAX_UNKNOWN_TOOL_STEPS:
                        return TurnResult(
                            "", Stop.STEP_LIMIT, f"{MAX_UNKNOWN_TOOL_STEPS} calls of tools that do not exist"
                        )
                    awaited = await self._act(calls)
                    if awaited:
                        return TurnResult("", Stop.PAUSED, awaited=awaited)
                elif reply.stop is not Stop.PAUSED:
                    self._warn_about_tool_call_as_text(reply.message.text)
                    return TurnResult(reply.message.text.strip(), reply.stop, reply.detail)
        return TurnResult("", Stop.STEP_LIMIT, f"{self.setup.max_iterations} model calls")

    async def _reason(self) -> ModelReply:
        """Call the model once, and add its reply to the conversation."""
        context = self.context
        self.iterations += 1
        step: Json = {"iteration": self.iterations, "model": context.model.choice.label}
        sent = {"system_prompt": self._prompt, "tools": list(self._tools)} if self.iterations == 1 else {}
        context.emit("reason.started", step | sent)
        request = await self._request(was_too_large=False)
        context.emit("output.message.started", dict(step))
        try:
            reply = await context.model.complete(request, context.log)
        except ProviderError as error:
            if error.code != "context_too_large":
                raise
            smaller = await self._request(was_too_large=True)
            if smaller.tokens >= request.tokens:
                raise
            reply = await context.model.complete(smaller, context.log)
        calls = reply.message.tool_calls
        if len(calls) > MAX_CALLS_IN_REPLY:
            raise ProviderError(
                "bad_reply",
                f"{context.model.choice.label} made {len(calls):,} tool calls in one reply, so none was run. "
                f"The limit is {MAX_CALLS_IN_REPLY:,}. Check that the model is not repeating itself.",
            )
        for capability in self.setup.capabilities:
            capability.on_tool_calls(calls, context)
        if reply.dropped_reasoning:
            context.conversation.drop_reasoning()
        data, external = _reply_json(reply), context.model.choice.external
        if external and external.shows_its_work:
            steps = reply.earlier_steps or []
            self._record_reported(steps)
            data[CALLS_RECORDED] = reply.earlier_steps is not None
            # Messages that the agent returned go back to it. Reading its spans must not change what it is sent.
            if external.messages_path:
                context.conversation.messages += steps
        context.conversation.messages.append(reply.message)
        context.emit("output.message.completed", data, private_json(reply.message))
        context.emit(
            "reason.completed",
            {"success": True, "has_tool_calls": bool(calls), "tool_call_count": len(calls)},
        )
        return reply

    def _record_reported(self, steps: list[Message]) -> None:
        """Emit what a user's own agent did, as if this loop had done it."""
        emit = self.context.emit
        for message in steps:
            if message.answers:
                emit("tool.completed", tool_result_json(message))
                continue
            # Its list of tools is unknown, so each tool that it called is taken to exist.
            tools = {"tools": [call.name for call in message.tool_calls]}
            emit("output.message.completed", _reply_json(ModelReply(message, Stop.COMPLETE, Usage())) | tools)
            for call in message.tool_calls:
                emit("tool.started", {"tool_call": call.as_json()})

    async def _request(self, *, was_too_large: bool) -> ModelRequest:
        """Build the next request, and let each capability change it."""
        request = ModelRequest(
            self._prompt,
            self.context.conversation.visible(),
            tuple(self._tools.values()),
            parallel_tool_calls=self.setup.parallel_tool_calls,
            on_text=self.on_text,
            conversation_id=self.context.session.id,
            inputs=self.context.inputs,
        )
        for capability in sorted(self.setup.capabilities, key=lambda capability: capability.shaping_order):
            request = await capability.shape(request, self.context, was_too_large=was_too_large)
        return request

    async def _act(self, calls: tuple[ToolCall, ...]) -> tuple[ToolCall, ...]:
        """Run the calls one by one, since they share a workspace. Return those that the client must run."""
        context = self.context
        awaited = tuple(call for call in calls if self._is_for_client(call))
        context.emit("act.started", {"tool_calls": [{"id": call.id, "name": call.name} for call in calls]})
        errors = 0
        for call in calls:
            if call in awaited:
                continue
            context.emit("tool.started", {"tool_call": call.as_json()})
            if self.synchronise:
                await self.synchronise()
            result = await call_tool(call, self._tools, self.setup.capabilities, context)
            errors += result.is_error
            context.conversation.messages.append(result)
            context.emit("tool.completed", tool_result_json(result))
        successes = len(calls) - len(awaited) - errors
        context.emit(
            "act.completed", {"completed": not awaited, "success_count": successes, "error_count": errors}
        )
        if self.synchronise:
            await self.synchronise()
        return awaited

    def _decline(self, calls: tuple[ToolCall, ...], reply: ModelReply) -> None:
        """Answer the calls of an unfinished reply without running them.

        Providers refuse a history in which a call has no result.
        """
        cause = "refused" if reply.stop is Stop.REFUSED else f"cut off by {reply.detail}"
        for call in calls:
            result = result_message(
                call, f"The call was not run, because the reply was {cause}.", is_error=True
            )
            self.context.conversation.messages.append(result)
            self.context.emit("tool.completed", tool_result_json(result, "cancelled"))

    def _is_for_client(self, call: ToolCall) -> bool:
        tool = self._tools.get(call.name)
        return tool is not None and tool.run is None and call.malformed is None

    def _warn_about_tool_call_as_text(self, text: str) -> None:
        written = text.strip().removeprefix("<tool_call>").removesuffix("</tool_call>").strip()
        if not (written.startswith("{") and '"name"' in written):
            return
        try:
            keys = parse_json(written).keys()
        except ValueError:
            return
        if keys in ({"name", "parameters"}, {"name", "arguments"}):
            self.context.log.warn(
                f"{self.context.model.choice.label} wrote a tool call as plain text, so it was not run. "
                "Check that the server's tool parser is on and suits this model."
            )


def _reply_json(reply: ModelReply) -> Json:
    data = {
        "message": message_json(reply.message),
        "usage": reply.usage.as_json(),
        "stop_reason": reply.stop.value,
        "parameters": reply.parameters,
    }
    if reply.reasoning:
        data["reasoning"] = reply.reasoning
    return data
