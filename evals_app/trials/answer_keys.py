"""What makes two answers the same one, so that a person's label on one holds for the other."""

from collections.abc import Sequence

from pydantic_core import to_json

from evals_app.packs.pack import digest_of
from harnesses_app.lib.text import Json


def answer_key(task_digest: str, text: str, work_digest: str) -> str:
    """Blank if there is no answer to label.

    Stored labels hold these keys, so any change to the digest needs a migration.
    """
    return digest_of(f"{task_digest}\0{work_digest}\0{text}") if text else ""


def work_digest(events: Sequence[Json]) -> str:
    """A digest of the tool calls and earlier replies that led to an answer. Blank if there were none.

    "Your order is cancelled" is right after one call and wrong after another. Results and ids are left out,
    because they differ from run to run.
    """
    calls, replies = [], []
    for event in events:
        data = event["data"]
        if event["type"] == "tool.started" and not data.get("is_history"):
            calls.append(_without_id(data.get("tool_call")))
        elif event["type"] == "turn.completed":
            replies.append(data.get("answer"))
    if not calls and len(replies) < 2:
        return ""
    return digest_of(to_json([calls, replies[:-1]]).decode())


def _without_id(call: object) -> object:
    # A published run's events may have any shape.
    return [call.get("name"), call.get("arguments")] if isinstance(call, dict) else call
