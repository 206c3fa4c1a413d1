"""The revisions of a harness or an agent."""

from django.http import HttpRequest, HttpResponse
from pydantic import Field

from harnesses_app.definitions import save
from harnesses_app.definitions.exchange import diff_revisions, portable, to_yaml
from harnesses_app.definitions.revisions import find_revision
from harnesses_app.pages.definitions import DefinitionPage
from harnesses_app.pages.paging import Offset, page_at
from harnesses_app.pages.tags import address as address_of


class RevisionChoice(Offset):
    number: int | None = Field(None, ge=1, le=10**9)
    against: int | None = Field(None, ge=0, le=10**9)


class Revisions(DefinitionPage):
    def get(self, request: HttpRequest, ref: str) -> HttpResponse:
        wanted = self.query(RevisionChoice)
        chosen = find_revision(self.row, wanted.number)
        against = chosen.number - 1 if wanted.against is None else wanted.against
        return self.show(
            "definitions/revisions.html",
            **self.about_row(),
            page=page_at(
                self.row.revisions.defer("definition", "layers").order_by("-number"), wanted.offset, 25
            ),
            chosen=chosen,
            difference=diff_revisions(self.row, against, chosen.number),
            yaml=to_yaml(portable(self.row, chosen.number)),
            values={"against": against},
        )

    def do_restore(self, ref: str) -> HttpResponse:
        number = self.query(RevisionChoice).number or self.row.revision
        saved = save.restore(self.row, self.actor, number, based_on=self.based_on)
        return self.done(f"Revision {number} is restored, as revision {saved.revision}.", address_of(saved))
