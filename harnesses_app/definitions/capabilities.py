"""The stored capabilities: the code's table, editors' own prompts, and the operator's MCP servers."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache

from django.db import transaction
from django.db.models import QuerySet

from harnesses_app.core.actor import Actor
from harnesses_app.core.encryption import seal, unseal
from harnesses_app.definitions.capability_history import fields_of, find_edit, record_edit
from harnesses_app.definitions.fields import CustomCapabilityFields
from harnesses_app.definitions.queries import existing
from harnesses_app.definitions.revisions import record_revision
from harnesses_app.definitions.save import lock_definitions
from harnesses_app.lib.errors import Conflict, NotFound, Stale, UserError, suggest
from harnesses_app.lib.text import Json, quoted
from harnesses_app.lib.validation import parse
from harnesses_app.models import Agent, Harness, Session, StoredCapability
from harnesses_app.runtime.capabilities.table import CAPABILITIES, build_capability
from harnesses_app.runtime.layers import CapabilityUse, Layer
from harnesses_app.runtime.mcp_servers import MCP_PREFIX, McpServer
from harnesses_app.runtime.tools import plain_schema

Kind = StoredCapability.Kind
_SYNCED = ("name", "description", "category", "system_prompt", "details")


@cache
def built_in_capabilities() -> dict[str, Json]:
    described = {}
    for ref in CAPABILITIES:
        capability = build_capability(CapabilityUse(ref=ref))
        details = {
            "config_schema": plain_schema(capability.config_type),
            "tool_definitions": [
                tool.as_json() | {"category": capability.category} for tool in capability.tools()
            ],
            "dependencies": list(capability.needs),
            "features": list(capability.features),
        }
        summary = " ".join((capability.__doc__ or "").split())
        values = (capability.name, summary, capability.category, capability.guidance, details)
        described[ref] = dict(zip(_SYNCED, values, strict=True))
    return described


def all_capabilities(org_id: str) -> QuerySet[StoredCapability]:
    rows = StoredCapability.objects.filter(org=org_id)
    stored = {
        row.pop("ref"): row for row in map(dict, rows.filter(kind=Kind.BUILT_IN).values("ref", *_SYNCED))
    }
    if stored != built_in_capabilities():
        with transaction.atomic():
            for ref, fields in built_in_capabilities().items():
                rows.update_or_create(org_id=org_id, ref=ref, defaults=fields | {"kind": Kind.BUILT_IN})
            rows.filter(kind=Kind.BUILT_IN).exclude(ref__in=CAPABILITIES).delete()
    return rows.order_by("kind", "pk")


def find_capability(org_id: str, ref: str) -> StoredCapability:
    rows = all_capabilities(org_id)
    if row := rows.filter(ref=ref).first():
        return row
    raise NotFound(
        f"There is no capability {quoted(ref)}. {suggest(ref, rows.values_list('ref', flat=True))}"
    )


@transaction.atomic
def create_custom(actor: Actor, written: Json) -> StoredCapability:
    fields = parse(CustomCapabilityFields, written)
    lock_definitions(actor.org_id)
    if all_capabilities(actor.org_id).filter(ref=fields.id).exists():
        raise Conflict(f'The id "{fields.id}" is taken.', field="id")
    row = StoredCapability(org_id=actor.org_id, ref=fields.id, kind=Kind.CUSTOM)
    _save_custom(row, fields)
    record_edit(row, actor.name)
    return row


@transaction.atomic
def update_custom(
    row: StoredCapability, actor: Actor, changes: Json, *, based_on: int | None = None, note: str = ""
) -> StoredCapability:
    """Each harness and agent that uses it gets a new revision. `based_on` is the revision that the person saw."""
    _lock_custom(row)
    newest = find_edit(row)
    if based_on not in (None, newest.number):
        raise Stale(
            f"{row.ref} is now at revision {newest.number}, saved by {newest.author}. Read it again, then save."
        )
    if changes.get("id") not in (None, row.ref):
        raise UserError("A capability's id cannot be changed. Add a new capability instead.", field="id")
    _save_custom(row, parse(CustomCapabilityFields, fields_of(row) | changes | {"id": row.ref}))
    record_edit(row, actor.name, note)
    for user in users_of(row):
        user.refresh_from_db()
        record_revision(user, actor.name, f"The capability {row.ref} changed")
    return row


def restore_custom(row: StoredCapability, actor: Actor, number: int, *, based_on: int | None = None) -> None:
    old = find_edit(row, number).definition
    update_custom(row, actor, old, based_on=based_on, note=f"Restored revision {number}")


@transaction.atomic
def delete_custom(row: StoredCapability) -> None:
    _lock_custom(row)
    names = [user.name for user in users_of(row)]
    sessions = Session.objects.filter(org=row.org_id).values_list("pk", "capabilities")
    names += [pk for pk, uses in sessions.iterator() if _uses(uses, row)]
    if names:
        raise Conflict(f"{row.ref} is used by {', '.join(names[:10])}. Remove it there first.")
    row.delete()


def users_of(row: StoredCapability) -> list[Harness | Agent]:
    everyone: list[Harness | Agent] = [*existing(Harness, row.org_id), *existing(Agent, row.org_id)]
    return [user for user in everyone if _uses(user.capabilities, row)]


def _uses(uses: list[Json], row: StoredCapability) -> bool:
    return any(use["ref"] == row.ref for use in uses)


def require_custom(row: StoredCapability) -> None:
    if row.kind != Kind.CUSTOM:
        raise UserError(f"{row.ref} is not a custom capability, so it cannot be changed here.")


def _lock_custom(row: StoredCapability) -> None:
    require_custom(row)
    lock_definitions(row.org_id)
    try:
        row.refresh_from_db()
    except StoredCapability.DoesNotExist:
        raise NotFound(f"The capability {row.ref} has been deleted.") from None


def _save_custom(row: StoredCapability, fields: CustomCapabilityFields) -> None:
    row.name, row.description, row.system_prompt = (
        fields.name or fields.id,
        fields.description,
        fields.system_prompt,
    )
    row.category = "Custom"
    row.save()


def store_mcp_servers(org_id: str, servers: Iterable[McpServer]) -> None:
    for server in servers:
        with suppress(UserError):  # One under an old key is simply written again.
            if stored_mcp_servers(org_id, [server.id]).get(server.id) == server:
                continue
        fields = {"kind": Kind.MCP, "name": server.id, "description": server.description, "category": "MCP"}
        fields["sealed_server"] = seal(server.model_dump_json())
        StoredCapability.objects.update_or_create(org_id=org_id, ref=MCP_PREFIX + server.id, defaults=fields)


def mcp_ids(layers: Iterable[Layer]) -> set[str]:
    refs = (use.ref for layer in layers for use in layer.capabilities)
    return {ref.removeprefix(MCP_PREFIX) for ref in refs if ref.startswith(MCP_PREFIX)}


def stored_mcp_servers(org_id: str, ids: Collection[str]) -> dict[str, McpServer]:
    rows = StoredCapability.objects.filter(
        org=org_id, kind=Kind.MCP, ref__in=[MCP_PREFIX + name for name in ids]
    )
    return {row.name: McpServer.model_validate_json(unseal(row.sealed_server)) for row in rows}
