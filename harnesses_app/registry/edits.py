"""The history of providers and registered models: who changed which fields, and when. It holds no key."""

from collections.abc import Sequence

from django.db.models import QuerySet

from harnesses_app.core.activity_log import log_activity
from harnesses_app.core.actor import Actor
from harnesses_app.core.encryption import unseal
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json
from harnesses_app.models import RegistryEdit, StoredModel, StoredProvider
from harnesses_app.runtime.providers.table import PROVIDERS

KEY = "key"
# What each column is called in the history.
_FIELD_NAMES = {
    "kind": "protocol",
    "base_url": "address",
    "key_variable": "key variable",
    "concurrency": "concurrency",
    "parameters": "parameters",
    "context_window": "context window",
    "input_price": "input price",
    "output_price": "output price",
}
Registration = StoredProvider | StoredModel


def record_edit(before: Registration | None, after: Registration | None, author: str | None) -> None:
    """None stands for not registered. Without an author, it is whoever runs this command."""
    row = after or before
    assert row is not None
    old, new = _values(before), _values(after)
    fields = {name: [old.get(name), new.get(name)] for name in old | new if old.get(name) != new.get(name)}
    is_key_changed = _key(before) != _key(after)
    action = RegistryEdit.Action.CHANGED
    if before is None:
        action = RegistryEdit.Action.ADDED
    elif after is None:
        action = RegistryEdit.Action.REMOVED
    elif not (fields or is_key_changed):
        return
    edit = RegistryEdit.objects.create(
        org_id=row.org_id,
        subject=RegistryEdit.Subject.MODEL if isinstance(row, StoredModel) else RegistryEdit.Subject.PROVIDER,
        name=str(row),
        action=action,
        fields=fields,
        is_key_changed=is_key_changed,
        author=author or Actor.operator(row.org_id).name,
    )
    log_activity("The %s %s was %s by %s", edit.subject, edit.name, edit.action, edit.author)


def _values(row: Registration | None) -> Json:
    values = {name: getattr(row, column, None) for column, name in _FIELD_NAMES.items()}
    if isinstance(row, StoredProvider) and row.name in PROVIDERS and row.kind == PROVIDERS[row.name].protocol:
        # Registering a built-in provider does not change the protocol that it had anyway.
        del values["protocol"]
    return {name: value for name, value in values.items() if value not in (None, "", {})}


def _key(row: Registration | None) -> str:
    """The same key is sealed differently each time, so it has to be opened to be compared."""
    sealed: str = getattr(row, "sealed_key", "")
    try:
        return sealed and unseal(sealed)
    except UserError:
        return sealed


def edits_of(org_id: str, subject: str, name: str | None = None) -> QuerySet[RegistryEdit]:
    """Newest first. They hold addresses, so only the operator may read their fields."""
    edits = RegistryEdit.objects.filter(org=org_id, subject=subject).order_by("-created_at", "-pk")
    return edits.filter(name=name) if name else edits


def net_values(oldest_first: Sequence[RegistryEdit]) -> tuple[Json, Json]:
    """The fields that these edits touch, as they were before the first and after the last."""
    before: Json = {}
    after: Json = {}
    for edit in oldest_first:
        for name, (old, new) in edit.fields.items():
            before.setdefault(name, old)
            after[name] = new
    return before, after
