"""Events as the things that a person reads: messages, tool calls with their results, and notes."""

from collections.abc import Iterable
from contextlib import suppress

from harnesses_app.lib.text import Json, clip, parse_json
from harnesses_app.runtime.events import message_of
from harnesses_app.sessions.turns import is_cancellation_message

SHOWN_EVENTS = (
    "input.message",
    "output.message.completed",
    "tool.started",
    "tool.completed",
    "context.compacted",
    "turn.completed",
    "turn.failed",
    "turn.cancelled",
)
# A key that a page adds to the event that ended a turn early: the words that had been streamed by then.
UNFINISHED_REPLY = "unfinished_reply"


def transcript(events: Iterable[tuple[str, Json]]) -> list[Json]:
    items: list[Json] = []
    calls: dict[str, Json] = {}
    for kind, data in events:
        # A published run's events come from elsewhere, and may be of any shape.
        with suppress(LookupError, TypeError, AttributeError, ValueError):
            for item in _items(kind, data, calls):
                item["is_history"] = data.get("is_history")
                items.append(item)
    return items


def _items(kind: str, data: Json, calls: dict[str, Json]) -> list[Json]:
    if kind == "output.message.completed" and is_cancellation_message(data):
        return []
    if kind in ("input.message", "output.message.completed"):
        message = message_of(kind, data, None)
        said: Json = {"kind": "user" if kind == "input.message" else "agent", "text": message.text}
        said |= {"images": len(message.images), "reasoning": data.get("reasoning")}
        said |= {
            "image_urls": [image.url for image in message.images],
            "is_simulated": data.get("is_simulated"),
        }
        has_content = bool(message.text.strip() or message.images)
        said["is_empty"] = kind != "input.message" and not has_content and not message.tool_calls
        return [said] if has_content or said["reasoning"] or said["is_empty"] else []
    if kind == "tool.started":
        call = data["tool_call"]
        arguments = call["arguments"]
        gist = clip(", ".join(map(str, arguments.values())), 120) if isinstance(arguments, dict) else ""
        calls[call["id"]] = {
            "kind": "tool",
            "name": call["name"],
            "arguments": arguments,
            "gist": gist,
            "state": "running",
        }
        return [calls[call["id"]]]
    if kind == "tool.completed":
        result = {
            "result": _readable(message_of(kind, data, None).text),
            "state": "" if data["success"] else "error",
        }
        if started := calls.pop(data["tool_call_id"], None):
            started.update(result)
        return [] if started else [{"kind": "tool", "name": data["tool_name"], **result}]
    if kind == "context.compacted":
        return [
            {
                "kind": "note",
                "text": f"The history was compacted ({data['strategy_used'].replace('_', ' ')}).",
            }
        ]
    if kind == "turn.failed":
        failure = {"kind": "failure", "text": data["error"], "code": data.get("error_code")}
        return [*_unfinished(data, "failed"), failure]
    if kind == "turn.cancelled":
        return _unfinished(data, "stopped") or [{"kind": "note", "text": "This turn was stopped."}]
    if kind == "turn.completed":
        cut = (
            [f"The answer was cut off by {data['detail']}."] if data.get("stop_reason") == "truncated" else []
        )
        files = [{"kind": "file", "path": path, "text": text} for path, text in data.get("files", {}).items()]
        return [{"kind": "note", "text": text} for text in (*cut, *data.get("warnings", ()))] + [
            file for file in files if file["text"] is not None
        ]
    return []


def _unfinished(ending: Json, state: str) -> list[Json]:
    text = ending.get(UNFINISHED_REPLY)
    return [{"kind": "unfinished", "text": text, "state": state}] if text else []


def _readable(result: str) -> object:
    with suppress(ValueError):
        if isinstance(parsed := parse_json(result), dict):
            return parsed
    return result
