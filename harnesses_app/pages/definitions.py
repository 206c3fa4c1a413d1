"""The lists of harnesses and agents, and what all their pages share. One set of pages serves both."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.functional import cached_property

from harnesses_app.definitions.queries import find, listed
from harnesses_app.lib.text import Json
from harnesses_app.models import Agent, Harness, Status
from harnesses_app.pages.base import Page
from harnesses_app.pages.conflicts import shown_revision
from harnesses_app.pages.paging import Offset, page_at
from harnesses_app.pages.tags import address as address_of

# No slug has an underscore, so this cannot be a name.
NEW = "_new"


class DefinitionPage(Page):
    """`section` says whether it is about harnesses or agents."""

    @property
    def kind(self) -> Any:
        return Harness if self.section == "harnesses" else Agent

    @cached_property
    def row(self) -> Any:
        """A Harness or an Agent, which has no revision yet if it is new."""
        ref = self.kwargs["ref"]
        return self.kind(org_id=self.org_id) if ref == NEW else self.find_row(ref)

    def find_row(self, ref: str) -> Any:
        return find(self.kind, self.org_id, ref)

    @property
    def noun(self) -> str:
        return "harness" if self.kind is Harness else "agent"

    @property
    def own_address(self) -> str:
        """By id, for forms: a name can change, and can pass to another."""
        return f"/{self.section}/{self.row.pk if self.row.revision else NEW}"

    @cached_property
    def based_on(self) -> int:
        return shown_revision(self.typed, self.row.revision)

    def show(self, template: str, **context: Any) -> HttpResponse:
        return super().show(template, noun=self.noun, **context)

    def about_row(self) -> Json:
        row = self.row
        is_fixed = row.is_built_in if isinstance(row, Harness) else bool(row.catalog_file)
        is_editable = self.actor.can("editor") and not is_fixed and row.status == Status.ACTIVE
        address = address_of(row) if row.revision else f"/{self.section}/{NEW}"
        return {
            "row": row,
            "address": address,
            "own_address": self.own_address,
            "is_fixed": is_fixed,
            "is_editable": is_editable,
        }


class Listing(Offset):
    archived: bool = False


class Definitions(DefinitionPage):
    def get(self, request: HttpRequest) -> HttpResponse:
        wanted = self.query(Listing)
        rows = listed(self.kind, self.org_id, wanted.search, include_archived=wanted.archived)
        rows = rows.select_related("parent" if self.kind is Harness else "harness")
        return self.show("definitions/list.html", page=page_at(rows, wanted.offset), values=request.GET)
