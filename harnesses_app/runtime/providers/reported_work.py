"""Reading what a user's own agent says of a turn: its answer, its tool calls and its usage."""

import inspect
import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import to_jsonable_python

from harnesses_app.lib.text import clip, parse_json, parse_reply_json, quoted, well_formed
from harnesses_app.runtime.chat_format import read_chat
from harnesses_app.runtime.messages import Message
from harnesses_app.runtime.providers.base import CallLog, ModelReply, ModelRequest, ProviderError, Stop
from harnesses_app.runtime.providers.choice import ModelChoice
from harnesses_app.runtime.providers.reported_cost import ReportedCall, total_usage
from harnesses_app.runtime.providers.reported_usage import any_usage
from harnesses_app.runtime.providers.transport import MAX_REPLY_BYTES
from harnesses_app.runtime.turn_messages import messages_of_turn, with_every_result


@dataclass
class ReportedWork:
    answer: str
    # This turn's messages. If there are none, its tool calls are unknown.
    messages: list[Message] = field(default_factory=list)
    model_calls: list[ReportedCall] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    async def as_reply(self, choice: ModelChoice, log: CallLog) -> ModelReply:
        for warning in self.warnings:
            log.warn(warning)
        usage = await total_usage(self.model_calls, choice)
        reply = ModelReply(Message("agent", self.answer), Stop.COMPLETE, usage)
        if self.messages:
            reply.earlier_steps = with_every_result(self.messages)
            last = reply.earlier_steps[-1]
            if last.role == "agent" and last.text.strip() in ("", self.answer.strip()):
                reply.earlier_steps.pop()
        return reply


def read_work(
    reply: Any, choice: ModelChoice, request: ModelRequest, as_text: Callable[[Any], str]
) -> ReportedWork:
    """Read a function's return value or a service's body by the agent's paths. Raises ProviderError."""
    agent = choice.external
    assert agent
    if not agent.answer_path:
        return ReportedWork(as_text(reply))
    parsed = reply
    if isinstance(reply, str):
        with suppress(ValueError):
            parsed = parse_json(reply.strip())
    try:
        answer = _value_at(agent.answer_path, parsed)
    except LookupError:
        sent = quoted(well_formed(reply if isinstance(reply, str) else repr(reply)), 200)
        message = f"the agent's reply has nothing at {quoted(agent.answer_path)}. Check answer_path"
        raise ProviderError("bad_reply", f"{message}. It sent {sent}") from None
    work = ReportedWork("" if answer is None else as_text(answer))
    if agent.messages_path:
        work.messages = messages_of_turn(_messages_at(agent.messages_path, parsed), request.messages)
        if not work.messages:
            work.warnings.append(
                f"The agent's reply has no message of its own at {quoted(agent.messages_path)}, "
                "so its tool calls are unknown. Check messages_path."
            )
    if agent.usage_path:
        work.model_calls = _model_calls_at(agent.usage_path, parsed)
        if not work.model_calls:
            work.warnings.append(
                f"The agent's reply has no token counts at {quoted(agent.usage_path)}, "
                "so its cost is unknown. Check usage_path."
            )
    return work


def _value_at(path: str, value: Any) -> Any:
    """Follow keys, indexes and attributes. A method on the way is called. Raises LookupError."""
    for step in re.findall(r"[^.\[\]]+", path.removeprefix("$")):
        if isinstance(value, Mapping):
            value = value[step]
        elif isinstance(value, list | tuple) and re.fullmatch(r"-?[0-9]{1,9}", step):
            value = value[int(step)]
        elif type(value).__module__ != "builtins" and not step.startswith("_") and hasattr(value, step):
            value = getattr(value, step)
            if inspect.ismethod(value):
                value = value()
        else:
            raise LookupError(step)
    return value


def _json_at(path: str, reply: Any) -> Any:
    """The value as JSON that can be stored, or None if there is none."""
    try:
        value = _value_at(path, reply)
    except LookupError:
        return None
    try:
        text = json.dumps(value, default=_plain, ensure_ascii=False)
        if len(text) > MAX_REPLY_BYTES:
            raise ValueError(f"it is over {MAX_REPLY_BYTES // 2**20} MiB")
        return parse_reply_json(well_formed(text))
    except (ValueError, TypeError, RecursionError) as error:
        message = f"what the agent's reply has at {quoted(path)} cannot be read: {clip(str(error), 200)}"
        raise ProviderError("bad_reply", message) from None


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    return to_jsonable_python(value, fallback=_public_attributes)


def _public_attributes(value: Any) -> Any:
    attributes = getattr(value, "__dict__", {})
    return {name: item for name, item in attributes.items() if not name.startswith("_")} or str(value)


def _messages_at(path: str, reply: Any) -> list[Message]:
    written = _json_at(path, reply)
    try:
        return [] if written is None else read_chat(written)
    except ValueError as error:
        message = f"what the agent's reply has at {quoted(path)} is not in OpenAI's chat format: {error}"
        raise ProviderError("bad_reply", message) from None


def _model_calls_at(path: str, reply: Any) -> list[ReportedCall]:
    written = _json_at(path, reply)
    # A chat completion names its model beside its usage.
    beside = reply.get("model") if isinstance(reply, Mapping) else getattr(reply, "model", None)
    calls = []
    for counts in written if isinstance(written, list) else [written]:
        model = (counts.get("model") if isinstance(counts, dict) else None) or beside
        calls.append(ReportedCall(any_usage(counts), model if isinstance(model, str) else None))
    return calls if any(call.is_counted for call in calls) else []
