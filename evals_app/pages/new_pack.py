"""Making a pack, for an agent that has none or for a new one."""

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from evals_app.authoring.new_pack import agents_without_pack, create_agent_with_pack
from evals_app.models import StoredPack, chosen_model
from evals_app.pages.scenario_view import editor_address
from evals_app.pages.tags import pack_address
from evals_app.stored_packs.edits import create_pack
from evals_app.stored_packs.versions import all_packs
from harnesses_app.definitions.queries import listed
from harnesses_app.lib.environment import variable
from harnesses_app.lib.errors import UserError
from harnesses_app.models import Agent
from harnesses_app.pages.base import Page
from harnesses_app.runtime.providers.example_model import EXAMPLE_MODEL


class NewPack(Page):
    section = "packs"
    reading_role = "editor"

    def get(self, request: HttpRequest) -> HttpResponse:
        agents = list(agents_without_pack(self.org_id).values_list("name", flat=True))
        wanted, usual_model = request.GET.get("agent"), variable("TACKROOM_MODEL")
        existing = all_packs(self.org_id).filter(agent_id=wanted or "").exclude(source="").first()
        if existing and request.method == "GET":
            return HttpResponseRedirect(f"{pack_address(existing)}?tab=cases")
        checked_model = chosen_model(self.org_id)
        model_help = f"Such as {EXAMPLE_MODEL}. If it is blank, you choose one for each run."
        if usual_model:
            model_help = "If it is blank, the server's own is used."
        elif checked_model:
            model_help = "If it is blank, each run uses the model that is then chosen on the Models page."
        return self.show(
            "scenarios/new_pack.html",
            agents=agents,
            chosen=wanted if wanted in agents else next(iter(agents), ""),
            has_agents=listed(Agent, self.org_id).exists(),
            models=self.model_choices(),
            usual_model=usual_model,
            values={"default_model_id": checked_model},
            model_help=model_help,
        )

    def do_create(self) -> HttpResponse:
        if agent_id := self.typed.get("agent"):
            stored = self._for_agent(agent_id)
        else:
            fields = {
                name: self.typed.get(name, "").strip()
                for name in ("name", "system_prompt", "default_model_id")
            }
            stored = create_agent_with_pack(self.actor, {name: text for name, text in fields.items() if text})
        return self.done(f"The pack for {stored} is made. Write its first case.", editor_address(stored))

    def _for_agent(self, agent_id: str) -> StoredPack:
        try:
            return create_pack(self.actor, agent_id)
        except UserError as error:
            raise UserError(str(error), field="agent") from None
