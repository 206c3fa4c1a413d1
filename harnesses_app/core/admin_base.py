"""The two kinds of admin page: those that only show, and those that save through a use case."""

from collections.abc import Callable
from copy import copy
from typing import TYPE_CHECKING, Any

from django import forms
from django.contrib import admin
from django.core.paginator import Paginator
from django.db import transaction
from django.db.models import Model
from django.http import HttpRequest
from django.utils.functional import cached_property

from harnesses_app.core.actor import Actor
from harnesses_app.core.admin_organisations import (
    OrganisationsFilter,
    is_owned,
    label_with_organisation,
    name_organisations,
    path_to_organisation,
)
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json, map_strings

if TYPE_CHECKING:
    _Admin = admin.ModelAdmin[Any]
    AdminForm = forms.ModelForm[Any]
    _Paginator = Paginator[Any]
else:
    _Admin, AdminForm, _Paginator = admin.ModelAdmin, forms.ModelForm, Paginator

MOST_COUNTED = 10_000


class _Capped(_Paginator):
    """Counting a million trials for every page would take seconds. Filters reach the rest."""

    @cached_property
    def count(self) -> int:
        rows: Any = self.object_list
        return int(rows.order_by().values("pk")[:MOST_COUNTED].count())


def actor_in(request: HttpRequest, org_id: str) -> Actor:
    return Actor(org_id, request.user.get_username(), is_operator=True, user_id=request.user.pk)


class BaseAdmin(_Admin):
    paginator, show_full_result_count, show_facets = _Capped, False, admin.ShowFacets.NEVER
    list_per_page = 50

    def get_exclude(self, request: HttpRequest, obj: Model | None = None) -> list[str]:
        return [field.name for field in self.opts.fields if field.name.startswith("sealed_")]

    # Every organisation has a `base` and a `generic`, so lists, filters and selects all say whose a row is.
    def get_list_display(self, request: HttpRequest) -> Any:
        columns = super().get_list_display(request)
        if "org" in columns or not path_to_organisation(self.model):
            return columns
        return [*columns, "organisation"]

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        listing = super().get_changelist_instance(request)
        if "organisation" in listing.list_display:
            name_organisations(self.model, listing.result_list)
        return listing

    @admin.display(description="org")
    def organisation(self, row: Model) -> str | None:
        return vars(row).get("organisation_name")

    def get_list_filter(self, request: HttpRequest) -> Any:
        owned = [field.name for field in self.opts.fields if is_owned(field.related_model)]
        return [
            (each, OrganisationsFilter) if each in owned else each
            for each in super().get_list_filter(request)
        ]

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **options: Any) -> Any:
        field: Any = super().formfield_for_foreignkey(db_field, request, **options)
        if field and is_owned(db_field.related_model):
            field.queryset = field.queryset.select_related("org").order_by("org__name", "pk")
            field.label_from_instance = label_with_organisation
        return field


class ReadOnly(BaseAdmin):
    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False


class SavedThrough(BaseAdmin):
    """Its form is checked and stored by the function that the API calls, so both keep the same rules."""

    # Takes the row, which is None for a new one, and the form's values, with related rows as ids.
    save_through: Callable[[Actor, Any, Json], Model]
    set_once = ["org"]

    def get_readonly_fields(self, request: HttpRequest, obj: Model | None = None) -> list[str]:
        return [*self.readonly_fields, *(self.set_once if obj else [])]

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **options: Any) -> Any:
        def save(form: AdminForm) -> None:
            if form.errors:
                return
            given = {name: getattr(value, "pk", value) for name, value in form.cleaned_data.items()}
            given = map_strings(given, lambda text: text.replace("\r\n", "\n"))
            actor = actor_in(request, given.pop("org", None) or obj.org_id)
            try:
                with transaction.atomic():
                    # A copy, because a refused form is shown again under the row's name.
                    form.instance = self.save_through(actor, copy(obj), given)
            except UserError as error:
                form.add_error(error.field if error.field in form.fields else None, str(error))

        # Django's own last step of validation would write the form to the row, past the use case.
        own = {"_post_clean": save, "_save_m2m": lambda form: None}
        return type("Form", (super().get_form(request, obj, change, **options),), own)

    def save_model(self, request: HttpRequest, obj: Model, form: Any, change: bool) -> None:
        """It was saved when the form was checked, inside the same transaction."""
