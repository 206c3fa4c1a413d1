"""Revisions. A harness's also fixes its parents and its custom capabilities, so NAME@N never changes meaning."""

from typing import Any

from django.db.models import TextField
from django.db.models.functions import Cast

from harnesses_app.lib.errors import NotFound, UserError
from harnesses_app.lib.ids import is_slug
from harnesses_app.lib.text import Json, map_strings
from harnesses_app.models import (
    Agent,
    AgentRevision,
    Harness,
    HarnessRevision,
    Session,
    Status,
    StoredCapability,
)
from harnesses_app.models.fields import storable
from harnesses_app.runtime.layers import Layer

MAX_ANCESTORS = 32
_LAYER = ("system_prompt", "capabilities", "initial_files", "network_access")
_TURN = ("tools", "max_iterations", "parallel_tool_calls")
# What a catalog entry says of its layer that no column holds.
_ONLY_IN_CATALOG = ("model", "is_prompt_literal", "is_prompt_alone", "message_templates")


def definition_of(row: Harness | Agent) -> Json:
    """The row in the form that saving takes."""
    own = ("name", "display_name", "description", "tags", "status", *_LAYER)
    fields = {name: getattr(row, name) for name in own} | {"default_model_id": row.model or None}
    if isinstance(row, Harness):
        return fields | {"parent_harness_id": row.parent_id}
    return fields | {name: getattr(row, name) for name in ("harness_id", *_TURN)}


def layer_of(row: Harness | Agent | Session) -> Layer:
    fields: Json = {name: getattr(row, name) for name in (*_LAYER, *_TURN) if hasattr(row, name)}
    texts = custom_texts(row.org_id, [use["ref"] for use in row.capabilities])
    fields["capabilities"] = [use | {"prompt": texts.get(use["ref"])} for use in row.capabilities]
    provider, _, name = row.model.partition("/")
    fields["model"] = {"provider": provider, "name": name} if row.model else None
    if isinstance(row, Session):
        return Layer(kind="session", locale=row.locale or None, **fields)
    if isinstance(row, Agent) and row.catalog_profile:
        written = row.catalog_profile["layer"]
        fields |= {name: written[name] for name in _ONLY_IN_CATALOG if name in written}
    return Layer(kind="harness" if isinstance(row, Harness) else "agent", name=row.name, **fields)


def custom_texts(org_id: str, refs: list[str]) -> dict[str, str]:
    custom = StoredCapability.objects.filter(org=org_id, kind=StoredCapability.Kind.CUSTOM, ref__in=refs)
    return dict(custom.values_list("ref", "system_prompt")) if refs else {}


def find_revision(row: Harness | Agent, number: int | None = None) -> HarnessRevision | AgentRevision:
    number = row.revision if number is None else number
    if not 1 <= number <= row.revision:
        raise NotFound(
            f"{row.name} has no revision {number}. Its newest is {row.revision}.", field="revision"
        )
    return row.revisions.get(number=number)


def find_renamed(kind: type[Harness | Agent], org_id: str, old_name: str) -> Harness | Agent | None:
    """The one that had this name last, unless it has been deleted."""
    if not is_slug(old_name):
        return None
    revisions = HarnessRevision.objects if kind is Harness else AgentRevision.objects
    # A definition is stored as compact JSON text, which starts with its name.
    named = revisions.alias(text=Cast("definition", TextField())).filter(
        owner__org=org_id, text__startswith=f'{{"name":"{old_name}"'
    )
    owner_id = named.order_by("-pk").values_list("owner", flat=True).first()
    return kind.objects.exclude(status=Status.DELETED).filter(pk=owner_id or "").first()


def layers_at(row: Harness | Agent, number: int | None = None) -> list[Layer]:
    return [Layer.model_validate(layer) for layer in find_revision(row, number).layers]


def record_revision(row: Harness | Agent, author: str, note: str = "") -> bool:
    """Inside a transaction. Writes nothing, and says so, if the newest revision already means the same."""
    ancestors = find_revision(row.parent).layers if isinstance(row, Harness) and row.parent else []
    if len(ancestors) > MAX_ANCESTORS:
        raise UserError(f"A harness can have at most {MAX_ANCESTORS} ancestors.", field="parent_harness_id")
    own = layer_of(row).model_dump(mode="json", exclude_defaults=True)
    content: Any = map_strings({"definition": definition_of(row), "layers": [*ancestors, own]}, storable)
    if row.revision:
        newest = find_revision(row)
        content["layers"][-1]["revision"] = row.revision
        if content == {"definition": newest.definition, "layers": newest.layers}:
            return False
    row.revision = content["layers"][-1]["revision"] = row.revision + 1
    row.save()
    row.revisions.create(number=row.revision, author=author, note=note, **content)
    if isinstance(row, Harness):
        for child in row.children.exclude(status=Status.DELETED):
            record_revision(child, author, f"Its parent changed: {row.name}@{row.revision}")
    return True
