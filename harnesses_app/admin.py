from typing import Any, cast

from django import forms
from django.contrib import admin
from django.db.models import Model
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html_join
from django.utils.text import capfirst

from harnesses_app import models
from harnesses_app.core.actor import Actor
from harnesses_app.core.admin_base import AdminForm, ReadOnly, SavedThrough
from harnesses_app.core.encryption import unseal
from harnesses_app.definitions import capabilities, save
from harnesses_app.definitions.capability_history import find_edit
from harnesses_app.definitions.dependants import Change, broken_by, dependants_of, has_grown, marks_of
from harnesses_app.lib.errors import Conflict
from harnesses_app.lib.text import Json
from harnesses_app.lib.validation import parse
from harnesses_app.registry import edits, register
from harnesses_app.registry.lookup import Registry

_LAYER = (
    "system_prompt",
    "model",
    "capabilities",
    "initial_files",
    "network_access",
    "tags",
    "status",
    "based_on",
    "seen",
)
_EDITS_SHOWN = 20
_RENAMED = {"model": "default_model_id", "parent": "parent_harness_id", "harness": "harness_id"}


class _DefinitionForm(AdminForm):
    based_on = forms.IntegerField(required=False, widget=forms.HiddenInput)
    # The dependants that the person has been warned of.
    seen = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.initial["based_on"] = self.instance.revision

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        if self.instance._state.adding or name == self.instance.name:
            return name
        broken = broken_by(Change.RENAME, self.instance)
        if has_grown(broken, self.data.get("seen", "")):
            self.data = {**{key: self.data[key] for key in self.data}, "seen": marks_of(broken)}
            heading = "These use its present name, and would stop working. Save again to rename it anyway."
            raise forms.ValidationError([heading, *(capfirst(str(each)) for each in broken)])
        return name


class DefinitionAdmin(SavedThrough):
    form = _DefinitionForm
    list_display = ["name", "org", "status", "revision", "model", "updated_at"]
    list_filter = ["org", "status"]
    search_fields = ["name", "display_name", "description", "system_prompt"]
    readonly_fields = ["revision"]

    def save_through(self, actor: Actor, row: Any, given: Json) -> Model:
        based_on = given.pop("based_on")
        del given["seen"]
        fields = {_RENAMED.get(name, name): value for name, value in given.items()}
        fields["default_model_id"] = fields["default_model_id"] or None
        if row is None:
            row = save.create(self.model, actor, fields, "Created in the admin")
        else:
            row = save.update(row, actor, fields, based_on=based_on, note="Edited in the admin")
        return cast(Model, row)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return not (getattr(obj, "is_built_in", False) or getattr(obj, "catalog_file", ""))

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """Its revisions would go with it. It can be archived."""
        return False


@admin.register(models.Harness)
class HarnessAdmin(DefinitionAdmin):
    fields = ["org", "name", "display_name", "description", "parent", *_LAYER, "revision"]


@admin.register(models.Agent)
class AgentAdmin(DefinitionAdmin):
    fields = [
        "org",
        "name",
        "display_name",
        "description",
        "harness",
        *_LAYER,
        "tools",
        "max_iterations",
        "revision",
    ]


@admin.register(models.HarnessRevision, models.AgentRevision)
class RevisionAdmin(ReadOnly):
    list_display = ["__str__", "author", "note", "created_at"]
    list_filter = ["owner__org", "created_at"]
    list_select_related = ["owner"]
    search_fields = ["owner__name", "author", "note"]


@admin.register(models.CapabilityRevision)
class CapabilityRevisionAdmin(RevisionAdmin):
    search_fields = ["owner__ref", "author", "note"]


class _CapabilityForm(AdminForm):
    based_on = forms.IntegerField(required=False, widget=forms.HiddenInput)

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        if self.instance.kind == models.StoredCapability.Kind.CUSTOM:
            self.initial["based_on"] = find_edit(self.instance).number


@admin.register(models.StoredCapability)
class CapabilityAdmin(SavedThrough):
    form = _CapabilityForm
    fields = ["org", "ref", "name", "description", "system_prompt", "based_on"]
    list_display = ["ref", "name", "kind", "org"]
    list_filter = ["org", "kind"]
    search_fields = ["ref", "name", "description"]
    set_once = ["org", "ref"]

    def save_through(self, actor: Actor, row: Any, given: Json) -> Model:
        based_on = given.pop("based_on")
        if row is None:
            return capabilities.create_custom(actor, {"id": given.pop("ref"), **given})
        return capabilities.update_custom(row, actor, given, based_on=based_on, note="Edited in the admin")

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Revisions cannot be deleted one by one, but they go with their capability."""
        listed, counts, forbidden, protected = super().get_deleted_objects(objs, request)
        return listed, counts, forbidden - {"capability revision"}, protected

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return obj is None or obj.kind == models.StoredCapability.Kind.CUSTOM

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return obj is not None and self.has_change_permission(request, obj) and not capabilities.users_of(obj)


class _ProviderForm(AdminForm):
    kind = forms.ChoiceField(choices=[(kind, kind) for kind in register.KINDS], initial="chat")
    key = forms.CharField(
        required=False, widget=forms.PasswordInput, help_text="Stored encrypted. Blank keeps it."
    )


class _RegistrationAdmin(SavedThrough):
    """A provider or model shows its edits, and what uses it before it is deleted."""

    subject: str
    # Deleting several at once would not show what uses them.
    actions = None
    delete_confirmation_template = "admin/delete_registration.html"

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        fields = super().get_fields(request, obj)
        return [*fields, "latest_edits"] if obj else fields

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return [*super().get_readonly_fields(request, obj), "latest_edits"]

    def latest_edits(self, row: Any) -> str:
        rows = (
            (f"{edit.created_at:%d %b %Y %H:%M}", edit.action, edit.author, edit.details)
            for edit in edits.edits_of(row.org_id, self.subject, str(row))[:_EDITS_SHOWN]
        )
        return format_html_join("", "<p>{} UTC, {} by {}. {}</p>", rows) or "None is recorded."

    def refusal_to_delete(self, row: Any) -> str:
        return ""

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Django shows the page again, and deletes nothing, while the last of these lists has an entry."""
        (row,) = objs
        is_unseen = has_grown(dependants_of(row), request.POST.get("seen", ""))
        is_held = self.refusal_to_delete(row) or (request.method == "POST" and is_unseen)
        return [], {}, set(), [str(row)] if is_held else []

    def render_delete_form(self, request: HttpRequest, context: Json) -> HttpResponse:
        row = context["object"]
        dependants, broken = dependants_of(row), broken_by(Change.DELETE, row)
        broken_keys = {each.item.key for each in broken}
        context |= {
            "title": f"Delete the {self.subject} {row} of {row.org}?",
            "refusal": self.refusal_to_delete(row),
            "broken": broken,
            "unbroken": [each for each in dependants if each.item.key not in broken_keys],
            "seen": marks_of(dependants),
        }
        return super().render_delete_form(request, context)


