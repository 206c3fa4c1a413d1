"""The layers that a harness or agent would have if it were saved as it is being edited. Nothing is stored."""

from harnesses_app.core.actor import Actor
from harnesses_app.definitions.built_ins import DEFAULT_HARNESS
from harnesses_app.definitions.fields import AgentFields, HarnessFields
from harnesses_app.definitions.queries import find_active
from harnesses_app.definitions.references import layer_columns, model_column
from harnesses_app.definitions.revisions import layer_of, layers_at
from harnesses_app.lib.text import Json
from harnesses_app.lib.validation import parse
from harnesses_app.models import Agent, Harness
from harnesses_app.runtime.layers import Layer


def draft_layers(actor: Actor, row: Harness | Agent, written: Json) -> list[Layer]:
    """Those that it stands on, then its own. `row` may be a new one. A name that is not valid yet is let through."""
    fields = parse(HarnessFields if isinstance(row, Harness) else AgentFields, written | {"name": "draft"})
    key, default = (
        ("parent_harness_id", None) if isinstance(row, Harness) else ("harness_id", DEFAULT_HARNESS)
    )
    below = getattr(fields, key) or default
    columns = layer_columns(actor, fields)
    columns["model"] = model_column(actor, fields.default_model_id, "default_model_id", row.model)
    draft = type(row)(org_id=actor.org_id, name=str(written.get("name") or "new")[:200], **columns)
    return [*(layers_at(find_active(Harness, actor.org_id, below, key)) if below else ()), layer_of(draft)]
