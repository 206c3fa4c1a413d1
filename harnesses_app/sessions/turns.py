"""The life of a turn: queued, running, perhaps waiting for a client's tool, and ended by exactly one event."""

from django.db import transaction
from django.db.models.functions import Now

from harnesses_app.core.activity_log import log_activity
from harnesses_app.core.actor import Actor
from harnesses_app.definitions.references import model_column
from harnesses_app.lib.errors import Conflict, UserError
from harnesses_app.lib.ids import new_id
from harnesses_app.lib.secrets import Masker
from harnesses_app.lib.text import Json
from harnesses_app.models import Session, SessionTurn
from harnesses_app.models.base import in_seconds
from harnesses_app.runtime.events import message_json, tool_result_json
from harnesses_app.runtime.messages import Message, ToolCall
from harnesses_app.runtime.tool_calls import result_message
from harnesses_app.sessions.event_log import NewEvent, append
from harnesses_app.sessions.lifecycle import lock_session, lock_session_if_free
from harnesses_app.sessions.messages import NewMessage, ToolResults
from harnesses_app.sessions.state import load_values
from harnesses_app.worker import liveness
from harnesses_app.worker.wakeups import TURN_TASK, wake

State = SessionTurn.State
ANNOUNCE_AGAIN_S = 3
CLIENT_TIMEOUT_S = 300
MAX_QUEUED_TURNS = 100


@transaction.atomic
def send_message(actor: Actor, session_id: str, given: NewMessage) -> Json:
    """Each message gets a turn of its own, after those before it."""
    session = lock_session(session_id)
    turns = list(session.turns.all())
    if len(turns) >= MAX_QUEUED_TURNS:
        raise Conflict(f"{MAX_QUEUED_TURNS} messages are waiting already. Let them finish, or cancel them.")
    if turns and turns[0].state == State.WAITING:
        _close_open_calls(session, turns[0], "cancelled", "The user sent a new message instead of a result.")
        end_turn(
            session, turns[0], "turn.cancelled", {"reason": "A new message arrived before the tool results."}
        )
    controls = given.controls.model_dump(exclude_none=True)
    controls["model_id"] = model_column(actor, given.controls.model_id, "controls.model_id") or None
    turn = SessionTurn(
        session=session,
        sequence=session.event_count + 1,
        input_message_id=new_id("message"),
        controls=controls,
        due_at=in_seconds(ANNOUNCE_AGAIN_S),
    )
    session.status = Session.Status.ACTIVE
    data = _masker(session).json({"message": message_json(given.message.plain())})
    (event,) = append(session, turn, [NewEvent("input.message", data)])
    turn.save()
    wake(TURN_TASK, session.pk)
    return dict(event.data["message"])


@transaction.atomic
def submit_tool_results(session_id: str, given: ToolResults) -> int:
    session = lock_session(session_id)
    turn = session.turns.filter(state=State.WAITING).first()
    if turn is None:
        raise Conflict("The session is not waiting for tool results.")
    if sorted(result.tool_call_id for result in given.tool_results) != sorted(turn.open_calls):
        raise UserError(f"Give one result for each of: {', '.join(turn.open_calls)}.", field="tool_results")
    new_events, masker = [], _masker(session)
    for result in given.tool_results:
        call = ToolCall(result.tool_call_id, turn.open_calls[result.tool_call_id], {})
        message = result_message(call, result.error or result.result, is_error=bool(result.error))
        new_events.append(NewEvent("tool.completed", masker.json(tool_result_json(message))))
    append(session, turn, new_events)
    _queue_again(session, turn)
    return len(new_events)


@transaction.atomic
def cancel_turns(session_id: str) -> bool:
    """Ends the running turn and those queued behind it. The worker notices at its next write, and stops."""
    session = lock_session(session_id)
    turns = list(session.turns.all())
    for turn in turns:
        _close_open_calls(session, turn, "cancelled", "The turn was cancelled.")
        enter_history(session, turn)
        append(session, turn, [NewEvent("output.message.completed", {"message": message_json(_CANCELLED)})])
        end_turn(session, turn, "turn.cancelled", {"reason": "Cancelled on request."})
    return bool(turns)


