"""A playground chat as a scenario, to save in a pack or to download."""

from django.http import HttpRequest, HttpResponse

from evals_app.authoring.conversations import Chat
from evals_app.pages.new_cases import NewCase
from evals_app.stored_packs.zips import attachment
from harnesses_app.pages.playground import session_at


class SavedScenario(NewCase):
    def get(self, request: HttpRequest, **names: str) -> HttpResponse:
        if "download" not in request.GET:
            return super().get(request)
        session = session_at(self.org_id, names["session_id"])
        chat = Chat(session, is_answer_right=request.GET.get("last_answer") != "wrong")
        name, text = chat.download(request.GET.get("name", ""))
        return attachment(name, text.encode(), "application/yaml; charset=utf-8")
