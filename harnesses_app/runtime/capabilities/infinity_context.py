import json
import re
from dataclasses import replace

from pydantic import Field

from harnesses_app.lib.text import Json, clip, counted
from harnesses_app.runtime.capabilities.base import Capability, Config
from harnesses_app.runtime.context import Context
from harnesses_app.runtime.conversation import exchanges
from harnesses_app.runtime.messages import Message
from harnesses_app.runtime.providers.base import ModelRequest
from harnesses_app.runtime.tools import Arguments, Tool, tool

TOOL = "query_history"
EXCERPT = 500


class Range(Arguments):
    start: int = Field(0, ge=0, alias="from")
    to: int | None = Field(None, ge=0, description="Exclusive")


class QueryHistory(Arguments):
    """Search the whole conversation, or read a range of it. Messages are numbered from 0."""

    query: str | None = Field(None, max_length=1000, description="Text to find, such as one word")
    message_range: Range | None = None
    limit: int = Field(20, ge=1, le=50)


async def query_history(given: QueryHistory, context: Context) -> Json:
    history = await context.conversation.whole()
    if given.message_range:
        indexes = range(len(history))[given.message_range.start : given.message_range.to][: given.limit]
        found = [_entry(history, index) for index in indexes]
    elif given.query:
        found = _search(history, given.query)[: given.limit]
    else:
        found = [_entry(history, index) for index in range(len(history))[-given.limit :]]
    return {"messages": found, "count": len(found), "total_in_history": len(history)}


def _search(history: list[Message], query: str) -> list[Json]:
    anywhere, as_word = (re.compile(form % re.escape(query), re.IGNORECASE) for form in ("%s", r"\b%s\b"))
    found = []
    for index, message in enumerate(history):
        # An earlier search would match its own query.
        if any(call and call.name == TOOL for call in (message.answers, *message.tool_calls)):
            continue
        if match := anywhere.search(text := content_of(message)):
            score = 1 + 0.5 * bool(as_word.search(text)) + 0.3 * index / len(history)
            score += {"user": 0.2, "agent": 0.2, "system": 0.1}.get(message.role, 0)
            found.append(_entry(history, index, match.start()) | {"relevance_score": round(score, 3)})
    return sorted(found, key=lambda entry: -entry["relevance_score"])


def content_of(message: Message) -> str:
    calls = (f"{call.name}({json.dumps(call.arguments, ensure_ascii=False)})" for call in message.tool_calls)
    return "\n".join(filter(None, [message.text, *calls]))


def _entry(history: list[Message], index: int, around: int = 0) -> Json:
    message, text = history[index], content_of(history[index])
    if len(text) > EXCERPT and around > EXCERPT // 2:
        text = "…" + text[around - EXCERPT // 2 :]
    return {
        "index": index,
        "position": f"{index + 1}/{len(history)}",
        "role": message.role,
        "created_at": message.created_at,
        "content": clip(text, EXCERPT),
    }


class InfinityConfig(Config):
    context_budget_tokens: int = Field(
        100_000, ge=1, le=10**8, description="How much of the history is sent."
    )
    min_recent_messages: int = Field(
        10, ge=1, le=10_000, description="The newest messages, sent whatever their size."
    )
    max_recent_messages: int | None = Field(
        None, ge=1, le=100_000, description="The most messages that are sent."
    )


class InfinityContext(Capability):
    """Sends only the newest part of a long conversation, and lets the model search the rest."""

    name = "Infinity Context"
    category = "Optimization"
    config_type = InfinityConfig
    config: InfinityConfig
    shaping_order = 1
    guidance = f"In a long conversation you see only the newest messages. Use {TOOL} to find earlier ones before you guess."

    def tools(self) -> list[Tool]:
        return [tool(TOOL, QueryHistory, query_history)]

    async def shape(self, request: ModelRequest, context: Context, *, was_too_large: bool) -> ModelRequest:
        conversation, config = context.conversation, self.config
        most = config.max_recent_messages or len(conversation.messages)
        start = conversation.start_of_newest(min(config.min_recent_messages, most))
        size = sum(message.tokens for message in conversation.messages[start:])
        for group in reversed(exchanges(conversation.messages[:start])):
            size += sum(message.tokens for message in group)
            if size > config.context_budget_tokens or len(conversation.messages) - start + len(group) > most:
                break
            start -= len(group)
        if start:
            conversation.hide(start)
        return replace(request, messages=with_note(conversation.visible(), conversation.memory.hidden))


def with_note(messages: list[Message], hidden: int) -> list[Message]:
    note = f"[Not shown here: {counted(hidden, 'earlier message')}. {TOOL} can search them.]"
    return [Message("system", note), *messages] if hidden else messages
