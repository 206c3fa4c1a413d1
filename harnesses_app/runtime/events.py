"""The events that a turn leaves behind. Sessions store them as rows, trials as one document."""

from dataclasses import asdict
from typing import Protocol

from harnesses_app.lib.text import Json
from harnesses_app.runtime.messages import Image, Message, NativeItems, ToolCall

MESSAGE_EVENTS = ("input.message", "output.message.completed", "tool.completed")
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
        """`private` is what the next request needs, and no reader does."""


def message_json(message: Message) -> Json:
    return {"role": message.role, "content": _parts(message)}


def _parts(message: Message) -> list[Json]:
    parts: list[Json] = [{"type": "text", "text": message.text}] if message.text else []
    parts += [image.as_json() for image in message.images]
    return parts + [{"type": "tool_call", **call.as_json()} for call in message.tool_calls]


def private_json(message: Message) -> Json | None:
    return asdict(message.native) if message.native else None


def tool_result_json(result: Message, status: str | None = None) -> Json:
    assert result.answers is not None
    data: Json = {
        "tool_call_id": result.answers.id,
        "tool_name": result.answers.name,
        "success": not result.is_error,
        "status": status or ("error" if result.is_error else "success"),
    }
    return data | ({"error": result.text} if result.is_error else {"result": _parts(result)})


def message_of(kind: str, data: Json, private: Json | None, created_at: str | None = None) -> Message:
    """The message that one of MESSAGE_EVENTS records."""
    is_result = kind == "tool.completed"
    parts = data.get("result", []) if is_result else data["message"]["content"]
    return Message(
        "tool_result" if is_result else data["message"]["role"],
        data.get("error") or "\n\n".join(part["text"] for part in parts if part["type"] == "text"),
        tuple(ToolCall(p["id"], p["name"], p["arguments"]) for p in parts if p["type"] == "tool_call"),
        ToolCall(data["tool_call_id"], data["tool_name"], {}) if is_result else None,
        is_result and not data["success"],
        NativeItems(**private) if private else None,
        tuple(_image(part) for part in parts if part["type"] == "image"),
        created_at,
    )


def _image(part: Json) -> Image:
    return Image(part["url"]) if part.get("url") else Image.inline(part["media_type"], part["base64"])
