"""How a trial's conversation opens: its history and its images, and what the transcript keeps of them."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from harnesses_app.lib.text import Json
from harnesses_app.runtime.events import message_json, tool_result_json
from harnesses_app.runtime.messages import Message

# A transcript names an image by this and its key in the pack's texts, so that no trial stores a copy.
IMAGE_URL_PREFIX = "fixture:"


def history_events(history: Sequence[Message]) -> Iterator[tuple[str, Json]]:
    """The events that would have recorded these messages, each marked as not the agent's work in this trial."""
    mark = {"is_history": True}
    for message in history:
        if message.answers:
            yield "tool.completed", tool_result_json(message) | mark
            continue
        kind = "input.message" if message.role == "user" else "output.message.completed"
        yield kind, {"message": message_json(message)} | mark
        for call in message.tool_calls:
            yield "tool.started", {"tool_call": call.as_json()} | mark


def history_length(events: Sequence[Json]) -> int:
    """The number of events before the description."""
    return sum(1 for _ in takewhile(lambda event: event["data"].get("is_history"), events))