@admin.register(models.StoredProvider)
class ProviderAdmin(_RegistrationAdmin):
    subject = models.RegistryEdit.Subject.PROVIDER
    form = _ProviderForm
    fields = ["org", "name", "kind", "base_url", "key_variable", "key", "concurrency"]
    list_display = ["name", "kind", "base_url", "concurrency", "org"]
    list_filter = ["org", "kind"]
    search_fields = ["name", "base_url"]
    set_once = ["org", "name"]

    def save_through(self, actor: Actor, row: Any, given: Json) -> Model:
        if row and row.sealed_key and not (given["key"] or given["key_variable"]):
            given["key"] = unseal(row.sealed_key)
        fields = parse(register.ProviderFields, ({"name": row.name} if row else {}) | given)
        if row is None and models.StoredProvider.objects.filter(org=actor.org_id, name=fields.name).exists():
            raise _taken("provider", fields.name, field="name")
        return register.register_provider(actor.org_id, fields, actor.name)

    def refusal_to_delete(self, row: Any) -> str:
        model = register.model_needing(row.org_id, row.name)
        return f"The registered model {model} uses this provider. Delete that first." if model else ""

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        register.remove_provider(obj.org_id, obj.name, request.user.get_username())


@admin.register(models.StoredModel)
class ModelAdmin(_RegistrationAdmin):
    subject = models.RegistryEdit.Subject.MODEL
    fields = ["org", "label", "parameters", "context_window", "input_price", "output_price"]
    list_display = ["label", "context_window", "input_price", "output_price", "org"]
    list_filter = ["org"]
    search_fields = ["label"]
    set_once = ["org", "label"]

    def save_through(self, actor: Actor, row: Any, given: Json) -> Model:
        fields = ({"label": row.label} if row else {}) | given | {"parameters": given["parameters"] or {}}
        registry = Registry(actor.org_id)
        if row is None and (label := registry.parse(given["label"]).label) in registry.models:
            raise _taken("model", label, field="label")
        return register.register_model(actor.org_id, parse(register.ModelFields, fields), actor.name)

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        register.remove_model(obj.org_id, obj.pk, request.user.get_username())


def _taken(subject: str, name: str, field: str) -> Conflict:
    return Conflict(f"This organisation already has the {subject} {name}. Open it to change it.", field=field)


@admin.register(models.RegistryEdit)
class RegistryEditAdmin(ReadOnly):
    fields = ["org", "subject", "name", "action", "details", "author", "created_at"]
    list_display = ["created_at", "subject", "name", "action", "details", "author", "org"]
    list_filter = ["org", "subject", "action", "created_at"]
    search_fields = ["name", "author"]


@admin.register(models.ProviderTicket)
class TicketAdmin(ReadOnly):
    list_display = ["__str__", "expires_at"]
    list_filter = ["expires_at"]
    search_fields = ["key"]


@admin.register(models.Session)
class SessionAdmin(ReadOnly):
    list_display = ["__str__", "harness", "agent", "status", "created_at"]
    list_filter = ["org", "status", "created_at"]
    list_select_related = ["harness", "agent"]
    search_fields = ["id", "title", "preview"]


@admin.register(models.SessionTurn)
class TurnAdmin(ReadOnly):
    list_display = ["id", "session_id", "state", "due_at"]
    list_filter = ["state"]
    search_fields = ["id", "session__id"]
    ordering = ["-id"]


@admin.register(models.Event)
class EventAdmin(ReadOnly):
    list_display = ["__str__", "session_id", "tool_name", "ts"]
    list_filter = ["session__org", "ts"]
    search_fields = ["session__id", "type", "tool_name"]


@admin.register(models.WorkspaceFile)
class FileAdmin(ReadOnly):
    list_display = ["path", "session_id", "size", "updated_at"]
    list_filter = ["is_directory", "is_readonly"]
    search_fields = ["path", "session__id"]


@admin.register(models.StoredValue)
class ValueAdmin(ReadOnly):
    fields = ["key", "session", "is_secret", "updated_at"]
    list_display = ["key", "session", "is_secret", "updated_at"]
    list_filter = ["is_secret"]
    search_fields = ["key", "session__id"]
