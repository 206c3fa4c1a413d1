"""The lists of harnesses and agents, and what all their pages share. One set of pages serves both."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.functional import cached_property

from harnesses_app.definitions.capabilities import all_capabilities, mcp_ids, stored_mcp_servers
from harnesses_app.definitions.drafts import draft_layers
from harnesses_app.definitions.preview import describe
from harnesses_app.definitions.queries import find, listed
from harnesses_app.definitions.revisions import definition_of, find_revision, layers_at
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json
from harnesses_app.models import Agent, Harness, Status, StoredCapability
from harnesses_app.pages.base import Page
from harnesses_app.pages.editor_form import read_form
from harnesses_app.pages.paging import Offset, page_at
from harnesses_app.pages.tags import address as address_of
from harnesses_app.runtime.merge import merge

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
        return self.kind(org_id=self.org_id) if ref == NEW else find(self.kind, self.org_id, ref)

    @cached_property
    def capabilities(self) -> list[StoredCapability]:
        return list(all_capabilities(self.org_id))

    @cached_property
    def based_on(self) -> int:
        written = self.typed.get("based_on", "")
        return (
            int(written)
            if written.isascii() and written.isdigit() and len(written) < 10
            else self.row.revision
        )

    @cached_property
    def base(self) -> Json:
        """The definition that the form was filled from."""
        return (
            find_revision(self.row, self.based_on).definition
            if self.row.revision
            else definition_of(self.row)
        )

    def draft(self) -> Json:
        return read_form(self.typed, self.capabilities, self.base)

    def show(self, template: str, **context: Any) -> HttpResponse:
        return super().show(template, noun=self.kind.__name__.lower(), **context)

    def about_row(self) -> Json:
        row = self.row
        is_fixed = row.is_built_in if isinstance(row, Harness) else bool(row.catalog_file)
        is_editable = self.actor.can("editor") and not is_fixed and row.status == Status.ACTIVE
        address = address_of(row) if row.revision else f"/{self.section}/{NEW}"
        return {"row": row, "address": address, "is_fixed": is_fixed, "is_editable": is_editable}

    def preview(self, draft: Json | None) -> Json:
        """Of the draft, or without one of the row as it is saved."""
        try:
            if draft is not None:
                layers = draft_layers(self.actor, self.row, draft)
            else:
                layers = [
                    *(layers_at(self.row.harness) if isinstance(self.row, Agent) else ()),
                    *layers_at(self.row),
                ]
            if on_top := self.typed.get("agent") or self.request.GET.get("agent"):
                layers += layers_at(find(Agent, self.org_id, on_top, "agent"))
            return {"preview": describe(merge(layers), stored_mcp_servers(self.org_id, mcp_ids(layers)))}
        except UserError as error:
            return {"preview_problem": str(error)}


class Listing(Offset):
    archived: bool = False


class Definitions(DefinitionPage):
    def get(self, request: HttpRequest) -> HttpResponse:
        wanted = self.query(Listing)
        rows = listed(self.kind, self.org_id, wanted.search, include_archived=wanted.archived)
        rows = rows.select_related("parent" if self.kind is Harness else "harness")
        return self.show("definitions/list.html", page=page_at(rows, wanted.offset), values=request.GET)
