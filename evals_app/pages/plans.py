from django.http import HttpRequest, HttpResponse

from evals_app.planner import plans
from evals_app.planner.hints import failing_agents, planner_hints, switched_off
from evals_app.planner.prompt import NoPlan
from evals_app.preflight.roster import console_roster
from harnesses_app.definitions.queries import listed
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.validation import parse
from harnesses_app.models import Agent
from harnesses_app.pages.base import Page, lines_of
from harnesses_app.pages.paging import Offset, page_at


class Plans(Page):
    section = "plans"

    def get(self, request: HttpRequest) -> HttpResponse:
        roster = console_roster(self.org_id)
        return self.show(
            "plans/list.html",
            page=page_at(plans.all_plans(self.org_id), self.query(Offset).offset),
            has_agents=bool(roster),
            hints=planner_hints(self.registry, roster).strip(),
            switched_off=switched_off(),
            models=self.model_choices(),
            default_model=plans.default_model() or "provider/name",
            default_steps=plans.DEFAULT_STEPS,
        )

    def do_plan(self) -> HttpResponse:
        given = {name: self.typed.get(name, "").strip() or None for name in ("goal", "model", "max_steps")}
        wanted = parse(plans.PlanRequest, given | {"agents": lines_of(self.typed.get("agents", ""), ",")})
        try:
            plan = plans.make_plan(self.actor, console_roster(self.org_id), wanted)
        except NoPlan as error:
            return self.rejected(UserError(str(error)))
        return self.done(to=f"/plans/{plan.pk}")


class OnePlan(Page):
    section = "plans"

    def get(self, request: HttpRequest, plan_id: str) -> HttpResponse:
        plan = plans.find_plan(self.org_id, plan_id)
        named = listed(Agent, self.org_id).filter(name__in={step["agent_provider_id"] for step in plan.steps})
        agents = {agent.name: agent for agent in named}
        failing = failing_agents(self.registry, console_roster(self.org_id))
        names = [step["agent_provider_id"] for step in plan.steps]
        steps = [
            (step, agents.get(name), failing.get(name)) for step, name in zip(plan.steps, names, strict=True)
        ]
        return self.show("plans/one.html", plan=plan, steps=steps, hints=plan.hints.strip())
