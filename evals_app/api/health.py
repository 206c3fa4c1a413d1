from django.urls import path
from pydantic import BaseModel, Field

from evals_app.health.totals import harness_stats
from harnesses_app.api.base import View, endpoint
from harnesses_app.lib.text import Json


class HealthFilter(BaseModel):
    agent: str | None = Field(None, description="An agent's id, as in the catalog.")


class HealthStats(View):
    @endpoint(query=HealthFilter, returns=dict)
    def get(self, query: HealthFilter) -> Json:
        """harness_stats. It maps each agent to its health checks, as `tackroom stats --health --json` does."""
        return harness_stats(self.org_id, query.agent)


urlpatterns = [path("harness-stats", HealthStats.as_view())]
