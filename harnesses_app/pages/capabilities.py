from django.http import HttpRequest, HttpResponse

from harnesses_app.definitions import capabilities
from harnesses_app.lib.text import Json
from harnesses_app.pages.base import Page
from harnesses_app.pages.config_forms import controls
from harnesses_app.pages.definitions import NEW

_FIELDS = ("name", "description", "system_prompt")


class Catalog(Page):
    section = "capabilities"

    def get(self, request: HttpRequest) -> HttpResponse:
        return self.show("capabilities/list.html", rows=capabilities.all_capabilities(self.org_id))


class OneCapability(Page):
    section = "capabilities"

    def get(self, request: HttpRequest, ref: str) -> HttpResponse:
        if ref == NEW:
            return self.show("capabilities/one.html")
        row = capabilities.find_capability(self.org_id, ref)
        return self.show(
            "capabilities/one.html",
            row=row,
            values={name: getattr(row, name) for name in _FIELDS},
            settings=controls(row.ref, row.details.get("config_schema", {})),
            users=capabilities.users_of(row),
        )

    def do_save(self, ref: str) -> HttpResponse:
        fields: Json = {name: self.typed.get(name, "") for name in _FIELDS}
        if ref == NEW:
            row = capabilities.create_custom(self.actor, fields | {"id": self.typed.get("id", "").strip()})
        else:
            row = capabilities.update_custom(
                capabilities.find_capability(self.org_id, ref), self.actor, fields
            )
        return self.done("Saved.", f"/capabilities/{row.ref}")

    def do_delete(self, ref: str) -> HttpResponse:
        capabilities.delete_custom(capabilities.find_capability(self.org_id, ref))
        return self.done(f"{ref} is deleted.", "/capabilities")
