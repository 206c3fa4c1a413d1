"""The editor of a harness or an agent, with its live preview."""

import json
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from harnesses_app.definitions import save
from harnesses_app.definitions.built_ins import DEFAULT_HARNESS
from harnesses_app.definitions.dependants import Change, broken_by, has_grown, marks_of
from harnesses_app.definitions.exchange import diff_revisions
from harnesses_app.definitions.fields import check_name
from harnesses_app.definitions.queries import find, listed
from harnesses_app.definitions.revisions import definition_of, find_renamed, find_revision
from harnesses_app.lib.errors import NotFound, Stale, UserError
from harnesses_app.lib.text import Json
from harnesses_app.models import Agent, Harness, Status
from harnesses_app.pages.base import field_errors
from harnesses_app.pages.config_forms import controls
from harnesses_app.pages.conflicts import conflict_notice, shown_revision
from harnesses_app.pages.drafts import DraftPage
from harnesses_app.pages.editor_form import file_rows, form_values, ticked_refs
from harnesses_app.pages.form_errors import page_message
from harnesses_app.pages.tags import address as address_of


class Editor(DraftPage):
    def get(self, request: HttpRequest, ref: str) -> HttpResponse:
        try:
            definition = definition_of(self.row)
        except NotFound:
            if not (renamed := find_renamed(self.kind, self.org_id, ref)):
                raise
            messages.info(request, f"{ref} is now called {renamed.name}.")
            return HttpResponseRedirect(address_of(renamed))
        if not self.row.revision:
            below = find(Harness, self.org_id, request.GET.get("on") or DEFAULT_HARNESS)
            definition[self.below_field] = below.pk
        values = form_values(definition) | {
            "based_on": str(self.row.revision),
            "agent": request.GET.get("agent", ""),
        }
        return self._form(values, self.preview(None if self.row.revision else definition))

    def do_save(self, ref: str) -> HttpResponse:
        if not self.row.revision:
            return self.do_save_as_new(ref)
        return self._update(may_unarchive=False)

    def do_unarchive_and_save(self, ref: str) -> HttpResponse:
        return self._update(may_unarchive=True)

    def do_save_as_new(self, ref: str) -> HttpResponse:
        saved = save.create(self.kind, self.actor, self.draft(), self._note)
        return self.done(f"Saved as revision {saved.revision}.", address_of(saved))

    def do_copy(self, ref: str) -> HttpResponse:
        return self.done("This is your copy.", address_of(save.copy(self._existing(), self.actor)))

    def do_unarchive(self, ref: str) -> HttpResponse:
        saved = save.update(self._existing(), self.actor, {"status": Status.ACTIVE})
        return self.done(f"{saved.name} is active again.", address_of(saved))

    def _existing(self) -> Any:
        if self.row.status == Status.DELETED:
            raise NotFound(f"{self.row.name} has been deleted.")
        return self.row

    def _update(self, *, may_unarchive: bool) -> HttpResponse:
        row = self.row
        if row.status == Status.DELETED or self._has_other_edits():
            return self._not_saved()
        if row.status == Status.ARCHIVED and not may_unarchive:
            return self._not_saved()
        draft = self.draft()
        if question := self._rename_question(draft["name"]):
            return self._not_saved(question)
        try:
            changes = draft | {"status": Status.ACTIVE}
            saved = save.update(row, self.actor, changes, based_on=row.revision, note=self._note)
        except (Stale, NotFound):
            # Someone may have saved or deleted it during this very request.
            self.row = self.find_row(row.pk)
            if self.row.revision == row.revision:
                raise
            return self._not_saved()
        if saved.revision == row.revision:
            return self.done("Nothing had changed.", address_of(saved))
        also = f" {saved.name} is active again." if row.status == Status.ARCHIVED else ""
        return self.done(f"Saved as revision {saved.revision}.{also}", address_of(saved))

    def _has_other_edits(self) -> bool:
        """A new status, or a change of its parent, makes a revision but changes nothing that the form holds."""
        newest = find_revision(self.row).definition
        return any(value != newest.get(name) for name, value in self.base.items() if name != "status")

    def _rename_question(self, name: str) -> Json | None:
        # A name that cannot be had is refused by the save, with the reason.
        if name == self.row.name or not save.is_name_available(self.kind, self.org_id, name):
            return None
        broken = broken_by(Change.RENAME, self.row)
        if not has_grown(broken, self.typed.get("seen", "")):
            return None
        return {"name": name, "broken": broken, "seen": marks_of(broken)}

    def _not_saved(self, rename: Json | None = None) -> HttpResponse:
        """The form again, brought up to the newest revision, with what its sender must know or decide."""
        row = self.row
        merged, clashes = self.merged_draft()
        context = self.preview(merged) | {"is_unsaved": True, "rename": rename}
        if self._has_other_edits():
            diff = diff_revisions(row, self.based_on, row.revision)["diff"]
            link = f"{self.own_address}/revisions?number={row.revision}&against={self.based_on}"
            is_deleted = row.status == Status.DELETED
            context["conflict"] = conflict_notice(
                find_revision(row), clashes, diff, "" if is_deleted else link
            )
        kept = {
            name: text
            for name, text in self.typed.items()
            if name in ("agent", "note") or name.startswith("test_")
        }
        return self._form(form_values(merged) | kept | {"based_on": str(row.revision)}, context)

    def rejected(self, error: UserError, **names: Any) -> HttpResponse:
        if "based_on" not in self.typed:
            return super().rejected(error, **names)
        context = {
            "preview_problem": "Change a field to see the preview again.",
            "problem": str(error),
            "errors": field_errors(error),
            "is_unsaved": True,
        }
        return self._form(self.typed, context)

    @property
    def _note(self) -> str:
        return self.typed.get("note", "").strip()[:500]

    def _form(self, values: dict[str, str], context: Json) -> HttpResponse:
        inherited, ticked = self.inherited_values(values), ticked_refs(values)
        # Ticking a capability replaces all of its inherited settings, so its fields start from those.
        for ref in inherited.keys() - ticked:
            values = inherited[ref] | values
        about = self.about_row()
        about["can_save"] = self.actor.can("editor") and not about["is_fixed"]
        if self.row.status == Status.DELETED:
            # The page is that of a new one, since the old one has no revisions or users to show.
            about |= {"row": self.kind(), "deleted": find_revision(self.row), "can_save": True}
        return self.show(
            "definitions/editor.html",
            **about | context,
            values=values,
            choices=[
                {
                    "row": row,
                    "is_used": row.ref in ticked,
                    "controls": controls(row.ref, row.details.get("config_schema", {}), values),
                }
                for row in self.capabilities
            ],
            missing=sorted(set(ticked) - {row.ref for row in self.capabilities}),
            inherited=inherited,
            inherited_json=json.dumps(inherited),
            files=[*file_rows(values), {}],
            harnesses=self._harness_choices(values),
            agents=list(listed(Agent, self.org_id).values_list("pk", "name")[:1000]),
            models=self.model_choices(),
        )

    def _harness_choices(self, values: dict[str, str]) -> list[tuple[str, str]]:
        choices = list(listed(Harness, self.org_id).exclude(pk=self.row.pk).values_list("pk", "name"))
        below = self.harness_below(values)
        if below and below.status != Status.ACTIVE:
            choices.append((below.pk, f"{below.name} ({below.status})"))
        return choices


class LivePreview(DraftPage):
    writing_role = "viewer"

    def post(self, request: HttpRequest, **names: Any) -> HttpResponse:
        has_draft = "based_on" in self.typed
        try:
            context = self.preview(self.merged_draft()[0] if has_draft else None)
        except UserError as error:
            context = {"preview_problem": page_message(error)}
        if has_draft:
            context["inherited_json"] = json.dumps(self.inherited_values(self.typed))
        newer = find_revision(self.row) if self.based_on < self.row.revision else None
        return self.show("definitions/preview.html", **context, row=self.row, newer=newer)


class NameCheck(DraftPage):
    def get(self, request: HttpRequest, ref: str) -> HttpResponse:
        row, name = self.row, request.GET.get("name", "").strip()
        if row.revision and row.status != Status.DELETED:
            shown = find_revision(row, shown_revision(request.GET.dict(), row.revision))
            if name in (row.name, shown.definition["name"]):
                return self.show("definitions/name_check.html", name=name, kept_name=row.name)
        fault = ""
        try:
            if not save.is_name_available(self.kind, self.org_id, check_name(name)):
                fault = "is taken"
        except ValueError as error:
            fault = str(error)
        return self.show("definitions/name_check.html", name=name, fault=fault)
