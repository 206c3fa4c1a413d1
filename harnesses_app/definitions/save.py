"""Creating and changing harnesses and agents. Every way in ends here, so every change leaves a revision."""

from itertools import count

from django.db import transaction
from django.utils import timezone

from harnesses_app.core.actor import Actor
from harnesses_app.definitions.built_ins import DEFAULT_HARNESS
from harnesses_app.definitions.fields import AgentFields, DefinitionFields, HarnessFields, check_name
from harnesses_app.definitions.queries import Row, existing, find, find_active
from harnesses_app.definitions.references import layer_columns, model_column
from harnesses_app.definitions.revisions import definition_of, find_revision, layers_at, record_revision
from harnesses_app.lib.errors import Conflict, Forbidden, Stale, UserError
from harnesses_app.lib.text import Json, clip_bytes
from harnesses_app.lib.validation import parse
from harnesses_app.models import Agent, Harness, Status
from harnesses_app.runtime.merge import merge


def lock_definitions(org_id: str) -> None:
    """Saves in one organisation take turns, so that two cannot together make a cycle or miss a parent's change."""
    existing(Harness, org_id).select_for_update(no_key=True).values("pk").get(name="base")


@transaction.atomic
def create(kind: type[Row], actor: Actor, written: Json, note: str = "") -> Row:
    lock_definitions(actor.org_id)
    return _save(kind(org_id=actor.org_id), actor, written, note)


@transaction.atomic
def update(row: Row, actor: Actor, changes: Json, *, based_on: int | None = None, note: str = "") -> Row:
    """Only the keys given change. `based_on` is the revision that the person was looking at."""
    row = _for_writing(row, based_on)
    if changes.get("status") == Status.DELETED:
        raise Forbidden("Archive it, then delete it with its own request.", field="status")
    if row.status == Status.ARCHIVED and changes.get("status") != Status.ACTIVE:
        raise UserError(
            f"{row.name} is archived. To change it, unarchive it: set its status to active.", field="status"
        )
    current = definition_of(row)
    if changes.get("harness_name"):
        current.pop("harness_id", None)
    return _save(row, actor, current | changes, note)


@transaction.atomic
def apply(kind: type[Row], actor: Actor, written: Json, *, based_on: int | None = None) -> tuple[Row, bool]:
    """Create it, or replace the one with its id or else its name. Says whether it is new."""
    fields = parse(_fields_of(kind), written)
    lock_definitions(actor.org_id)
    rows = existing(kind, actor.org_id)
    row = rows.filter(pk=fields.id).first() or rows.filter(name=fields.name).first()
    if row is None:
        if based_on is not None:
            raise Stale(f"{fields.name} no longer exists.")
        return create(kind, actor, written), True
    return _save(_for_writing(row, based_on), actor, written, ""), False


def restore(row: Row, actor: Actor, number: int, *, based_on: int | None = None) -> Row:
    """As a new revision, on the parent and custom capabilities as they are now. The name stays."""
    old = {
        key: value
        for key, value in find_revision(row, number).definition.items()
        if key not in ("name", "status")
    }
    return update(row, actor, old, based_on=based_on, note=f"Restored revision {number}")


@transaction.atomic
def copy(row: Row, actor: Actor) -> Row:
    lock_definitions(actor.org_id)
    stem = (
        "-".join("".join(c if c.isascii() and c.isalnum() else " " for c in row.name.lower()).split())
        or "agent"
    )
    endings = ("-copy" + (f"-{n}" if n > 1 else "") for n in count(1))
    names = (stem[: 64 - len(ending)].rstrip("-") + ending for ending in endings)
    fields = definition_of(row) | {
        "name": next(name for name in names if is_name_available(type(row), actor.org_id, name)),
        "display_name": clip_bytes(row.display_name or row.name, 2000) + " (copy)",
        "tags": [tag for tag in row.tags if tag not in ("built-in", "default")],
        "status": Status.ACTIVE,
    }
    return _save(
        type(row)(org_id=actor.org_id, model=row.model),
        actor,
        fields,
        f"Copied from {row.name}@{row.revision}",
    )


@transaction.atomic
def archive(row: Row, actor: Actor, *, based_on: int | None = None) -> None:
    row = _for_writing(row, based_on)
    _set_status(row, Status.ARCHIVED)
    record_revision(row, actor.name, "Archived")


