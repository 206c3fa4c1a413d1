"""A session's events, as a list and as a live stream."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from typing import Annotated

from django.db import DatabaseError, InterfaceError, connection
from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast
from django.http import StreamingHttpResponse
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from pydantic import AfterValidator, AwareDatetime, BaseModel, Field
from pydantic_core import to_json

from harnesses_app.api import shapes
from harnesses_app.api.base import endpoint, list_of
from harnesses_app.api.sessions import ONE, SessionView
from harnesses_app.lib.errors import NotFound, UserError, suggest
from harnesses_app.lib.ids import is_id
from harnesses_app.lib.text import Json, quoted
from harnesses_app.models import Event, Session
from harnesses_app.runtime.events import EVENT_TYPES
from harnesses_app.sessions.event_log import event_json, events_of
from harnesses_app.worker.database_thread import DatabaseThread
from harnesses_app.worker.wakeups import stopping

POLL_S = 0.1
HEARTBEAT_S = 30
CYCLE_S = 300
MAX_EVENTS = 10_000
MAX_LIST_BYTES = 32 * 2**20
# Every stream reads through this one thread, so that a hundred streams need one connection.
_reader = DatabaseThread()


def _known(kind: str) -> str:
    if kind not in EVENT_TYPES:
        raise ValueError(f"there is no event type {quoted(kind)}. {suggest(kind, EVENT_TYPES)}")
    return kind


_NEVER_SET = "Events here have none, so this matches nothing."
Types = list[Annotated[str, AfterValidator(_known)]]
Sequence = Annotated[int | None, Field(ge=0, le=2**31 - 1)]


class StreamQuery(BaseModel):
    since_id: str | None = Field(None, description="Only events after this one.")
    after_sequence: Sequence = None
    types: Types = []
    exclude: Types = []

    def select(self, session_id: str) -> QuerySet[Event]:
        events = events_of(session_id).exclude(type__in=self.exclude)
        return events.filter(type__in=self.types) if self.types else events


class EventQuery(StreamQuery):
    before_sequence: Sequence = None
    turn_id: str | None = None
    tool_name: str | None = None
    from_ts: AwareDatetime | None = None
    to_ts: AwareDatetime | None = None
    q: str | None = Field(None, max_length=200, description="Text in the event's data, in any case.")
    around: str | None = Field(None, description="An event's id. Gives it and its neighbours.")
    window: int = Field(50, ge=0, le=MAX_EVENTS // 2 - 1, description="How many on each side of `around`.")
    exec_id: str | None = Field(None, description=_NEVER_SET)
    trace_id: str | None = Field(None, description=_NEVER_SET)
    tags: list[str] = Field([], description=_NEVER_SET)
    order_desc: bool = False
    limit: int | None = Field(None, ge=1, le=MAX_EVENTS, description="The last N.")


_LOOKUPS = {
    "after_sequence": "sequence__gt",
    "before_sequence": "sequence__lt",
    "turn_id": "turn_id",
    "tool_name": "tool_name",
    "from_ts": "ts__gte",
    "to_ts": "ts__lte",
}


def _sequence_of(session: Session, event_id: str, field: str = "since_id") -> int | None:
    if not is_id(event_id, "event"):
        raise UserError("This is not an event's id.", field=field)
    return session.events.filter(pk=event_id).values_list("sequence", flat=True).first()


def _as_many_as_fit(events: QuerySet[Event]) -> list[Event]:
    found, size = [], 0
    for event in events.iterator(20):
        found.append(event)
        if (size := size + len(to_json(event.data))) > MAX_LIST_BYTES:
            break
    return found


def _around(session: Session, events: QuerySet[Event], event_id: str, window: int) -> list[Event]:
    if (middle := _sequence_of(session, event_id, "around")) is None:
        raise NotFound(f"This session has no {event_id}.", field="around")
    before = _as_many_as_fit(events.filter(sequence__lt=middle).reverse()[:window])[::-1]
    return [
        *before,
        *events.filter(sequence=middle),
        *_as_many_as_fit(events.filter(sequence__gt=middle)[:window]),
    ]


class Events(SessionView):
    @endpoint(query=EventQuery, returns=list_of(shapes.EventOut))
    def get(self, session_id: str, query: EventQuery) -> Json:
        """List events, oldest first. After a cursor and with no limit, the next 10,000; else the last."""
        session = self.session(session_id)
        given = query.model_dump(include=set(_LOOKUPS), exclude_none=True)
        events = query.select(session.pk).filter(**{_LOOKUPS[name]: value for name, value in given.items()})
        if query.since_id:
            events = events.filter(sequence__gt=_sequence_of(session, query.since_id) or 0)
        if query.exec_id or query.trace_id or query.tags:
            events = events.none()
        if query.q:
            # The data is stored as JSON text, so the words are looked for as JSON spells them.
            spelt = json.dumps(query.q, ensure_ascii=False)[1:-1]
            events = events.alias(text=Cast("data", TextField())).filter(text__icontains=spelt)
        if query.around:
            found = _around(session, events, query.around, query.window)
        elif query.limit is None and (query.since_id or query.after_sequence is not None):
            found = _as_many_as_fit(events[:MAX_EVENTS])
        else:
            found = _as_many_as_fit(events.reverse()[: query.limit or MAX_EVENTS])[::-1]
        return {"data": [event_json(event) for event in (found[::-1] if query.order_desc else found)]}


class Stream(SessionView):
    @endpoint(query=StreamQuery, returns=OpenApiTypes.STR)
    def get(self, session_id: str, query: StreamQuery) -> StreamingHttpResponse:
        """Server-sent events after Last-Event-ID, since_id or after_sequence, or else from the newest input message."""
        session = self.session(session_id)
        cursor = self.request.headers.get("Last-Event-ID") or query.since_id
        after = _sequence_of(session, cursor) if cursor else query.after_sequence
        if after is None:
            newest = (
                session.events.filter(type="input.message")
                .order_by("-sequence")
                .values_list("sequence", flat=True)
            )
            after = (newest.first() or 1) - 1
        if not connection.in_atomic_block:
            connection.close()
        headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
        return StreamingHttpResponse(_frames(session.pk, query, after), "text/event-stream", headers=headers)


async def _frames(session_id: str, query: StreamQuery, after: int) -> AsyncIterator[str]:
    yield 'event: connected\ndata: {"status":"connected"}\nretry: 100\n\n'
    opened = spoke = time.monotonic()
    while not stopping.is_set() and time.monotonic() - opened < CYCLE_S:
        events = await _reader(_next_events, session_id, query, after)
        if events is None:
            return
        if events:
            after, spoke = events[-1]["sequence"], time.monotonic()
            yield "".join(f"event: {e['type']}\nid: {e['id']}\ndata: {json.dumps(e)}\n\n" for e in events)
        elif time.monotonic() - spoke >= HEARTBEAT_S:
            spoke = time.monotonic()
            yield ": heartbeat\n\n"
        await asyncio.sleep(POLL_S)
    yield 'event: disconnecting\ndata: {"reason":"connection_cycle","retry_ms":100}\n\n'


def _next_events(session_id: str, query: StreamQuery, after: int) -> list[Json] | None:
    """None once the session is gone."""
    try:
        count = Session.objects.filter(pk=session_id).values_list("event_count", flat=True).first()
        if count is None or count <= after:
            return None if count is None else []
        return list(
            map(event_json, _as_many_as_fit(query.select(session_id).filter(sequence__gt=after)[:500]))
        )
    except (DatabaseError, InterfaceError):
        connection.close()
        return []


urlpatterns = [path(f"{ONE}/events", Events.as_view()), path(f"{ONE}/sse", Stream.as_view())]
