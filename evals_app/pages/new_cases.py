"""Making a case of a playground chat, a trial or a pasted conversation."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.utils.functional import cached_property

from evals_app.authoring.conversations import CaseSource, Chat, Paste, PastTrial
from evals_app.authoring.new_cases import UnfitCase, draft_case, pack_choices, save_case
from evals_app.packs.recordings.new_scenarios import as_yaml
from evals_app.pages.scenario_view import editor_address, show_editor
from evals_app.pages.spreadsheets import Spreadsheet
from evals_app.runs.queries import find_trial
from evals_app.stored_packs.versions import all_packs, find_pack
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json
from harnesses_app.pages.base import Page
from harnesses_app.pages.playground import session_at


class NewCase(Page):
    section = "packs"

    @cached_property
    def source(self) -> Chat | PastTrial | Paste:
        query, last_answer = self.request.GET, self.typed.get("last_answer")
        if "trial" in query:
            return PastTrial(find_trial(self.org_id, query["trial"]))
        if session_id := self.kwargs.get("session_id") or query.get("session"):
            return Chat(session_at(self.org_id, session_id), is_answer_right=last_answer != "wrong")
        return Paste(
            self.typed.get("text", ""), self.typed.get("trace", ""), is_answer_right=last_answer == "right"
        )

    @property
    def agent_id(self) -> str:
        """The agent whose pack gets the case."""
        return self.typed.get("pack", self.request.GET.get("pack") or self.source.agent_id)

    def get(self, request: HttpRequest, **names: str) -> HttpResponse:
        source, packs = self.source, pack_choices(self.org_id)
        context: Json = {"packs": packs, "agent_id": self.agent_id, "values": dict(self.typed)}
        if isinstance(source, Paste):
            context["traces"] = [(key, f"{key[:8]} {said}") for key, said in source.trace_choices]
            if source.text.strip():
                context |= self._preview(source)
            return self.show("new_cases/paste.html", **context)
        context |= self._preview(source)
        if isinstance(source, PastTrial):
            return self.show("new_cases/trial.html", section="runs", trial=source.trial, **context)
        return self.show("playground/scenario.html", section="playground", session=source.session, **context)

    def do_preview(self, **names: str) -> HttpResponse:
        return self.get(self.request)

    def do_save(self, **names: str) -> HttpResponse:
        try:
            draft = save_case(self.actor, self.agent_id, self.source, self.typed.get("name", ""))
        except UnfitCase:
            if editor := self._unsaved_in_editor():
                return editor
            raise
        address = editor_address(find_pack(self.org_id, self.agent_id), draft.path)
        message = f"The case is saved as {draft.name}."
        if isinstance(self.source, Chat) and self.source.is_answer_right:
            message += " Its rubric holds the chat's last answer as the right one. If that was wrong, correct it there."
        response = self.done(message, address)
        for note in draft.notes:
            messages.warning(self.request, note)
        return response

    def _unsaved_in_editor(self) -> HttpResponse | None:
        """The editor shows what is wrong with the case, and it can be fixed there. It cannot hold new images."""
        stored = all_packs(self.org_id).filter(agent_id=self.agent_id).exclude(source="").first()
        if stored is None:
            return None
        draft = draft_case(self.org_id, self.agent_id, self.source, self.typed.get("name", ""))
        try:
            attached = {name: content.decode() for name, content in draft.attached.items()}
        except UnicodeDecodeError:
            return None
        notice = (
            "The case is not saved yet, because it does not fit this pack. Fix its problems, then save it."
        )
        text = as_yaml({"id": draft.name}) + draft.text
        return show_editor(self, stored, text, notice=" ".join([notice, *draft.notes]), attached=attached)

    def _preview(self, source: CaseSource) -> Json:
        try:
            draft = draft_case(self.org_id, self.agent_id, source, self.typed.get("name", ""))
        except UserError as error:
            return {"obstacle": str(error)}
        return {"draft": draft, "text": draft.text}


urlpatterns = [path("new-case", NewCase.as_view()), path("spreadsheet", Spreadsheet.as_view())]
