from typing import Any, cast

from django import forms
from django.contrib import admin
from django.db.models import Model
from django.http import HttpRequest

from harnesses_app import models
from harnesses_app.core.actor import Actor
from harnesses_app.core.admin_base import AdminForm, ReadOnly, SavedThrough
from harnesses_app.core.encryption import unseal
from harnesses_app.definitions import capabilities, save
from harnesses_app.lib.text import Json
from harnesses_app.lib.validation import parse
from harnesses_app.registry import register

_LAYER = (
    "system_prompt",
    "model",
    "capabilities",
    "initial_files",
    "network_access",
    "tags",
    "status",
    "based_on",
)
_RENAMED = {"model": "default_model_id", "parent": "parent_harness_id", "harness": "harness_id"}


class _DefinitionForm(AdminForm):
    based_on = forms.IntegerField(required=False, widget=forms.HiddenInput)

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.initial["based_on"] = self.instance.revision


class DefinitionAdmin(SavedThrough):
    form = _DefinitionForm
    list_display = ["name", "org", "status", "revision", "model", "updated_at"]
    list_filter = ["org", "status"]
    search_fields = ["name", "display_name", "description", "system_prompt"]
    readonly_fields = ["revision"]

    def save_through(self, actor: Actor, row: Any, given: Json) -> Model:
        based_on = given.pop("based_on")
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


@admin.register(models.StoredCapability)
class CapabilityAdmin(SavedThrough):
    fields = ["org", "ref", "name", "description", "system_prompt"]
    list_display = ["ref", "name", "kind", "org"]
    list_filter = ["org", "kind"]
    search_fields = ["ref", "name", "description"]
    set_once = ["org", "ref"]

    def save_through(self, actor: Actor, row: Any, given: Json) -> Model:
        if row is None:
            return capabilities.create_custom(actor, {"id": given.pop("ref"), **given})
        return capabilities.update_custom(row, actor, given)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return obj is None or obj.kind == models.StoredCapability.Kind.CUSTOM

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return obj is not None and self.has_change_permission(request, obj) and not capabilities.users_of(obj)


class _ProviderForm(AdminForm):
    kind = forms.ChoiceField(choices=[(kind, kind) for kind in register.KINDS], initial="chat")
    key = forms.CharField(
        required=False, widget=forms.PasswordInput, help_text="Stored encrypted. Blank keeps it."
    )


@admin.register(models.StoredProvider)
class ProviderAdmin(SavedThrough):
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
        return register.register_provider(actor.org_id, fields)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return obj is not None and not register.model_needing(obj.org_id, obj.name)


@admin.register(models.StoredModel)
class ModelAdmin(SavedThrough):
    list_display = ["label", "context_window", "input_price", "output_price", "org"]
    list_filter = ["org"]
    search_fields = ["label"]
    set_once = ["org", "label"]

    def save_through(self, actor: Actor, row: Any, given: Json) -> Model:
        fields = ({"label": row.label} if row else {}) | given | {"parameters": given["parameters"] or {}}
        return register.register_model(actor.org_id, parse(register.ModelFields, fields))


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
