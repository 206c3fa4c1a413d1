"""One turn of a session on the terminal. It is worked here, unless a server takes it first."""

import json
import time
from concurrent.futures import Future

from django.db import connections

from harnesses_app.core.actor import Actor
from harnesses_app.lib.text import clip
from harnesses_app.lib.threads import in_daemon_thread
from harnesses_app.lib.validation import parse
from harnesses_app.management.terminal import escape_controls, note
from harnesses_app.models import Event, Session
from harnesses_app.runtime.events import TURN_ENDS, message_of
from harnesses_app.runtime.remedies import Place, remedy_for
from harnesses_app.sessions import turns
from harnesses_app.sessions.event_log import event_json, events_of
from harnesses_app.sessions.executor import work_turn
from harnesses_app.sessions.messages import NewMessage


def take_turn(actor: Actor, session: Session, text: str, *, as_json: bool) -> bool:
    """Says whether the turn completed. Ctrl-C cancels it."""
    message = turns.send_message(actor, session.pk, parse(NewMessage, NewMessage.saying(text)))
    events, printer = events_of(session.pk).filter(input_message_id=message["id"]), _Printer()
    seen = 0
    worker: Future[None] | None = None
    try:
        while True:
            if worker is None or worker.done():
                if worker:
                    worker.result()
                turns.sweep_turns(session.pk)
                worker = in_daemon_thread(lambda: _work(session.pk))
            for event in events.filter(sequence__gt=seen):
                seen = event.sequence
                print(json.dumps(event_json(event)), flush=True) if as_json else printer.show(event)
                if event.type in (*TURN_ENDS, "tool.call_requested"):
                    return event.type == "turn.completed"
            time.sleep(0.05)
    except KeyboardInterrupt:
        turns.cancel_turns(session.pk)
        raise
    finally:
        if worker:
            worker.exception(timeout=30)


def _work(session_id: str) -> None:
    try:
        work_turn(session_id)
    finally:
        connections.close_all()


class _Printer:
    """The reply on stdout, and all else on stderr."""

    def __init__(self) -> None:
        self._shown = ""

    def show(self, event: Event) -> None:
        data = event.data
        if event.type == "output.message.delta":
            self._extend(data["accumulated"])
        elif event.type == "output.message.completed":
            message = message_of(event.type, data, None)
            self._extend(message.text)
            if not (message.text.strip() or message.tool_calls):
                note("warning: the model's reply was empty.")
            print(end="\n" if self._shown else "", flush=True)
            self._shown = ""
        elif event.type == "tool.started":
            note(
                f"[{event.tool_name} {clip(json.dumps(data['tool_call']['arguments'], ensure_ascii=False), 100)}]"
            )
        elif event.type == "tool.call_requested":
            note("The agent is waiting for a client-side tool, which only the API can answer.")
        elif event.type in TURN_ENDS:
            for warning in [
                *data.get("warnings", ()),
                *([f"{data['stop_reason']}: {data['detail']}"] if data.get("detail") else ()),
            ]:
                note(f"warning: {warning}")
            if event.type != "turn.completed":
                note(f"error: {data.get('error') or data['reason']}")
                if remedy := remedy_for(data.get("error_code"), Place.CHAT):
                    note(remedy)

    def _extend(self, text: str) -> None:
        new = text.removeprefix(self._shown) if text.startswith(self._shown) else f"\n{text}"
        print(escape_controls(new), end="", flush=True)
        self._shown = text
