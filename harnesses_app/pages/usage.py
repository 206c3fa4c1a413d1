"""What uses a harness or an agent."""

from django.http import HttpRequest, HttpResponse

from harnesses_app.definitions.dependants import dependants_of
from harnesses_app.pages.definitions import DefinitionPage


class Usage(DefinitionPage):
    def get(self, request: HttpRequest, ref: str) -> HttpResponse:
        return self.show("definitions/usage.html", **self.about_row(), dependants=dependants_of(self.row))
