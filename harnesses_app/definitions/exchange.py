"""Harnesses and agents as YAML, for git and for comparing revisions."""

from harnesses_app.definitions.revisions import find_revision
from harnesses_app.lib.line_diff import unified_diff
from harnesses_app.lib.text import Json
from harnesses_app.lib.yaml_dumping import to_yaml
from harnesses_app.models import Agent, Harness


def portable(row: Harness | Agent, number: int | None = None) -> Json:
    """A revision with names in place of ids, and without what is not set."""
    fields = dict(find_revision(row, number).definition)
    for id_key, name_key in (("parent_harness_id", "parent"), ("harness_id", "harness_name")):
        if harness_id := fields.pop(id_key, None):
            fields[name_key] = Harness.objects.values_list("name", flat=True).get(pk=harness_id)
    fields["default_model"] = fields.pop("default_model_id")
    fields["capabilities"] = [use if use["config"] else use["ref"] for use in fields["capabilities"]]
    if fields["status"] == "active":
        del fields["status"]
    return {key: value for key, value in fields.items() if value not in (None, "", [])}


def from_portable(fields: Json) -> Json:
    renamed = {"parent": "parent_harness_id", "default_model": "default_model_id"}
    return {renamed.get(key, key): value for key, value in fields.items()}


def diff_revisions(row: Harness | Agent, before: int, after: int) -> Json:
    old, new = (_comparable(row, number) if number else {} for number in (before, after))
    changed = [field for field in old | new if old.get(field) != new.get(field)]
    texts = (to_yaml(side).splitlines() if side else [] for side in (old, new))
    diff = unified_diff(next(texts), next(texts), f"{row.name}@{before}", f"{row.name}@{after}")
    return {
        "before": before,
        "after": after,
        "changes": [{"field": field, "before": old.get(field), "after": new.get(field)} for field in changed],
        "diff": diff,
    }


def _comparable(row: Harness | Agent, number: int) -> Json:
    """With what the revision fixed besides its own fields."""
    *ancestors, own = find_revision(row, number).layers
    texts = {use["ref"]: use["prompt"] for use in own.get("capabilities", ()) if "prompt" in use}
    fixed = {"custom_capabilities": texts, "inherited": ancestors}
    return portable(row, number) | {key: value for key, value in fixed.items() if value}
