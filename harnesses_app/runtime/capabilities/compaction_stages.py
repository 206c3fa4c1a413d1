"""The four ways to make a request smaller. Each says whether it changed anything."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Literal

from pydantic import Field

from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import clip_bytes, clip_middle, map_strings
from harnesses_app.runtime.capabilities.base import Config
from harnesses_app.runtime.capabilities.infinity_context import TOOL as HISTORY_TOOL
from harnesses_app.runtime.capabilities.infinity_context import content_of, with_note
from harnesses_app.runtime.context import Context
from harnesses_app.runtime.conversation import exchanges, is_skill
from harnesses_app.runtime.messages import Message
from harnesses_app.runtime.providers.base import ModelRequest, ProviderError
from harnesses_app.runtime.providers.choice import parse_model
from harnesses_app.runtime.providers.client import ModelClient

KEPT_AFTER_SUMMARY = 10
MAX_SUMMARY_TOKENS = 2000
# Trimming to just under the budget would start the stages again at the very next call.
TRIM_TO = 0.85
REMOVED = "[Earlier messages were removed to fit the context window.]"


class MaskingConfig(Config):
    keep_recent_tool_outputs: int = Field(
        2, ge=0, le=1000, description="The newest results, which are left whole."
    )
    summary_format: Literal["one_line", "head_tail"] = Field(
        "one_line", description="What stands in for a result."
    )


class SummaryConfig(Config):
    model: str | None = Field(
        None, max_length=250, description="Who summarises. The session's model by default."
    )
    preserve: list[str] = Field(
        ["decisions", "files_modified", "errors", "current_plan", "skill_instructions"],
        description="What the summary must keep.",
    )
    instructions: str | None = Field(None, max_length=4000, description="Added to the summariser's prompt.")


class Stages:
    def __init__(
        self,
        request: ModelRequest,
        context: Context,
        budget: int,
        window: int,
        masking: MaskingConfig,
        summary: SummaryConfig,
    ) -> None:
        self._request, self._context, self._conversation = request, context, context.conversation
        self._budget, self._window, self._masking, self._summary = budget, window, masking, summary
        self._is_masked = self._was_native = False
        self._text_bytes: int | None = None

    def in_order(self) -> list[tuple[str, Callable[[], Awaitable[bool]]]]:
        return [
            ("observation_masking", self._mask),
            ("native", self._compact_natively),
            ("summarization", self._summarise),
            ("aggressive_trim", self._trim),
        ]

    def messages(self) -> list[Message]:
        """What would be sent now."""
        messages = self._conversation.visible()
        results = [
            index for index, message in enumerate(messages) if message.answers and not is_skill([message])
        ]
        if self._is_masked:
            for index in results[: max(len(results) - self._masking.keep_recent_tool_outputs, 0)]:
                messages[index] = _masked(messages[index], self._masking.summary_format)
        if self._text_bytes is not None:
            messages = [_clipped(message, self._text_bytes) for message in messages]
        can_search = any(tool.name == HISTORY_TOOL for tool in self._request.tools)
        return with_note(messages, self._conversation.memory.hidden) if can_search else messages

    def _excess(self, share: float = 1.0) -> int:
        return replace(self._request, messages=self.messages()).tokens - int(self._budget * share)

    async def _mask(self) -> bool:
        before, self._is_masked = self._excess(), True
        return self._excess() < before

    def _older(self, count: int) -> list[Message]:
        """What is in view, up to the conversation's message `count`."""
        shown = self.messages()
        return shown[: len(shown) - len(self._conversation.messages) + count]

    async def _compact_natively(self) -> bool:
        model, count = self._context.model, self._conversation.start_of_newest(1)
        compact = getattr(model.wire, "compact", None)
        older = ModelRequest(self._request.system_prompt, self._older(count))
        if not (compact and count) or older.tokens > self._window:
            return False
        try:
            items, usage = await compact(older)
        except ProviderError:
            return False
        self._context.log.usage += model.priced(usage)
        self._conversation.hide(count, Message("system", REMOVED, native=items))
        self._was_native = True
        return True

    async def _summarise(self) -> bool:
        count = self._conversation.start_of_newest(KEPT_AFTER_SUMMARY)
        if self._was_native or not count:
            return False
        tokens = min(MAX_SUMMARY_TOKENS, self._budget // 8)
        instructions = (
            f"Summarise this conversation in at most {tokens // 2} words, for the assistant that will continue it. "
            f"Keep: {', '.join(self._summary.preserve)}. {self._summary.instructions or ''}"
        )
        transcript = self._transcript(count, (self._budget - tokens) * 3 - len(instructions))
        try:
            request = ModelRequest(instructions.strip(), [Message("user", transcript)])
            reply = await (await self._summariser()).complete(request, self._context.log)
        except (ProviderError, UserError) as error:
            self._context.log.warn(f"The conversation could not be summarised, so it was trimmed: {error}")
            return False
        if not (summary := clip_bytes(reply.message.text.strip(), tokens * 4)):
            return False
        self._conversation.hide(
            count, Message("system", f"[CONVERSATION_SUMMARY]\n{summary}\n[/CONVERSATION_SUMMARY]")
        )
        return True

    def _transcript(self, count: int, room: int) -> str:
        """The summariser has a window too, so the messages share `room` bytes."""
        earlier = self._conversation.memory.summary
        leaving = self._conversation.messages[:count]
        each = max(min(room // count, 2000), 200)
        lines = "\n".join(f"{message.role}: {clip_middle(content_of(message), each)}" for message in leaving)
        opening = f"{earlier.text}\n" if earlier else ""
        return opening + clip_middle(lines, max(room - len(opening.encode()), 200))

    async def _summariser(self) -> ModelClient:
        model, pool = self._context.model, self._context.pool
        if not self._summary.model:
            return model
        choice = parse_model(self._summary.model, pool.providers, model.choice.provider)
        return model if choice.label == model.choice.label else await pool.client(pool.complete(choice))

    async def _trim(self) -> bool:
        conversation, before = self._conversation, self._excess()
        note = conversation.memory.summary or Message("system", REMOVED)
        newest = conversation.start_of_newest(1)
        count, excess = 0, self._excess(TRIM_TO)
        for group in exchanges(self.messages()[-len(conversation.messages) :][:newest]):
            if excess <= 0:
                break
            count, excess = count + len(group), excess - sum(message.tokens for message in group)
        if count:
            conversation.hide(count, note)
        # Then, in this order: all but the newest exchange, long results and arguments, skills, the summary.
        # The newest exchange stays: a model that cannot see its own call makes it again, without end.
        if self._excess() > 0 and newest > count:
            conversation.hide(newest - count, note)
        limit = 32 * 1024
        while self._excess() > 0 and limit >= 256:
            self._text_bytes, limit = limit, limit * 3 // 4
        if self._excess() > 0 and conversation.memory.hidden:
            conversation.hide(0, Message("system", REMOVED), keep_skills=False)
        return self._excess() < before


def _clipped(message: Message, limit: int) -> Message:
    """A tool result, or the message that made the calls, with no text over `limit` bytes."""
    cut = partial(clip_middle, limit=limit)
    if message.answers:
        return replace(message, text=cut(message.text), images=())
    if not message.tool_calls:
        return message
    calls = tuple(replace(call, arguments=map_strings(call.arguments, cut)) for call in message.tool_calls)
    shorter = replace(message, text=cut(message.text), tool_calls=calls)
    # The provider's own items hold the long form, so they cannot be replayed.
    return message if shorter == message else replace(shorter, native=None)


def _masked(result: Message, form: str) -> Message:
    size, lines = len(result.text.encode()), result.text.replace("\\n", "\n").split("\n")
    if size <= 100 and not result.images:
        return result
    assert result.answers is not None
    stub = f"[{result.answers.name} returned {len(lines)} lines, {size} bytes, which are no longer shown]"
    if form == "head_tail":
        ends = [clip_bytes(line, 200) for line in (lines if len(lines) <= 6 else lines[:3] + lines[-3:])]
        stub = min("\n".join([*ends[:3], stub, *ends[3:]]), result.text, key=len)
    return replace(result, text=stub, images=())
