"""Sessions, their messages and their stored values."""

from django.db.models import Q
from django.urls import path

from harnesses_app.api import shapes
from harnesses_app.api.base import Paging, View, endpoint, list_of, page, page_of, present
from harnesses_app.definitions.fields import SessionFields
from harnesses_app.lib.text import Json
from harnesses_app.lib.validation import parse
from harnesses_app.models import Session
from harnesses_app.registry.lookup import Registry
from harnesses_app.sessions import event_log, lifecycle, turns
from harnesses_app.sessions.edits import Secrets, set_secrets
from harnesses_app.sessions.messages import NewMessage, ToolResults


def session_json(session: Session, registry: Registry) -> Json:
    usage = present(shapes.TokenUse, session)
    model = registry.public_name(session.model)
    return present(shapes.SessionOut, session, organization_id=session.org_id, model_id=model, usage=usage)


class SessionSearch(Paging):
    agent_id: str | None = None


class Sessions(View):
    @endpoint(query=SessionSearch, returns=page_of(shapes.SessionOut))
    def get(self, query: SessionSearch) -> Json:
        """List sessions, newest first."""
        rows = Session.objects.filter(org=self.org_id).defer("memory").order_by("-created_at")
        rows = rows.filter(title__icontains=query.search) if query.search else rows
        rows = (
            rows.filter(Q(agent=query.agent_id) | Q(agent__name=query.agent_id)) if query.agent_id else rows
        )
        return page(self.request, rows, query, lambda row: session_json(row, self.registry))

    @endpoint(body=SessionFields, returns=shapes.SessionOut, status=201)
    def post(self) -> Json:
        """Start a session on the harness named, else the agent's, else generic."""
        return session_json(
            lifecycle.create_session(self.actor, parse(SessionFields, self.body)), self.registry
        )


class SessionView(View):
    def session(self, session_id: str) -> Session:
        return lifecycle.find_session(self.org_id, session_id)


class OneSession(SessionView):
    @endpoint(returns=shapes.SessionOut)
    def get(self, session_id: str) -> Json:
        """One session."""
        turns.sweep_turns(self.session(session_id).pk)
        return session_json(self.session(session_id), self.registry)

    @endpoint(body=lifecycle.SessionChanges, returns=shapes.SessionOut)
    def patch(self, session_id: str) -> Json:
        """Change its title, tags or locale."""
        return session_json(lifecycle.update_session(self.session(session_id), self.body), self.registry)

    @endpoint(status=204)
    def delete(self, session_id: str) -> None:
        """Remove it, with its events, files and secrets."""
        lifecycle.delete_session(self.session(session_id))


class Messages(SessionView):
    @endpoint(returns=list_of(shapes.MessageOut))
    def get(self, session_id: str) -> Json:
        """List messages, oldest first."""
        return {"data": event_log.messages(self.session(session_id))}

    @endpoint(body=NewMessage, returns=shapes.MessageOut, status=201)
    def post(self, session_id: str) -> Json:
        """Send a message. Its turn runs in the background."""
        return turns.send_message(self.actor, self.session(session_id).pk, parse(NewMessage, self.body))


class Cancel(SessionView):
    @endpoint(returns=shapes.Cancellation)
    def post(self, session_id: str) -> Json:
        """Stop the running turn, and any that wait behind it."""
        if turns.cancel_turns(self.session(session_id).pk):
            return {"status": "cancelled", "message": "The turn was cancelled."}
        return {"status": "no_op", "message": "No turn was running."}


class Results(SessionView):
    @endpoint(body=ToolResults, returns=shapes.Accepted)
    def post(self, session_id: str) -> Json:
        """Answer the client-side tool calls that the session is waiting for."""
        accepted = turns.submit_tool_results(self.session(session_id).pk, parse(ToolResults, self.body))
        return {"accepted": accepted, "status": "active"}


class SecretsView(SessionView):
    @endpoint(returns=list_of(shapes.SecretOut))
    def get(self, session_id: str) -> Json:
        """List the names of secrets, never their values."""
        rows = self.session(session_id).stored_values.filter(is_secret=True).order_by("key")
        return {"data": [present(shapes.SecretOut, row, name=row.key) for row in rows]}

    @endpoint(body=Secrets, returns=shapes.Count)
    def put(self, session_id: str) -> Json:
        """Set secrets, overwriting those with the same names."""
        return {"count": set_secrets(self.session(session_id), parse(Secrets, self.body))}


class Values(SessionView):
    @endpoint(returns=list_of(shapes.ValueOut))
    def get(self, session_id: str) -> Json:
        """List the key/value store."""
        rows = self.session(session_id).stored_values.filter(is_secret=False).order_by("key")
        return {"data": [present(shapes.ValueOut, row) for row in rows]}


ONE = "sessions/<str:session_id>"
urlpatterns = [
    path("sessions", Sessions.as_view()),
    path(ONE, OneSession.as_view()),
    path(f"{ONE}/messages", Messages.as_view()),
    path(f"{ONE}/cancel", Cancel.as_view()),
    path(f"{ONE}/tool-results", Results.as_view()),
    path(f"{ONE}/storage/secrets", SecretsView.as_view()),
    path(f"{ONE}/storage/keys", Values.as_view()),
]
