"""The events that record a turn. Sessions store them as rows, and trials as one document."""

from dataclasses import asdict
from typing import Protocol

from harnesses_app.lib.text import Json
from harnesses_app.runtime.messages import Image, Message, NativeItems, Role, ToolCall

MESSAGE_EVENTS = ("input.message", "output.message.completed", "tool.completed")
# A key of the answer's event, for a user's own agent that should show its tool calls: whether it did in this turn.
CALLS_RECORDED = "calls_recorded"
TURN_ENDS = ("turn.completed", "turn.failed", "turn.cancelled")
# These say only that something is under way, which is of no use once it is over.
PROGRESS_EVENTS = (
    "output.message.started",
    "output.message.delta",
    "reason.completed",
    "act.started",
    "act.completed",
    "context.compacting",
)
EVENT_TYPES = (
    *MESSAGE_EVENTS,
    *TURN_ENDS,
    *PROGRESS_EVENTS,
    "session.activated",
    "session.idled",
    "turn.started",
    "reason.started",
    "reason.thinking.delta",
    "tool.started",
    "tool.call_requested",
    "context.compacted",
)


class Emit(Protocol):
    def __call__(self, kind: str, data: Json, private: Json | None = None) -> None:
        """Record an event. `private` holds provider data that later requests need, and is never shown."""


def message_json(message: Message) -> Json:
    return {"role": message.role, "content": _parts(message)}


def _parts(message: Message) -> list[Json]:
    parts: list[Json] = [{"type": "text", "text": message.text}] if message.text else []
    parts += [image.as_json() for image in message.images]
    return parts + [{"type": "tool_call", **call.as_json()} for call in message.tool_calls]


def private_json(message: Message) -> Json | None:
    """The provider's own form of a reply, to be stored as the private part of its event."""
    return asdict(message.native) if message.native else None


def tool_result_json(result: Message, status: str | None = None) -> Json:
    assert result.answers is not None
    usual_status = "error" if result.is_error else "success"
    data: Json = {
        "tool_call_id": result.answers.id,
        "tool_name": result.answers.name,
        "success": not result.is_error,
        "status": status or usual_status,
    }
    if result.is_error:
        data["error"] = result.text
    else:
        data["result"] = _parts(result)
    return data


def message_of(kind: str, data: Json, private: Json | None, created_at: str | None = None) -> Message:
    """Rebuild the message that an event records. `kind` is one of MESSAGE_EVENTS."""
    role: Role
    if kind == "tool.completed":
        role, parts = "tool_result", data.get("result", [])
        answers = ToolCall(data["tool_call_id"], data["tool_name"], {})
        is_error = not data["success"]
    else:
        role, parts = data["message"]["role"], data["message"]["content"]
        answers, is_error = None, False
    texts = [part["text"] for part in parts if part["type"] == "text"]
    calls = [part for part in parts if part["type"] == "tool_call"]
    return Message(
        role=role,
        text=data.get("error") or "\n\n".join(texts),
        tool_calls=tuple(ToolCall(call["id"], call["name"], call["arguments"]) for call in calls),
        answers=answers,
        is_error=is_error,
        native=NativeItems(**private) if private else None,
        images=tuple(_image(part) for part in parts if part["type"] == "image"),
        created_at=created_at,
    )


def _image(part: Json) -> Image:
    return Image(part["url"]) if part.get("url") else Image.inline(part["media_type"], part["base64"])