_CANCELLED = Message("agent", "This turn was cancelled.")


def is_cancellation_message(data: Json) -> bool:
    """Whether this is the message that stands for a cancelled turn's reply, for REST's clients and in the history.

    An agent could write the same words, but a real reply has facts beside its message.
    """
    return data.keys() == {"message"} and data["message"]["content"] == message_json(_CANCELLED)["content"]


def enter_history(session: Session, turn: SessionTurn) -> None:
    if not turn.has_started:
        session.events.filter(sequence=turn.sequence).update(position=session.message_count)
        session.message_count += 1
        turn.has_started = True


def end_turn(session: Session, turn: SessionTurn, kind: str, data: Json) -> None:
    _close_open_calls(session, turn, "error", "The turn ended before this call had a result.")
    usage = {"input_tokens": turn.input_tokens, "output_tokens": turn.output_tokens}
    new_events = [NewEvent(kind, {"iterations": turn.iterations, "usage": usage} | data)]
    if session.turns.exclude(pk=turn.pk).exists():
        session.status = Session.Status.ACTIVE
        wake(TURN_TASK, session.pk)
    else:
        session.status = Session.Status.IDLE
        new_events.append(NewEvent("session.idled", {}))
    append(session, turn, new_events)
    # Only the code: a provider's message may quote the conversation.
    ending = " with ".join(filter(None, [kind.removeprefix("turn."), data.get("error_code")]))
    log_activity("%s of %s %s", turn.pk, session.pk, ending, is_failure=kind == "turn.failed")
    turn.delete()


def sweep_turns(session_id: str | None = None) -> None:
    """Deal with turns that nobody will come back for: lost wake-ups, dead workers and silent clients."""
    turns = SessionTurn.objects.annotate(now=Now()).defer("controls", "open_calls")
    for seen in turns.filter(session=session_id) if session_id else turns:
        is_dead = seen.state == State.RUNNING and liveness.is_known_dead(seen.lease)
        if is_dead or seen.due_at < seen.now:
            _recover_turn(seen, is_dead=is_dead)


@transaction.atomic
def _recover_turn(seen: SessionTurn, *, is_dead: bool) -> None:
    session = lock_session_if_free(seen.session_id)
    if session is None:
        return
    same = session.turns.filter(pk=seen.pk, state=seen.state, lease=seen.lease)
    turn = (same if is_dead else same.filter(due_at__lt=Now())).first()
    if turn is None:
        return
    if turn.state == State.RUNNING:
        end_turn(
            session,
            turn,
            "turn.failed",
            {"error": "The worker running this turn died.", "error_code": "worker_lost"},
        )
    elif turn.state == State.WAITING:
        _close_open_calls(session, turn, "timeout", f"The client sent no result within {CLIENT_TIMEOUT_S} s.")
        _queue_again(session, turn)
    else:
        same.update(due_at=in_seconds(ANNOUNCE_AGAIN_S))
        wake(TURN_TASK, session.pk)


def _queue_again(session: Session, turn: SessionTurn) -> None:
    turn.state, turn.due_at = State.QUEUED, in_seconds(ANNOUNCE_AGAIN_S)
    turn.save()
    session.status = Session.Status.ACTIVE
    session.save(update_fields=["status"])
    wake(TURN_TASK, session.pk)


def _close_open_calls(session: Session, turn: SessionTurn, status: str, reason: str) -> None:
    """Providers refuse a history in which a call has no result."""
    if turn.open_calls:
        calls = [ToolCall(call_id, name, {}) for call_id, name in turn.open_calls.items()]
        results = [tool_result_json(result_message(call, reason, is_error=True), status) for call in calls]
        append(session, turn, [NewEvent("tool.completed", result) for result in results])


def _masker(session: Session) -> Masker:
    return Masker(load_values(session.pk, secret=True).values())
