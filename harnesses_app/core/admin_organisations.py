"""Saying which organisation a row belongs to, in Django admin."""

from collections.abc import Iterable
from typing import Any

from django.contrib import admin
from django.db.models import Model
from django.http import HttpRequest


def is_owned(model: Any) -> bool:
    return model is not None and any(field.name == "org" for field in model._meta.fields)


def path_to_organisation(model: Any) -> str | None:
    """The shortest lookup from a model to its organisation, through parents that every row has."""
    if is_owned(model):
        return "org"
    parents = [field for field in model._meta.fields if field.related_model and not field.null]
    paths = [
        f"{field.name}__{rest}" for field in parents if (rest := path_to_organisation(field.related_model))
    ]
    return min(paths, key=lambda path: path.count("__"), default=None)


def name_organisations(model: Any, rows: Iterable[Model]) -> None:
    """One query for a page of rows. A join in the list's own query would slow a table of a million."""
    listed = model._default_manager.filter(pk__in=[row.pk for row in rows])
    names = dict(listed.values_list("pk", f"{path_to_organisation(model)}__name"))
    for row in rows:
        vars(row)["organisation_name"] = names.get(row.pk)


def label_with_organisation(row: Any) -> str:
    return f"{row} ({row.org})"


class OrganisationsFilter(admin.RelatedFieldListFilter):
    """A filter by a related row, whose choices name their organisations."""

    def field_choices(self, field: Any, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        rows = field.related_model._default_manager.select_related("org").order_by("org__name", "pk")
        return [(row.pk, label_with_organisation(row)) for row in rows]
