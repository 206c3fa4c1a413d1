"""The revisions of a harness or an agent. A custom capability's page lists its own in the same way."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from pydantic import Field

from harnesses_app.definitions import save
from harnesses_app.definitions.exchange import diff_revisions, portable
from harnesses_app.definitions.revisions import find_revision
from harnesses_app.lib.errors import NotFound, UserError
from harnesses_app.lib.text import Json
from harnesses_app.lib.yaml_dumping import to_yaml
from harnesses_app.models import AgentRevision, CapabilityRevision, HarnessRevision
from harnesses_app.pages.definitions import DefinitionPage
from harnesses_app.pages.paging import Offset, page_at
from harnesses_app.pages.tags import address as address_of


class RevisionChoice(Offset):
    number: int | None = Field(None, ge=1, le=10**9)
    against: int | None = Field(None, ge=0, le=10**9)

    def compared_with(self, number: int) -> int:
        return number - 1 if self.against is None else self.against


def revision_list(
    revisions: QuerySet[Any],
    wanted: RevisionChoice,
    chosen: HarnessRevision | AgentRevision | CapabilityRevision,
    newest: int,
) -> Json:
    """Most of the context of definitions/revision_list.html."""
    return {
        "page": page_at(revisions.order_by("-number"), wanted.offset, 25),
        "chosen": chosen,
        "newest": newest,
        "values": {"against": wanted.compared_with(chosen.number)},
    }


def restored_message(number: int, newest_before: int, newest_after: int) -> str:
    if newest_after == newest_before:
        return f"Nothing was saved, because restoring revision {number} would change nothing."
    return f"Revision {number} is restored, as revision {newest_after}."


class Revisions(DefinitionPage):
    def get(self, request: HttpRequest, ref: str) -> HttpResponse:
        row, wanted = self.row, self.query(RevisionChoice)
        chosen = find_revision(row, wanted.number)
        return self.show(
            "definitions/revisions.html",
            **self.about_row(),
            **revision_list(row.revisions.defer("definition", "layers"), wanted, chosen, row.revision),
            diff=diff_revisions(row, wanted.compared_with(chosen.number), chosen.number)["diff"],
            yaml=to_yaml(portable(row, chosen.number)),
            restore_address=f"{self.own_address}/revisions?number={chosen.number}",
        )

    def do_restore(self, ref: str) -> HttpResponse:
        number = self.query(RevisionChoice).number or self.row.revision
        try:
            saved = save.restore(self.row, self.actor, number, based_on=self.based_on)
        except NotFound as error:
            if error.field not in ("parent_harness_id", "harness_id"):
                raise
            raise UserError(
                f"Revision {number} stands on a harness that has been deleted, so it cannot be restored. "
                "Copy what you need from it into the editor."
            ) from None
        return self.done(restored_message(number, self.row.revision, saved.revision), address_of(saved))
