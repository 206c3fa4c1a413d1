"""What makes two answers the same one, so that a person's label on one holds for the other."""

import json
from collections.abc import Sequence

from evals_app.packs.pack import digest_of
from harnesses_app.lib.text import Json, well_formed


def answer_key(task_digest: str, text: str, work_digest: str) -> str:
    """Blank if there is no answer to label.

    Stored labels hold these keys, so any change to the digest needs a migration.
    """
    return digest_of(f"{task_digest}\0{work_digest}\0{_as_stored(text)}") if text else ""


def work_digest(events: Sequence[Json]) -> str:
    """A digest of the tool calls and earlier turns that led to an answer. Blank if there were none.

    "Your order is cancelled" is right after one call and wrong after another. Results and ids are left out,
    because they differ from run to run.
    """
    calls, replies, simulated = [], [], []
    for event in events:
        data = event["data"]
        if event["type"] == "tool.started" and not data.get("is_history"):
            calls.append(_without_id(data.get("tool_call")))
        elif event["type"] == "turn.completed":
            replies.append(data.get("answer"))
        elif event["type"] == "input.message" and data.get("is_simulated"):
            simulated.append(data.get("message"))
    if not calls and len(replies) < 2:
        return ""
    # A model may write the same arguments in another order.
    written = json.dumps([calls, replies[:-1], simulated], sort_keys=True, ensure_ascii=False, default=str)
    return digest_of(well_formed(written).replace("\\u0000", "\u2400"))


def _without_id(call: object) -> object:
    # A published run's events may have any shape.
    return [call.get("name"), call.get("arguments")] if isinstance(call, dict) else call


def _as_stored(text: str) -> str:
    """The database changes these characters, and a regrade works the key out again from what is stored."""
    return well_formed(text).replace("\0", "\u2400")
