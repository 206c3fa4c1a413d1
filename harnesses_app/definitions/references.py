"""Turning validated fields into a row's columns: every name that they mention must exist."""

from collections.abc import Sequence

from harnesses_app.core.actor import Actor
from harnesses_app.definitions.fields import CapabilityRef, LayerFields, TurnFields
from harnesses_app.lib.errors import NotFound, suggest
from harnesses_app.lib.text import Json, quoted
from harnesses_app.models import StoredCapability
from harnesses_app.registry.lookup import Registry
from harnesses_app.runtime.capabilities.table import CAPABILITIES, build_capability
from harnesses_app.runtime.layers import CapabilityUse


def layer_columns(actor: Actor, fields: LayerFields) -> Json:
    names = set(TurnFields.model_fields if isinstance(fields, TurnFields) else LayerFields.model_fields)
    columns = fields.model_dump(include=names - {"harness_id", "harness_name"})
    uses = checked_uses(actor, fields.capabilities)
    if fields.initial_files and all(use.ref != "session_file_system" for use in uses):
        uses.insert(0, CapabilityUse(ref="session_file_system"))
    return columns | {
        "system_prompt": fields.system_prompt if fields.system_prompt.strip() else "",
        "capabilities": [use.model_dump(exclude={"prompt"}) for use in uses],
    }


def model_column(actor: Actor, written: str | None, field: str, current: str = "") -> str:
    """A model that is already there stays, even if this person could not have chosen it."""
    return (
        written or ""
        if written in (None, current)
        else Registry(actor.org_id).label_for(actor, str(written), field)
    )


def checked_uses(actor: Actor, refs: Sequence[CapabilityRef]) -> list[CapabilityUse]:
    """Each once, with its config checked against its schema and any custom text filled in."""
    stored = StoredCapability.objects.filter(org=actor.org_id).exclude(kind=StoredCapability.Kind.BUILT_IN)
    is_plain = all(ref.ref in CAPABILITIES for ref in refs)
    texts: dict[str, str] = {} if is_plain else dict(stored.values_list("ref", "system_prompt"))
    uses = {}
    for ref in refs:
        if ref.ref not in CAPABILITIES and ref.ref not in texts:
            advice = suggest(ref.ref, [*CAPABILITIES, *texts])
            raise NotFound(f"There is no capability {quoted(ref.ref)}. {advice}", field="capabilities")
        uses[ref.ref] = CapabilityUse(ref=ref.ref, config=ref.config, prompt=texts.get(ref.ref) or None)
        build_capability(uses[ref.ref])
        # A summariser is a model choice too.
        if ref.ref == "compaction" and (summariser := ref.config.get("summarization", {}).get("model")):
            Registry(actor.org_id).label_for(actor, summariser, "compaction.config.summarization.model")
    return list(uses.values())
