"""The messages that a model's span holds, in each form that instrumentations write them."""

from dataclasses import dataclass
from typing import Any

from harnesses_app.lib.text import Json
from harnesses_app.runtime.messages import Image, Message, Role, ToolCall
from harnesses_app.runtime.traces.spans import Span, as_text, decoded, first_of, numbered

# What OpenInference writes in place of a value that it was told to hide.
REDACTED = "__REDACTED__"
_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "tool": "tool_result",
    "function": "tool_result",
}
_MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}


@dataclass(frozen=True, slots=True)
class _Side:
    """Where each form keeps what went into the model, or what came out."""

    current: str
    openinference: str
    older: str

    @property
    def prefixes(self) -> tuple[str, str]:
        return f"{self.openinference}.", f"{self.older}."


_INPUT = _Side("gen_ai.input.messages", "llm.input_messages", "gen_ai.prompt")
_OUTPUT = _Side("gen_ai.output.messages", "llm.output_messages", "gen_ai.completion")


class _Unreadable(Exception):
    """The content is hidden or cut short, or has a form that could hide a call."""


def input_messages(span: Span) -> list[Message] | None:
    """None if the span does not show them. A result's `answers` has only the id and name that were written."""
    return _messages(span, _INPUT)


def output_messages(span: Span) -> list[Message] | None:
    """None unless the span shows the whole reply."""
    return None if _may_have_lost_output(span) else _messages(span, _OUTPUT)


def offered_tools(span: Span) -> list[Any]:
    """The definitions of the tools that the model could call, as they were written."""
    fields = span.attributes
    if isinstance(listed := decoded(fields.get("gen_ai.tool.definitions")), list):
        return listed
    tools = [decoded(item.get("tool.json_schema")) for item in numbered(fields, "llm.tools")]
    older = numbered(fields, "llm.request.functions")
    return tools or [item | {"parameters": decoded(item.get("parameters"))} for item in older]


def _may_have_lost_output(span: Span) -> bool:
    """Whether the SDK's limits may have cut a reply that is spread over many attributes."""
    values = [value for key, value in span.attributes.items() if key.startswith(_OUTPUT.prefixes)]
    # Which attributes the SDK drops differs between its versions, so any loss could be a part of the reply.
    if values and span.dropped_attributes:
        return True
    return span.max_length is not None and any(len(str(value)) >= span.max_length for value in values)


def _messages(span: Span, side: _Side) -> list[Message] | None:
    try:
        return [message for item in _written(span, side) for message in _read(item)] or None
    except _Unreadable:
        return None


def _written(span: Span, side: _Side) -> list[Any]:
    for fields in (span.attributes, *(fields for _, fields in span.events)):
        if side.current in fields:
            return _list(decoded(fields[side.current]))
    if items := numbered(span.attributes, side.openinference):
        return [_from_openinference(item) for item in items]
    if items := numbered(span.attributes, side.older):
        return [_from_indexed(item) for item in items]
    for fields in (span.attributes, *(fields for _, fields in span.events)):
        if side.older in fields:
            return _list(decoded(fields[side.older]))
    return _from_events(span, side)


