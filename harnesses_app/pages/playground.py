"""Talking to an agent in the browser."""

from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.utils.functional import cached_property
from pydantic import BaseModel, Field

from harnesses_app.definitions.fields import SessionFields
from harnesses_app.definitions.queries import listed, profile_of
from harnesses_app.lib.errors import NotFound, UserError
from harnesses_app.lib.text import Json
from harnesses_app.lib.validation import parse
from harnesses_app.models import Agent, Harness, Session
from harnesses_app.pages.base import Page
from harnesses_app.pages.paging import Offset, page_at
from harnesses_app.pages.transcript import SHOWN_EVENTS, UNFINISHED_REPLY, transcript
from harnesses_app.sessions.event_log import events_of, unfinished_replies
from harnesses_app.sessions.lifecycle import create_session, delete_session, find_session, session_layers
from harnesses_app.sessions.messages import NewMessage, ToolResults
from harnesses_app.sessions.state import load_workspace
from harnesses_app.sessions.turns import cancel_turns, send_message, submit_tool_results

# A long session opens at its end, with a link to what came before.
EVENTS_SHOWN = 300
MAX_SHOWN_BYTES = 200_000


class Playground(Page):
    section = "playground"

    def get(self, request: HttpRequest) -> HttpResponse:
        sessions = (
            Session.objects.filter(org=self.org_id).select_related("harness", "agent").order_by("-created_at")
        )
        sessions = sessions.only(
            "title",
            "preview",
            "message_count",
            "updated_at",
            "harness__name",
            "harness__status",
            "agent__name",
            "agent__status",
        )
        return self.show(
            "playground/start.html",
            page=page_at(sessions, self.query(Offset).offset, 20),
            values=request.GET.dict(),
            harnesses=list(listed(Harness, self.org_id).values_list("name", flat=True)),
            agents=list(listed(Agent, self.org_id).values_list("name", flat=True)[:1000]),
            models=self.model_choices(),
        )

    @transaction.atomic
    def do_start(self) -> HttpResponse:
        chosen = {
            name: self.typed.get(name, "").strip() or None
            for name in ("harness_name", "agent_name", "model_id")
        }
        session = create_session(self.actor, parse(SessionFields, chosen))
        # A missing model is said now, while it can still be chosen.
        self.registry.choose(
            session_layers(session), profile_of(session.agent) if session.agent else None, None, {}
        )
        if (text := self.typed.get("text", "")).strip():
            send_message(self.actor, session.pk, parse(NewMessage, NewMessage.saying(text)))
        return self.done(to=f"/playground/{session.pk}")


def session_at(org_id: str, reference: str) -> Session:
    """The session that an address names. REST's own errors are about ids, which a page does not show."""
    try:
        return find_session(org_id, reference)
    except UserError:
        raise NotFound("There is no such session. It may have been deleted.") from None


class Place(BaseModel):
    after: int | None = Field(None, ge=0, le=10**9)
    before: int | None = Field(None, ge=0, le=10**9)
    file: str | None = None


class Chat(Page):
    section = "playground"

    @cached_property
    def session(self) -> Session:
        return session_at(self.org_id, self.kwargs["session_id"])

    def get(self, request: HttpRequest, session_id: str) -> HttpResponse:
        place = self.query(Place)
        context = {"session": self.session, **self._conversation(place)}
        if place.after is None:
            return self.show("playground/chat.html", **context, **self._side(place))
        return self.show(
            "playground/tail.html", **context, **({} if context["is_active"] else self._side(place))
        )

    def do_send(self, session_id: str) -> HttpResponse:
        send_message(
            self.actor, self.session.pk, parse(NewMessage, NewMessage.saying(self.typed.get("text", "")))
        )
        return self.done(to=f"{self.request.path}#end")

    def do_answer(self, session_id: str) -> HttpResponse:
        answers = {
            name.removeprefix("result."): text
            for name, text in self.typed.items()
            if name.startswith("result.")
        }
        results = [{"tool_call_id": call, "result": text} for call, text in answers.items()]
        submit_tool_results(self.session.pk, parse(ToolResults, {"tool_results": results}))
        return self.done(to=f"{self.request.path}#end")

    def do_cancel(self, session_id: str) -> HttpResponse:
        cancel_turns(self.session.pk)
        return self.done(to=f"{self.request.path}#end")

    def do_delete(self, session_id: str) -> HttpResponse:
        delete_session(self.session)
        return self.done("The session is deleted.", "/playground")

    def _conversation(self, place: Place) -> Json:
        """What has settled is sent once. What may still change, a reply or a running tool, is sent until it has."""
        session = self.session
        events = events_of(session.pk).filter(sequence__lte=session.event_count).reverse()
        shown = events.filter(type__in=SHOWN_EVENTS, sequence__gt=place.after or 0)
        found = list((shown.filter(sequence__lt=place.before) if place.before else shown)[:EVENTS_SHOWN])[
            ::-1
        ]
        is_active = session.status == Session.Status.ACTIVE and not place.before
        unsettled = found[-1:] if is_active and found and found[-1].type == "tool.started" else []
        settled = found[: len(found) - len(unsettled)]
        newest = events.exclude(type="input.message").first()
        unfinished = unfinished_replies(session.pk, settled)
        for event in settled:
            if event.sequence in unfinished:
                event.data[UNFINISHED_REPLY] = unfinished[event.sequence]
        return {
            "items": transcript((event.type, event.data) for event in settled),
            "running": transcript((event.type, event.data) for event in unsettled),
            "streamed": newest.data["accumulated"]
            if newest and newest.type == "output.message.delta"
            else "",
            "awaited": newest.data["tool_calls"] if newest and newest.type == "tool.call_requested" else [],
            "after": settled[-1].sequence if settled else place.after or 0,
            "earlier": found[0].sequence if len(found) == EVENTS_SHOWN else None,
            "is_active": is_active,
        }

    def _side(self, place: Place) -> Json:
        starts = events_of(self.session.pk).filter(type="reason.started").reverse()
        turn_id = starts.values_list("turn_id", flat=True).first()
        workspace = load_workspace(self.session.pk, [place.file] if place.file else [])
        opened = workspace.entries.get(place.file or "")
        return {
            "sent": starts.filter(turn_id=turn_id).last() if turn_id else None,
            "files": [entry for _, entry in sorted(workspace.entries.items()) if not entry.is_directory],
            "opened": opened,
            "opened_text": opened and opened.text and opened.text[:MAX_SHOWN_BYTES],
            "has_side": True,
        }
