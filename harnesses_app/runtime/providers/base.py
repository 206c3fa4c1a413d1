"""The requests, replies and errors that all wire protocols share."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol

from harnesses_app.lib.text import Json, estimate_tokens
from harnesses_app.runtime.chat_format import chat_message
from harnesses_app.runtime.messages import Message
from harnesses_app.runtime.tool_spec import ToolSpec
from harnesses_app.runtime.usage import NO_USAGE, Usage


class Stop(StrEnum):
    """Why a model's reply, or a whole turn, ended."""

    COMPLETE = "complete"
    TRUNCATED = "truncated"
    REFUSED = "refused"
    PAUSED = "paused"
    STEP_LIMIT = "step_limit"


# A reply that ended in one of these ways is not whole, so its tool calls are not run.
UNFINISHED = (Stop.TRUNCATED, Stop.REFUSED)


@dataclass(frozen=True, slots=True)
class ModelRequest:
    system_prompt: str
    messages: list[Message]
    tools: tuple[ToolSpec, ...] = ()
    parallel_tool_calls: bool | None = None
    # Lets a provider that can search tools load their schemas only when they are needed.
    defers_tools: bool = False
    # A hint for models that can be held to a JSON Schema. Callers still check the reply.
    reply_schema: Json | None = None
    # Asks for a streamed reply, and is called with the whole text so far each time it grows.
    on_text: Callable[[str], None] | None = None
    # For an agent that keeps the conversation on its own side.
    conversation_id: str = ""
    # A case's inputs, for a user's own agent that asks for them.
    inputs: Json = field(default_factory=dict)

    @property
    def chat_history(self) -> list[Json]:
        """The conversation in OpenAI's chat format, without system messages."""
        return [chat_message(message) for message in self.messages if message.role != "system"]

    @property
    def tokens(self) -> int:
        fixed = estimate_tokens(self.system_prompt) + sum(tool.tokens for tool in self.tools)
        return fixed + sum(message.tokens for message in self.messages)


@dataclass(slots=True)
class ModelReply:
    message: Message
    stop: Stop
    usage: Usage
    detail: str = ""
    reasoning: str = ""
    # The parameters that were really sent.
    parameters: Json = field(default_factory=dict)
    # The provider refused the reasoning in the history, and this is its reply to the history without it.
    dropped_reasoning: bool = False
    # The messages and tool results that led a user's own agent to this answer. None if they are unknown.
    earlier_steps: list[Message] | None = None


@dataclass(slots=True)
class CallLog:
    """The usage and warnings of a series of model calls. They are kept even if a call fails or times out."""

    usage: Usage = NO_USAGE
    warnings: list[str] = field(default_factory=list)
    last_retry: str = ""
    # The time of failed tries, and of waiting for a turn or a retry. It is not the agent's.
    waited_s: float = 0
    _limit: asyncio.Timeout | None = None

    @asynccontextmanager
    async def time_limit(self, seconds: float) -> AsyncIterator[None]:
        """Raises TimeoutError when the time is up. No retry is planned past it."""
        try:
            async with asyncio.timeout(seconds) as self._limit:
                yield
        finally:
            self._limit = None

    def has_time_for(self, seconds: float) -> bool:
        deadline = self._limit and self._limit.when()
        return deadline is None or asyncio.get_running_loop().time() + seconds < deadline

    def discount(self, seconds: float, *, stops_clock: bool) -> None:
        """Count time that has passed as waiting. With `stops_clock`, the time limit grows by as much."""
        self.waited_s += seconds
        if stops_clock and self._limit and (deadline := self._limit.when()) and not self._limit.expired():
            self._limit.reschedule(deadline + seconds)

    @contextmanager
    def waiting(self, *, stops_clock: bool) -> Iterator[None]:
        """Count the block's time as waiting. With `stops_clock`, it does not use up the time limit either."""
        loop = asyncio.get_running_loop()
        started = loop.time()
        limit = self._limit if stops_clock and self._limit and not self._limit.expired() else None
        deadline = limit and limit.when()
        if limit:
            limit.reschedule(None)
        try:
            yield
        finally:
            if limit:
                limit.reschedule(deadline)
            self.discount(loop.time() - started, stops_clock=stops_clock)

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)


class ProviderError(Exception):
    """A model call failed.

    `code` names the kind of failure, and `wait_s` is the wait that the provider asked for.
    """

    def __init__(
        self,
        code: str,
        message: str,
        *,
        retryable: bool = False,
        wait_s: float | None = None,
        parameter: str | None = None,
        is_unavailable: bool = False,
        refuses_reasoning: bool = False,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.retryable = retryable
        self.wait_s = wait_s
        # The request parameter that the provider says it does not support.
        self.parameter = parameter
        # The provider says that it can serve no request at present, whatever this one held.
        self.is_unavailable = is_unavailable
        # The provider does not accept the earlier reasoning that the request sent back to it.
        self.refuses_reasoning = refuses_reasoning

    def add_sentence(self, sentence: str) -> None:
        """Add a sentence to the end of the message, unless it is there already."""
        if sentence not in str(self):
            self.args = (f"{str(self).rstrip('.')}. {sentence}",)


class Wire(Protocol):
    """The code that speaks one protocol to one model."""

    async def prepare(self) -> None:
        """Do any slow set-up, such as loading weights, so that it does not count against a trial's time."""

    async def send(self, request: ModelRequest, log: CallLog) -> ModelReply:
        """Send the request once, with no retry. Raises ProviderError."""