def _list(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise _Unreadable
    return value


def _from_openinference(item: Json) -> Json:
    calls = [
        {
            "id": call.get("tool_call.id"),
            "name": call.get("tool_call.function.name"),
            # A call without arguments has no such attribute.
            "arguments": call.get("tool_call.function.arguments"),
        }
        for call in numbered(item, "message.tool_calls")
    ]
    if name := item.get("message.function_call_name"):
        calls.append({"name": name, "arguments": item.get("message.function_call_arguments_json")})
    parts = []
    for part in numbered(item, "message.contents"):
        kind = part.get("message_content.type", "text")
        if name := part.get("tool_call.function.name"):
            call = {"id": part.get("tool_call.id"), "name": name}
            if not any(call.items() <= listed.items() for listed in calls):
                calls.append(call | {"arguments": part.get("tool_call.function.arguments")})
        else:
            parts.append({"type": kind, "text": part.get("message_content.text", "")})
    return {
        "role": item.get("message.role"),
        "content": item.get("message.content") or parts or None,
        "tool_calls": calls,
        "tool_call_id": item.get("message.tool_call_id"),
        "name": item.get("message.name"),
    }


def _from_indexed(item: Json) -> Json:
    calls = [
        {key.removeprefix("function."): value for key, value in call.items()} | {"type": "function"}
        for call in numbered(item, "tool_calls")
    ]
    if name := item.get("function_call.name"):
        calls.append({"name": name, "arguments": item.get("function_call.arguments")})
    return item | {"tool_calls": [{"arguments": None} | call for call in calls]}


def _from_events(span: Span, side: _Side) -> list[Any]:
    events = list(span.events)
    # Early versions of pydantic-ai put the events in one attribute.
    if isinstance(listed := decoded(span.attributes.get("events")), list):
        events += [(str(event.get("event.name")), event) for event in listed if isinstance(event, dict)]
    written = []
    for name, fields in events:
        body = decoded(fields.get("gen_ai.event.content"))
        body = body if isinstance(body, dict) else fields
        if side is _INPUT and name in _MESSAGE_EVENTS:
            written.append({"role": _MESSAGE_EVENTS[name], "tool_call_id": body.get("id")} | body)
        elif side is _OUTPUT and name == "gen_ai.choice":
            message = decoded(body.get("message"))
            if not isinstance(message, dict):
                message = {"content": body.get("message")}
            written.append({"tool_calls": body.get("tool_calls")} | message)
    return written


def _read(item: Any) -> list[Message]:
    """One written message. It gives several if it holds tool results among its parts."""
    if not isinstance(item, dict):
        raise _Unreadable
    role = _ROLES.get(str(item.get("role")).lower(), "agent")
    content = first_of(item, "parts", "content")
    if role == "tool_result" and "parts" not in item:
        return [_result(item.get("tool_call_id"), item.get("name"), _joined(content))]
    calls = [_call(call) for call in _list(decoded(item.get("tool_calls")) or [])]
    if item.get("function_call"):
        calls.append(_call(item["function_call"]))
    if not calls and item.get("finish_reason") in ("tool_call", "tool_calls") and "parts" not in item:
        raise _Unreadable
    texts, images, results = [], [], []
    for part in content if isinstance(content, list) else [{"type": "text", "text": content or ""}]:
        if not isinstance(part, dict):
            raise _Unreadable
        kind = str(part.get("type"))
        if kind in ("text", "input_text", "output_text"):
            text = first_of(part, "content", "text")
            if text is None or text == REDACTED:
                raise _Unreadable
            texts.append(as_text(text))
        elif kind.endswith(("tool_call_response", "tool_result")):
            value = first_of(part, "response", "result", "content", kind)
            results.append(_result(first_of(part, "id", "tool_use_id"), part.get("name"), _joined(value)))
        elif kind.endswith(("tool_call", "tool_use", "function_call")):
            call = _call(part)
            if all(call.id != listed.id for listed in calls):
                calls.append(call)
        elif kind.startswith(("image", "input_image")) or kind in ("blob", "uri", "file", "binary"):
            # Only that there was one: the spans seldom hold the bytes.
            images.append(Image(""))
    text = "\n\n".join(filter(None, texts))
    if results and not (text or calls or images):
        return results
    message = Message("user" if role == "tool_result" else role, text, tuple(calls), images=tuple(images))
    return [message, *results] if role == "agent" else [*results, message]


def _call(written: Any) -> ToolCall:
    if not isinstance(written, dict):
        raise _Unreadable
    fields = written["function"] if isinstance(written.get("function"), dict) else written
    keys = [key for key in ("arguments", "input", "server_tool_call") if key in fields]
    if not fields.get("name") or not keys or fields[keys[0]] == REDACTED:
        raise _Unreadable
    return ToolCall.from_wire(written.get("id"), as_text(fields["name"]), as_text(fields[keys[0]]))


def _joined(content: Any) -> str:
    """A tool's result as text. It may be any JSON value, or a list of text parts."""
    is_parts = isinstance(content, list) and all(
        isinstance(part, dict) and part.get("type") == "text" and "text" in part for part in content
    )
    if is_parts and content:
        return "\n\n".join(as_text(part["text"]) for part in content)
    return as_text(content)


def _result(call_id: Any, name: Any, text: str) -> Message:
    return Message("tool_result", text, answers=ToolCall(as_text(call_id), as_text(name), {}))
