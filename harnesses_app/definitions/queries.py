"""Harnesses and agents by id or name, and the layers that they stand for."""

from typing import TypeVar

from django.db.models import Q, QuerySet

from harnesses_app.definitions.built_ins import DEFAULT_HARNESS, ensure_built_ins
from harnesses_app.definitions.revisions import layers_at
from harnesses_app.lib.errors import NotFound, UserError, suggest
from harnesses_app.lib.ids import is_id
from harnesses_app.lib.text import quoted
from harnesses_app.lib.whole_numbers import read_whole_number
from harnesses_app.models import Agent, Harness, Status
from harnesses_app.runtime.layers import AgentProfile, Layer

Row = TypeVar("Row", Harness, Agent)


def existing(kind: type[Row], org_id: str) -> QuerySet[Row]:
    if kind is Harness:
        ensure_built_ins(org_id)
    return kind.objects.filter(org=org_id).exclude(status=Status.DELETED)


def listed(
    kind: type[Row], org_id: str, search: str = "", *, include_archived: bool = False
) -> QuerySet[Row]:
    rows = existing(kind, org_id) if include_archived else existing(kind, org_id).filter(status=Status.ACTIVE)
    wanted = Q(name__icontains=search) | Q(display_name__icontains=search) | Q(description__icontains=search)
    return (rows.filter(wanted) if search else rows).order_by("name")


def find(kind: type[Row], org_id: str, reference: str, field: str | None = None) -> Row:
    noun = kind.__name__.lower()
    rows = existing(kind, org_id)
    name = DEFAULT_HARNESS if kind is Harness and reference == "default" else reference
    if row := (rows.filter(pk=reference) if is_id(reference, noun) else rows.filter(name=name)).first():
        return row
    if is_id(reference, noun):
        raise NotFound(f"There is no {noun} {reference}.", field=field)
    if kind is Harness and reference.startswith("harness_"):
        raise UserError(
            f"{quoted(reference)} is not a harness's id: that is harness_ and 32 hex digits.", field=field
        )
    known = rows.filter(status=Status.ACTIVE).values_list("name", flat=True)[:500]
    raise NotFound(f"There is no {noun} named {quoted(reference)}. {suggest(reference, known)}", field=field)


def find_active(kind: type[Row], org_id: str, reference: str, field: str | None = None) -> Row:
    row = find(kind, org_id, reference, field)
    if row.status != Status.ACTIVE:
        raise UserError(f"{row.name} is archived, so it cannot be chosen. Make it active first.", field=field)
    return row


def harness_layers(org_id: str, reference: str) -> list[Layer]:
    """`reference` is NAME, an id, or either with @REVISION."""
    name, at, number = reference.partition("@")
    if not at:
        return layers_at(find_active(Harness, org_id, name, "harness"))
    revision = read_whole_number(number)
    if revision is None:
        raise UserError(f"{quoted(reference)} names no revision. Write it as {name}@3.", field="harness")
    return layers_at(find(Harness, org_id, name, "harness"), revision)


def profile_of(agent: Agent) -> AgentProfile:
    (layer,) = layers_at(agent)
    return AgentProfile.model_validate(
        (agent.catalog_profile or {"harness_name": agent.harness_id}) | {"layer": layer}
    )
