"""The list of capabilities, and the editor and revisions of a custom one."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.functional import cached_property

from harnesses_app.definitions import capabilities
from harnesses_app.definitions.capability_history import FIELDS, diff_edits, fields_of, find_edit
from harnesses_app.definitions.dependants import Change, broken_by, dependants_of
from harnesses_app.definitions.edit_merge import merge_edits
from harnesses_app.lib.errors import Conflict, NotFound, Stale, UserError
from harnesses_app.lib.text import Json
from harnesses_app.lib.validation import InvalidFields
from harnesses_app.lib.whole_numbers import read_whole_number
from harnesses_app.models import StoredCapability
from harnesses_app.pages.base import Page
from harnesses_app.pages.config_forms import controls
from harnesses_app.pages.conflicts import conflict_notice, shown_revision
from harnesses_app.pages.definitions import NEW
from harnesses_app.pages.revisions import RevisionChoice, restored_message, revision_list

REF_RULE = (
    "A ref is at most 64 lower-case letters and digits, in words joined by single hyphens or underscores."
)


class Catalog(Page):
    section = "capabilities"

    def get(self, request: HttpRequest) -> HttpResponse:
        return self.show("capabilities/list.html", rows=capabilities.all_capabilities(self.org_id))


class OneCapability(Page):
    """Its forms add `?id=` to its address, because a new capability can take the ref of a deleted one."""

    section = "capabilities"

    @cached_property
    def row(self) -> StoredCapability | None:
        """None for a new one, and for one that was deleted while its form was open."""
        ref, row_id = self.kwargs["ref"], self._row_id
        if ref == NEW:
            return None
        if row_id is None or not self.actor.can("editor"):
            return capabilities.find_capability(self.org_id, ref)
        return capabilities.all_capabilities(self.org_id).filter(pk=row_id, ref=ref).first()

    @property
    def _row_id(self) -> int | None:
        return read_whole_number(self.request.GET.get("id", ""), max_digits=17)

    def get(self, request: HttpRequest, ref: str) -> HttpResponse:
        row = self.row
        if row is None:
            return self._form({"id": "" if ref == NEW else ref})
        if row.kind != row.Kind.CUSTOM:
            return self._form({})
        if request.GET.get("tab") == "revisions":
            return self._revisions(row)
        return self._form(fields_of(row) | {"based_on": find_edit(row).number})

    def do_save(self, ref: str) -> HttpResponse:
        if ref == NEW:
            return self.do_save_as_new(ref)
        if (row := self.row) is None:
            return self._not_saved()
        newest = self._newest(row)
        if (based_on := shown_revision(self.typed, newest)) != newest:
            return self._not_saved()
        # A form cannot show every text exactly, so a field that was not touched is left as it is.
        changes = {
            name: text
            for name, text in self._fields.items()
            if text != getattr(row, name).replace("\r\n", "\n")
        }
        try:
            capabilities.update_custom(row, self.actor, changes, based_on=based_on, note=self._note)
        except (Stale, NotFound):
            self.row = StoredCapability.objects.filter(pk=row.pk).first()
            return self._not_saved()
        number = self._newest(row)
        message = "Nothing had changed." if number == newest else f"Saved as revision {number}."
        return self.done(message, f"/capabilities/{row.ref}")

    def do_save_as_new(self, ref: str) -> HttpResponse:
        new_ref = self.typed.get("id", "").strip()
        try:
            row = capabilities.create_custom(self.actor, self._fields | {"id": new_ref})
        except Conflict:
            raise UserError(f"The ref {new_ref} is taken. Choose another.", field="id") from None
        return self.done("Saved as revision 1.", f"/capabilities/{row.ref}")

    def do_delete(self, ref: str) -> HttpResponse:
        """It asks first, and asks again if the capability has been edited since the question."""
        if row := self.row:
            newest, broken = self._newest(row), broken_by(Change.DELETE, row)
            if broken or self.typed.get("seen") != str(newest):
                question = {"broken": broken, "revision": find_edit(row)}
                return self._form(self.typed, question=question, is_unsaved=self._fields != fields_of(row))
            capabilities.delete_custom(row)
        return self.done(f"{ref} is deleted." if row else f"{ref} was already deleted.", "/capabilities")

    def do_restore(self, ref: str) -> HttpResponse:
        if (row := self.row) is None:
            raise NotFound(f"{ref} has been deleted, with its revisions.")
        before = self._newest(row)
        number = self.query(RevisionChoice).number or before
        capabilities.restore_custom(row, self.actor, number, based_on=shown_revision(self.typed, before))
        return self.done(restored_message(number, before, self._newest(row)), f"/capabilities/{row.ref}")

    def rejected(self, error: UserError, **names: Any) -> HttpResponse:
        if isinstance(error, InvalidFields) and "id" in error.causes:
            error = UserError(REF_RULE, field="id")
        elif error.field == "system_prompt" and not self._fields["system_prompt"].strip():
            error = UserError("The prompt text is empty. Write what to tell the model.", field=error.field)
        return super().rejected(error, **names)

    @property
    def _fields(self) -> Json:
        return {name: self.typed.get(name, "") for name in FIELDS}

    @property
    def _note(self) -> str:
        return self.typed.get("note", "").strip()[:500]

    def _newest(self, row: StoredCapability) -> int:
        capabilities.require_custom(row)
        return find_edit(row).number

    def _not_saved(self) -> HttpResponse:
        if (row := self.row) is None:
            return self._form(self.typed | {"id": self.kwargs["ref"]}, is_unsaved=True)
        newest = find_edit(row)
        base = find_edit(row, shown_revision(self.typed, newest.number))
        labels = {"system_prompt": "Prompt text"}
        merged, clashes = merge_edits(base.definition, self._fields, newest.definition, labels)
        link = f"/capabilities/{row.ref}?tab=revisions&number={newest.number}&against={base.number}"
        conflict = conflict_notice(newest, clashes, diff_edits(row, base.number, newest.number), link)
        values = merged | {"based_on": newest.number, "note": self._note}
        return self._form(values, conflict=conflict, is_unsaved=True)

    def _form(self, values: Json, **context: Any) -> HttpResponse:
        if row := self.row:
            context["settings"] = controls(row.ref, row.details.get("config_schema", {}), {})
            context["dependants"] = dependants_of(row)
        ref = self.kwargs["ref"]
        return self.show(
            "capabilities/one.html",
            row=row,
            values=values,
            deleted="" if row or ref == NEW else ref,
            row_id=row.pk if row else self._row_id,
            **context,
        )

    def _revisions(self, row: StoredCapability) -> HttpResponse:
        wanted = self.query(RevisionChoice)
        chosen = find_edit(row, wanted.number)
        against = wanted.compared_with(chosen.number)
        return self.show(
            "capabilities/revisions.html",
            row=row,
            **revision_list(row.revisions.defer("definition"), wanted, chosen, self._newest(row)),
            diff=diff_edits(row, against, chosen.number),
            is_editable=self.actor.can("editor"),
            restore_address=f"/capabilities/{row.ref}?tab=revisions&id={row.pk}&number={chosen.number}",
        )
