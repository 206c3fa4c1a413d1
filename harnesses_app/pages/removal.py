"""Archiving and deleting a harness or an agent. Each shows what would break, and asks first."""

from typing import Any

from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.utils.functional import cached_property

from harnesses_app.definitions import save
from harnesses_app.definitions.dependants import Change, Dependant, broken_by, has_grown, marks_of
from harnesses_app.definitions.links import Kind
from harnesses_app.definitions.queries import find
from harnesses_app.definitions.revisions import find_revision
from harnesses_app.lib.errors import Conflict
from harnesses_app.models import Status
from harnesses_app.pages.definitions import DefinitionPage
from harnesses_app.pages.tags import address


class Removal(DefinitionPage):
    """The form is sent to the row's id, with the revision and the dependants that the page showed."""

    reading_role = "editor"
    change: Change
    # The status that the row must have.
    needed_status: Status

    @cached_property
    def row(self) -> Any:
        return find(self.kind, self.org_id, self.kwargs["ref"])

    def get(self, request: HttpRequest, ref: str) -> HttpResponse:
        broken = broken_by(self.change, self.row)
        return self.show(
            "definitions/removal.html",
            **self.about_row(),
            change=self.change,
            is_possible=self.row.status == self.needed_status,
            dependants=broken,
            obstacles=[each for each in broken if len(each.path) == 1 and self.is_obstacle(each)],
            seen=marks_of(broken),
        )

    def is_obstacle(self, dependant: Dependant) -> bool:
        """Whether saving would refuse the change because of something that uses the row directly."""
        raise NotImplementedError

    def require_what_was_shown(self) -> None:
        """Inside a transaction, so that no definition changes between this and the change itself."""
        save.lock_definitions(self.org_id)
        self.row.refresh_from_db()
        name = self.row.name
        if self.typed.get("based_on") != str(self.row.revision):
            author = find_revision(self.row).author
            raise Conflict(
                f"Nothing was done, because {author} has changed {name} since you opened this page."
            )
        if has_grown(broken_by(self.change, self.row), self.typed.get("seen", "")):
            raise Conflict(
                f"Nothing was done, because more uses {name} than you were shown. Read the list again."
            )


class Archive(Removal):
    change, needed_status = Change.ARCHIVE, Status.ACTIVE

    def is_obstacle(self, dependant: Dependant) -> bool:
        return dependant.kind is Kind.HARNESS

    def do_archive(self, ref: str) -> HttpResponse:
        if self.row.status == Status.ARCHIVED:
            return self.done(f"{self.row.name} was archived already.", address(self.row))
        with transaction.atomic():
            self.require_what_was_shown()
            save.archive(self.row, self.actor)
        return self.done(f"{self.row.name} is archived.", address(self.row))


class Delete(Removal):
    change, needed_status = Change.DELETE, Status.ARCHIVED

    def is_obstacle(self, dependant: Dependant) -> bool:
        return dependant.kind is Kind.AGENT and not dependant.item.state

    def do_delete(self, ref: str) -> HttpResponse:
        if gone := self.kind.objects.filter(org=self.org_id, pk=ref, status=Status.DELETED).first():
            return self.done(f"{gone.name} was deleted already.", f"/{self.section}")
        with transaction.atomic():
            self.require_what_was_shown()
            save.destroy(self.row, self.actor)
        return self.done(f"{self.row.name} is deleted.", f"/{self.section}")
