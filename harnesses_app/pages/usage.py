"""What uses a harness or an agent."""

from django.http import HttpRequest, HttpResponse

from harnesses_app.definitions.queries import listed
from harnesses_app.models import Agent, Harness
from harnesses_app.pages.definitions import DefinitionPage


class Usage(DefinitionPage):
    def get(self, request: HttpRequest, ref: str) -> HttpResponse:
        row = self.row
        is_harness = isinstance(row, Harness)
        return self.show(
            "definitions/usage.html",
            **self.about_row(),
            agents=listed(Agent, self.org_id).filter(harness=row.pk) if is_harness else [],
            children=listed(Harness, self.org_id).filter(parent=row.pk) if is_harness else [],
        )
