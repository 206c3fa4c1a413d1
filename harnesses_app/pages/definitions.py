"""Harnesses and agents: their lists, their editor and their revisions. One set of pages serves both."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.functional import cached_property
from pydantic import Field

from harnesses_app.definitions import save
from harnesses_app.definitions.built_ins import DEFAULT_HARNESS
from harnesses_app.definitions.capabilities import all_capabilities, mcp_ids, stored_mcp_servers
from harnesses_app.definitions.drafts import draft_layers, merge_edits
from harnesses_app.definitions.exchange import diff_revisions, portable, to_yaml
from harnesses_app.definitions.fields import check_name
from harnesses_app.definitions.preview import describe
from harnesses_app.definitions.queries import find, listed
from harnesses_app.definitions.revisions import definition_of, find_revision, layers_at
from harnesses_app.lib.errors import Stale, UserError
from harnesses_app.lib.text import Json
from harnesses_app.models import Agent, Harness, Status, StoredCapability
from harnesses_app.pages.base import Page, field_errors
from harnesses_app.pages.config_forms import controls
from harnesses_app.pages.editor_form import file_rows, form_values, read_form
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


class Editor(DefinitionPage):
    def get(self, request: HttpRequest, ref: str) -> HttpResponse:
        definition = definition_of(self.row)
        if not self.row.revision:
            below = "parent_harness_id" if self.kind is Harness else "harness_id"
            definition[below] = find(Harness, self.org_id, request.GET.get("on") or DEFAULT_HARNESS).pk
        values = form_values(definition) | {
            "based_on": str(self.row.revision),
            "agent": request.GET.get("agent", ""),
        }
        return self._form(values, self.preview(None if self.row.revision else definition))

    def do_save(self, ref: str) -> HttpResponse:
        if not self.row.revision:
            saved = save.create(self.kind, self.actor, self.draft())
        else:
            saved = save.update(self.row, self.actor, self.draft(), based_on=self.based_on, note=self._note)
        is_same = saved.revision == self.row.revision
        return self.done(
            "Nothing had changed." if is_same else f"Saved as revision {saved.revision}.", address_of(saved)
        )

    def do_copy(self, ref: str) -> HttpResponse:
        return self.done("This is your copy.", address_of(save.copy(self.row, self.actor)))

    def do_archive(self, ref: str) -> HttpResponse:
        save.archive(self.row, self.actor)
        return self.done(f"{self.row.name} is archived.")

    def do_unarchive(self, ref: str) -> HttpResponse:
        save.update(self.row, self.actor, {"status": Status.ACTIVE})
        return self.done(f"{self.row.name} is active again.")

    def rejected(self, error: UserError, **names: Any) -> HttpResponse:
        if "based_on" not in self.typed:
            return super().rejected(error, **names)
        if not isinstance(error, Stale):
            preview = {"preview_problem": "Change a field to see the preview again."}
            return self._form(self.typed, preview | {"problem": str(error), "errors": field_errors(error)})
        newest = find_revision(row := find(self.kind, self.org_id, self.row.pk))
        merged, clashes = merge_edits(self.base, self.draft(), newest.definition)
        kept = {name: self.typed.get(name, "") for name in ("agent", "note")}
        conflict = {
            "revision": newest,
            "clashes": clashes,
            **diff_revisions(row, self.based_on, newest.number),
        }
        values = form_values(merged) | kept | {"based_on": str(newest.number)}
        return self._form(values, self.preview(merged) | {"conflict": conflict})

    @property
    def _note(self) -> str:
        return self.typed.get("note", "").strip()[:500]

    def _form(self, values: dict[str, str], context: Json) -> HttpResponse:
        harnesses = listed(Harness, self.org_id).exclude(pk=self.row.pk).values_list("pk", "name")
        below = (
            listed(Harness, self.org_id)
            .filter(pk=values.get("parent_harness_id") or values.get("harness_id"))
            .first()
        )
        choices = [
            {
                "row": row,
                "is_used": bool(values.get(f"use.{row.ref}")),
                "controls": controls(row.ref, row.details.get("config_schema", {})),
            }
            for row in self.capabilities
        ]
        return self.show(
            "definitions/editor.html",
            **self.about_row() | context,
            values=values,
            choices=choices,
            inherited=[
                use.ref for layer in (layers_at(below) if below else ()) for use in layer.capabilities
            ],
            files=[*file_rows(values), {}],
            harnesses=list(harnesses),
            agents=list(listed(Agent, self.org_id).values_list("pk", "name")[:1000]),
            models=self.model_choices(),
        )


class LivePreview(DefinitionPage):
    writing_role = "viewer"

    def post(self, request: HttpRequest, **names: Any) -> HttpResponse:
        try:
            context = self.preview(self.draft() if "based_on" in self.typed else None)
        except UserError as error:
            context = {"preview_problem": str(error)}
        newer = find_revision(self.row) if self.based_on < self.row.revision else None
        return self.show("definitions/preview.html", **context, row=self.row, newer=newer)


class NameCheck(DefinitionPage):
    def get(self, request: HttpRequest, ref: str) -> HttpResponse:
        name, fault = request.GET.get("name", "").strip(), ""
        try:
            if not save.is_name_available(self.kind, self.org_id, check_name(name), self.row.pk):
                fault = "is taken"
        except ValueError as error:
            fault = str(error)
        return self.show("definitions/name_check.html", name=name, fault=fault)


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
