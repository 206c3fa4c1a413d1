"""A session's events: appending them, and reading them back as events or as messages."""

from collections.abc import Iterable
from typing import NamedTuple

from django.db.models import OuterRef, QuerySet, Subquery
from django.utils import timezone

from harnesses_app.lib.ids import new_id
from harnesses_app.lib.text import Json, clip
from harnesses_app.models import Event, Session, SessionTurn
from harnesses_app.runtime.events import TURN_ENDS, message_of
from harnesses_app.runtime.messages import Message

_COUNTERS = (
    "status",
    "event_count",
    "message_count",
    "input_tokens",
    "output_tokens",
    "preview",
    "output_preview",
)


class NewEvent(NamedTuple):
    """An event that has not been stored yet."""

    type: str
    data: Json
    private: Json | None = None


def append(session: Session, turn: SessionTurn, new_events: Iterable[NewEvent]) -> list[Event]:
    """The caller holds the session's lock, and saves or deletes the turn afterwards."""
    events = []
    for kind, data, private in new_events:
        session.event_count += 1
        event = Event(
            session=session, sequence=session.event_count, type=kind, data=dict(data), private=private
        )
        event.turn_id, event.input_message_id = turn.pk, turn.input_message_id
        if kind.startswith(("turn.", "session.")) or kind in (
            "output.message.started",
            "output.message.delta",
        ):
            event.data["turn_id"] = turn.pk
        _apply_event(event, session, turn)
        events.append(event)
    Event.objects.bulk_create(events)
    session.save(update_fields=[*_COUNTERS, "updated_at"])
    return events


def _apply_event(event: Event, session: Session, turn: SessionTurn) -> None:
    data = event.data
    if "message" in data:
        is_input = event.type == "input.message"
        place = {
            "session_id": session.pk,
            "sequence": event.sequence,
            "created_at": timezone.now().isoformat(),
        }
        data["message"] = (
            {"id": turn.input_message_id if is_input else new_id("message")} | data["message"] | place
        )
        message = message_of(event.type, data, None)
        turn.open_calls |= {call.id: call.name for call in message.tool_calls}
        if is_input:
            session.preview = session.preview or clip(message.text, 200)
        else:
            session.output_preview = clip(message.text, 200) or session.output_preview
    if event.type == "tool.started":
        event.tool_name = data["tool_call"]["name"]
    elif event.type == "tool.completed":
        event.tool_name = data["tool_name"]
        turn.open_calls.pop(data["tool_call_id"], None)
    elif event.type == "reason.started":
        turn.iterations = data["iteration"]
        data |= {"harness_id": session.harness_id, "agent_id": session.agent_id}
    if event.type in ("output.message.completed", "tool.completed"):
        event.position, session.message_count = session.message_count, session.message_count + 1


def history(session_id: str, start: int, end: int | None = None) -> list[Message]:
    events = Event.objects.filter(session=session_id, position__gte=start)
    events = events if end is None else events.filter(position__lt=end)
    rows = events.order_by("position").values_list("type", "data", "private", "ts")
    return [message_of(kind, data, private, ts.isoformat()) for kind, data, private, ts in rows]


def messages(session: Session) -> list[Json]:
    events = session.events.filter(type__in=["input.message", "output.message.completed"]).order_by(
        "sequence"
    )
    return [data["message"] for data in events.values_list("data", flat=True)]


def events_of(session_id: str) -> QuerySet[Event]:
    return Event.objects.filter(session=session_id).defer("private").order_by("sequence")


def unfinished_replies(session_id: str, events: Iterable[Event]) -> dict[int, str]:
    """For each of these events that ended a turn in the middle of a reply, by its sequence: the words so far."""
    endings = [event.sequence for event in events if event.type in ("turn.cancelled", "turn.failed")]
    if not endings:
        return {}
    stored = events_of(session_id)
    # A delta is unfinished if neither the end of its reply nor the end of another turn came after it.
    kinds = ("output.message.delta", "reason.completed", *TURN_ENDS)
    latest = stored.filter(type__in=kinds, sequence__lt=OuterRef("sequence")).reverse().values("sequence")[:1]
    with_latest = stored.filter(sequence__in=endings).annotate(latest=Subquery(latest))
    ending_after = dict(with_latest.values_list("latest", "sequence"))
    deltas = stored.filter(type="output.message.delta", sequence__in=list(filter(None, ending_after)))
    return {ending_after[delta.sequence]: delta.data["accumulated"] for delta in deltas}


def event_json(event: Event) -> Json:
    return {
        "id": event.pk,
        "type": event.type,
        "ts": event.ts.isoformat(),
        "session_id": event.session_id,
        "sequence": event.sequence,
        "context": {"turn_id": event.turn_id, "input_message_id": event.input_message_id},
        "data": event.data,
    }
