"""Conversations in OpenAI's chat format, as users' files, agents and checks exchange them."""

import json
from typing import Any

from harnesses_app.lib.text import Json, quoted
from harnesses_app.runtime.messages import Image, Message, Role, ToolCall

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "agent",
    "tool": "tool_result",
}


class ChatFormatError(ValueError):
    """`index` is that of the message at fault, or None if the fault is in the whole."""

    def __init__(self, index: int | None, fault: str) -> None:
        super().__init__(fault if index is None else f"message {index + 1} {fault}")
        self.index = index


def chat_message(message: Message) -> Json:
    if message.answers:
        content = f"Error: {message.text}" if message.is_error else message.text
        return {"role": "tool", "tool_call_id": message.answers.id, "content": content}
    role = "assistant" if message.role == "agent" else message.role
    if not message.tool_calls:
        return {"role": role, "content": message.text}
    calls = [chat_call(call) for call in message.tool_calls]
    return {"role": role, "content": message.text or None, "tool_calls": calls}


def chat_call(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
    return {"id": call.id, "type": "function", "function": function}


def read_chat(written: Any) -> list[Message]:
    """Raises ChatFormatError for whatever could hide a call. Keys that carry none are passed over."""
    if not isinstance(written, list):
        raise ChatFormatError(None, "the messages are not a list")
    messages: list[Message] = []
    # Some servers give the calls of every reply the same ids, so a result goes to the latest call with its id.
    calls: dict[str, ToolCall] = {}
    for index, item in enumerate(written):
        try:
            message = _read_message(item, calls)
        except ValueError as error:
            raise ChatFormatError(index, str(error)) from None
        calls |= {call.id: call for call in message.tool_calls}
        messages.append(message)
    return messages


def _read_message(item: Any, calls: dict[str, ToolCall]) -> Message:
    if not isinstance(item, dict) or "role" not in item:
        raise ValueError('is not a mapping with a "role"')
    role = _ROLES.get(str(item["role"]))
    if role is None:
        raise ValueError(f"has the role {quoted(str(item['role']))}, and not one of {', '.join(_ROLES)}")
    if item.get("function_call"):
        raise ValueError('has "function_call", which "tool_calls" has replaced')
    text, images = _read_content(item.get("content") or item.get("refusal"))
    if role == "tool_result":
        call = calls.get(str(item.get("tool_call_id")))
        if call is None:
            raise ValueError('has no "tool_call_id" that is the id of an earlier call')
        return Message(role, text, answers=call, images=images)
    written_calls = item.get("tool_calls") or []
    if not isinstance(written_calls, list) or (written_calls and role != "agent"):
        raise ValueError('has "tool_calls" that are not a list in an assistant message')
    return Message(role, text, tuple(map(_read_call, written_calls)), images=images)


def _read_content(content: Any) -> tuple[str, tuple[Image, ...]]:
    if content is None or isinstance(content, str):
        return str(content or ""), ()
    if not isinstance(content, list):
        raise ValueError('has a "content" that is neither text nor a list of parts. Put JSON in quotes')
    texts, images = [], []
    for part in content:
        match part:
            case {"type": "text", "text": str(text)} | {"type": "refusal", "refusal": str(text)}:
                texts.append(text)
            case {"type": "image_url", "image_url": {"url": str(url)}}:
                images.append(Image(url))
            case _:
                raise ValueError('has a part of its "content" that is neither "text" nor "image_url"')
    return "\n\n".join(texts), tuple(images)


def _read_call(call: Any) -> ToolCall:
    match call:
        case {"function": {"name": str(name)} as function} if name:
            return ToolCall.from_wire(call.get("id"), name, function.get("arguments"))
    raise ValueError('has a tool call with no "function" that has a "name"')
