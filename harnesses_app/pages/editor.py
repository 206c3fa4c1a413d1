"""The editor of a harness or an agent, with its live preview."""

from typing import Any

from django.http import HttpRequest, HttpResponse

from harnesses_app.definitions import save
from harnesses_app.definitions.built_ins import DEFAULT_HARNESS
from harnesses_app.definitions.drafts import merge_edits
from harnesses_app.definitions.exchange import diff_revisions
from harnesses_app.definitions.fields import check_name
from harnesses_app.definitions.queries import find, listed
from harnesses_app.definitions.revisions import definition_of, find_revision, layers_at
from harnesses_app.lib.errors import Stale, UserError
from harnesses_app.lib.text import Json
from harnesses_app.models import Agent, Harness, Status
from harnesses_app.pages.base import field_errors
from harnesses_app.pages.config_forms import controls
from harnesses_app.pages.definitions import DefinitionPage
from harnesses_app.pages.editor_form import file_rows, form_values
from harnesses_app.pages.tags import address as address_of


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
