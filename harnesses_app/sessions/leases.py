"""One worker's side of the database while it holds a turn."""

from dataclasses import dataclass, field

from django.db import transaction

from harnesses_app.core.activity_log import log_activity
from harnesses_app.lib.errors import NotFound
from harnesses_app.lib.secrets import Masker
from harnesses_app.models import Event, Session, SessionTurn
from harnesses_app.models.base import in_seconds
from harnesses_app.runtime.context import SessionState
from harnesses_app.runtime.conversation import Memory
from harnesses_app.runtime.usage import Usage
from harnesses_app.sessions import state as stored
from harnesses_app.sessions.event_log import NewEvent, append
from harnesses_app.sessions.lifecycle import lock_session
from harnesses_app.sessions.turns import CLIENT_TIMEOUT_S, State, end_turn, enter_history

LEASE_S = 20


class TurnLost(Exception):
    """The turn was cancelled, its session deleted, or its lease has lapsed."""


@transaction.atomic
def claim_turn(session_id: str, lease: str) -> SessionTurn | None:
    """The session's oldest turn, if it is queued. So there is never more than one at a time."""
    session = lock_session(session_id)
    turn = session.turns.first()
    if turn is None or turn.state != State.QUEUED:
        return None
    if not turn.has_started:
        enter_history(session, turn)
        cause = {"input_message_id": turn.input_message_id}
        append(session, turn, [NewEvent("session.activated", cause), NewEvent("turn.started", cause)])
        log_activity("%s of %s started", turn.pk, session.pk)
    turn.state, turn.lease, turn.due_at = State.RUNNING, lease, in_seconds(LEASE_S)
    turn.save()
    return turn


@dataclass
class Progress:
    new_events: list[NewEvent] = field(default_factory=list)
    # All that this worker has spent on the turn so far.
    usage: Usage = field(default_factory=Usage)
    memory: Memory | None = None
    secrets: list[str] = field(default_factory=list)
    # The event that ends the turn, or `tool.call_requested`.
    ending: NewEvent | None = None


class HeldTurn:
    def __init__(self, turn: SessionTurn, state: SessionState) -> None:
        self._turn, self._state = turn, state
        self._counted = Usage()
        self._masked = 0
        self._version = -1

    def load(self, session: Session) -> None:
        stored.load_into(self._state)
        self._state.title = session.title or None
        self._version = session.state_version
        self._masked = self._masked or len(self._state.masker.values)
        self._remember()

    @transaction.atomic
    def write(self, progress: Progress, *, with_state: bool) -> None:
        """`with_state` only while no tool is running, since files and values are then stored and read."""
        try:
            session = lock_session(self._turn.session_id)
            turn = session.turns.get(pk=self._turn.pk, lease=self._turn.lease, state=State.RUNNING)
        except (NotFound, SessionTurn.DoesNotExist):
            raise TurnLost from None
        masker = Masker(progress.secrets)
        if len(progress.secrets) > self._masked:
            self._mask_earlier_events(session, masker)
        if with_state:
            self._store_state(session)
        self._count(progress.usage, session, turn)
        if progress.memory:
            Session.objects.filter(pk=session.pk).update(
                memory=masker.json(progress.memory.model_dump(mode="json"))
            )
        masked = [
            NewEvent(kind, masker.json(data), masker.json(private))
            for kind, data, private in progress.new_events
        ]
        turn.due_at = in_seconds(LEASE_S)
        ending = progress.ending and NewEvent(progress.ending.type, masker.json(progress.ending.data))
        if ending and ending.type == "tool.call_requested":
            session.status = Session.Status.WAITING
            # A message that is already queued means that the client has moved on.
            timeout_s = 0 if session.turns.count() > 1 else CLIENT_TIMEOUT_S
            turn.state, turn.lease, turn.due_at = State.WAITING, "", in_seconds(timeout_s)
            masked, ending = [*masked, ending], None
        append(session, turn, masked)
        if ending:
            end_turn(session, turn, ending.type, ending.data)
        else:
            turn.save()

    def _count(self, usage: Usage, session: Session, turn: SessionTurn) -> None:
        for row in (session, turn):
            row.input_tokens += usage.all_input_tokens - self._counted.all_input_tokens
            row.output_tokens += usage.output_tokens - self._counted.output_tokens
        self._counted = usage

    def _store_state(self, session: Session) -> None:
        state = self._state
        stored.store_files(session.pk, state.workspace)
        stored.store_values(session.pk, self._values, state.values, secret=False)
        stored.store_values(session.pk, self._secrets, state.secrets, secret=True)
        if state.title != self._title:
            session.title = state.title or ""
            session.save(update_fields=["title"])
        self._remember()
        if session.state_version != self._version:
            self.load(session)

    def _remember(self) -> None:
        state = self._state
        self._values, self._secrets, self._title = dict(state.values), dict(state.secrets), state.title

    def _mask_earlier_events(self, session: Session, masker: Masker) -> None:
        """A user may have pasted the secret before the model stored it."""
        self._masked = len(masker.values)
        for pk, data, private in session.events.values_list("pk", "data", "private").iterator():
            if (masked := {"data": masker.json(data), "private": masker.json(private)}) != {
                "data": data,
                "private": private,
            }:
                Event.objects.filter(pk=pk).update(**masked)
        session.preview = masker.unfinished(session.preview.removesuffix("…"))
        session.output_preview = masker.unfinished(session.output_preview.removesuffix("…"))
