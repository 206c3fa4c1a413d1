from datetime import datetime

from django.http import HttpResponse
from django.urls import path
from pydantic import Field

from evals_app.planner.hints import planner_hints
from evals_app.planner.plans import PlanRequest, all_plans, find_plan, make_plan, plan_json
from evals_app.planner.prompt import NoPlan, Step
from evals_app.preflight.roster import console_roster
from harnesses_app.api.base import Paging, View, endpoint, page, page_of
from harnesses_app.api.errors import error_response
from harnesses_app.api.shapes import Shape
from harnesses_app.lib.text import Json
from harnesses_app.lib.validation import parse


class PlanOut(Shape):
    id: str
    goal: str
    model: str
    steps: list[Step]
    hints: str = Field(description="As they stood in the planner's prompt.")
    usage: Json
    warnings: list[str]
    created_at: datetime
    created_by: str


class HintsOut(Shape):
    hints: str = Field(description="Empty, or text to append to a planner's prompt.")


class Plans(View):
    @endpoint(query=Paging, returns=page_of(PlanOut))
    def get(self, query: Paging) -> Json:
        """List plans, newest first."""
        return page(
            self.request, all_plans(self.org_id).filter(goal__icontains=query.search), query, plan_json
        )

    @endpoint(body=PlanRequest, returns=PlanOut, status=201)
    def post(self) -> Json | HttpResponse:
        """Ask a model for a plan, and wait for it. 422 if its plan is unusable, and 502 if it gives no answer."""
        request = parse(PlanRequest, self.body)
        try:
            return plan_json(make_plan(self.actor, console_roster(self.org_id), request))
        except NoPlan as error:
            return error_response(422 if error.was_answered else 502, str(error))


class OnePlan(View):
    @endpoint(returns=PlanOut)
    def get(self, plan_id: str) -> Json:
        """A plan, with the hints that it was made with."""
        return plan_json(find_plan(self.org_id, plan_id))


class Hints(View):
    @endpoint(returns=HintsOut)
    def get(self) -> Json:
        """What the planner would be told now about failing agents, as `tackroom stats --hints` prints it."""
        return {"hints": planner_hints(self.registry, console_roster(self.org_id))}


urlpatterns = [
    path("plans", Plans.as_view()),
    path("plans/<str:plan_id>", OnePlan.as_view()),
    path("planner-hints", Hints.as_view()),
]