@transaction.atomic
def destroy(row: Row, actor: Actor) -> None:
    """Frees the name. The revisions stay, for the sessions that used them."""
    row = _for_writing(row, None)
    if row.status != Status.ARCHIVED:
        raise UserError(f"{row.name} is still active. Archive it first.", field="status")
    if isinstance(row, Harness) and (agent := row.agents.filter(status=Status.ACTIVE).first()):
        raise Conflict(
            f"The agent {agent.name} runs on {row.name}. Give it another harness, or archive it, first."
        )
    row.status, row.deleted_at = Status.DELETED, timezone.now()
    record_revision(row, actor.name, "Deleted")


def is_name_available(kind: type[Row], org_id: str, name: str, exclude_id: str | None = None) -> bool:
    try:
        check_name(name)
    except ValueError:
        return False
    return not existing(kind, org_id).filter(name=name).exclude(pk=exclude_id).exists()


def _fields_of(kind: type[Harness | Agent]) -> type[DefinitionFields]:
    return HarnessFields if kind is Harness else AgentFields


def _for_writing(row: Row, based_on: int | None) -> Row:
    lock_definitions(row.org_id)
    row = find(type(row), row.org_id, row.pk)
    if isinstance(row, Harness) and row.is_built_in:
        raise UserError(f"{row.name} is built in, and cannot be changed. Copy it, or make it a parent.")
    if isinstance(row, Agent) and row.catalog_file:
        raise UserError(f"{row.name} comes from a catalog file. Change it there, or copy it.")
    if based_on is not None and based_on != row.revision:
        author = find_revision(row).author
        raise Stale(
            f"{row.name} is now at revision {row.revision}, saved by {author}. Read it again, then save."
        )
    return row


def _save(row: Row, actor: Actor, written: Json, note: str) -> Row:
    fields = parse(_fields_of(type(row)), written)
    if fields.status == Status.DELETED:
        raise Forbidden("Archive it, then delete it with its own request.", field="status")
    if not is_name_available(type(row), row.org_id, fields.name, row.pk):
        raise Conflict(f'The name "{fields.name}" is taken.', field="name")
    columns = layer_columns(actor, fields) | fields.model_dump(
        include={"name", "display_name", "description"}
    )
    columns["model"] = model_column(actor, fields.default_model_id, "default_model_id", row.model)
    for name, value in columns.items():
        setattr(row, name, value)
    if isinstance(row, Harness) and isinstance(fields, HarnessFields):
        _set_parent(row, fields.parent_harness_id)
    elif isinstance(row, Agent) and isinstance(fields, AgentFields):
        _set_harness_and_id(row, fields)
    _set_status(row, fields.status)
    record_revision(row, actor.name, note)
    merge(layers_at(row)).new_workspace()
    return row


def _set_parent(harness: Harness, reference: str | None) -> None:
    harness.parent = ancestor = (
        find_active(Harness, harness.org_id, reference, "parent_harness_id") if reference else None
    )
    while ancestor:
        if ancestor.pk == harness.pk:
            raise UserError(f"{harness.name} would be its own ancestor.", field="parent_harness_id")
        ancestor = ancestor.parent


def _set_harness_and_id(agent: Agent, fields: AgentFields) -> None:
    reference = fields.harness_id or fields.harness_name or DEFAULT_HARNESS
    if reference != agent.harness_id:
        agent.harness = find_active(
            Harness, agent.org_id, reference, "harness_id" if fields.harness_id else "harness_name"
        )
    if fields.id and not agent.revision:
        if Agent.objects.filter(pk=fields.id).exists():
            raise Conflict(f"The id {fields.id} is taken.", field="id")
        agent.pk = fields.id


def _set_status(row: Harness | Agent, status: str) -> None:
    if status == Status.ARCHIVED and isinstance(row, Harness) and row.revision:
        child = row.children.filter(status=Status.ACTIVE).first()
        if child:
            raise Conflict(f"{row.name} is the parent of {child.name}. Detach or archive that first.")
    row.archived_at = (row.archived_at or timezone.now()) if status == Status.ARCHIVED else None
    row.status = status
