"""The revisions of a custom capability. Every save that changes something makes one."""

from harnesses_app.lib.errors import NotFound
from harnesses_app.lib.line_diff import unified_diff
from harnesses_app.lib.text import Json, map_strings
from harnesses_app.lib.yaml_dumping import to_yaml
from harnesses_app.models import CapabilityRevision, StoredCapability
from harnesses_app.models.fields import storable

FIELDS = ("name", "description", "system_prompt")


def fields_of(row: StoredCapability) -> Json:
    return {name: getattr(row, name) for name in FIELDS}


def find_edit(row: StoredCapability, number: int | None = None) -> CapabilityRevision:
    """Without a number, the newest."""
    revisions = row.revisions.order_by("-number")
    if found := (revisions if number is None else revisions.filter(number=number)).first():
        return found
    if number is None:
        # A process of an older version saved it, during an upgrade.
        return row.revisions.get_or_create(
            number=1, defaults={"author": "unknown", "definition": fields_of(row)}
        )[0]
    raise NotFound(f"{row.ref} has no revision {number}.", field="revision")


def record_edit(row: StoredCapability, author: str, note: str = "") -> None:
    """Call it under the lock on definitions. It writes nothing if the newest revision is the same."""
    definition = map_strings(fields_of(row), storable)
    newest = row.revisions.order_by("-number").first()
    if newest is None or newest.definition != definition:
        number = newest.number + 1 if newest else 1
        row.revisions.create(number=number, author=author, note=note, definition=definition)


def diff_edits(row: StoredCapability, before: int, after: int) -> str:
    """Revision 0 is the nothing that came before the first."""
    old, new = (_lines(find_edit(row, number)) if number else [] for number in (before, after))
    return unified_diff(old, new, f"{row.ref}@{before}", f"{row.ref}@{after}")


def _lines(revision: CapabilityRevision) -> list[str]:
    fields = revision.definition
    return to_yaml({name: fields[name] for name in FIELDS if fields[name]}).splitlines()
