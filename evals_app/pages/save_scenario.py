"""The playground's Save as scenario."""

from django.http import HttpRequest, HttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from evals_app.packs.from_session import scenario_from
from harnesses_app.lib.errors import UserError
from harnesses_app.pages.base import Page
from harnesses_app.pages.playground import session_at
from harnesses_app.runtime.events import MESSAGE_EVENTS, message_of
from harnesses_app.sessions.event_log import events_of
from harnesses_app.sessions.lifecycle import session_layers

MOST_MESSAGES = 5000


class SavedScenario(Page):
    section = "playground"

    def get(self, request: HttpRequest, session_id: str) -> HttpResponse:
        session = session_at(self.org_id, session_id)
        events = events_of(session.pk)
        completed = events.filter(type="turn.completed").values("turn_id")
        # In the order that the agent read them, since a message can be sent while the turn before it runs.
        kept = events.filter(type__in=MESSAGE_EVENTS, turn_id__in=completed).order_by("position")
        messages = [message_of(event.type, event.data, None) for event in kept[:MOST_MESSAGES]]
        tools = {tool.name: tool for layer in session_layers(session) for tool in layer.tools}
        try:
            text = scenario_from(messages, tools)
        except UserError as error:
            return self.show("playground/scenario.html", session=session, obstacle=str(error))
        words = slugify(session.title or messages[0].text[:200]).split("-")[:6]
        name = f"{'_'.join(words)[:80].strip('_') or 'conversation'}.yaml"
        if "download" in request.GET:
            headers = {"Content-Disposition": content_disposition_header(True, name)}
            return HttpResponse(text, "application/yaml; charset=utf-8", headers=headers)
        has_images = any(message.images for message in messages if message.role == "user")
        left_out = events.filter(type="input.message").exclude(turn_id__in=completed).count()
        return self.show(
            "playground/scenario.html",
            session=session,
            text=text,
            name=name,
            has_images=has_images,
            left_out=left_out,
        )
