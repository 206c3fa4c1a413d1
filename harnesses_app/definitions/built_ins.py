"""The read-only harnesses that every organisation has."""

from django.conf import settings
from django.db import transaction

from harnesses_app.definitions.revisions import record_revision
from harnesses_app.lib.text import Json
from harnesses_app.models import Harness

DEFAULT_HARNESS = "generic"
_GENERIC: dict[str, Json] = {
    "session_file_system": {},
    "virtual_bash": {},
    "web_fetch": {"enable_file_download": True},
    "session_storage": {},
    "session": {},
    "agent_instructions": {},
    "skills": {},
    "infinity_context": {},
    "openai_tool_search": {},
    "compaction": {"strategy": "auto", "proactive": True, "budget_percent": 0.85},
    "tool_output_persistence": {},
}
BUILT_INS: dict[str, Json] = {
    "base": {
        "display_name": "Base",
        "description": "No capabilities. Add only what you need.",
        "tags": ["base", "built-in"],
        "system_prompt": "You are a helpful assistant.",
        "capabilities": [],
    },
    "generic": {
        "display_name": "Generic",
        "description": "Files, a shell, the web, storage, skills and long conversations.",
        "tags": ["generic", "default", "built-in"],
        "system_prompt": "You are a helpful assistant.",
        "capabilities": [{"ref": ref, "config": config} for ref, config in _GENERIC.items()],
    },
}
_IDS_IN_DEFAULT_ORGANISATION = {
    "base": "harness_01933b5a000070008000000000000601",
    "generic": "harness_01933b5a000070008000000000000602",
}


def ensure_built_ins(org_id: str) -> None:
    """Create them, or give them a new revision if this release has changed them."""
    stored = Harness.objects.filter(org=org_id, is_built_in=True)
    if {row.pop("name"): row for row in map(dict, stored.values("name", *BUILT_INS["base"]))} == BUILT_INS:
        return
    with transaction.atomic():
        for name, fields in BUILT_INS.items():
            fixed = (
                {"id": _IDS_IN_DEFAULT_ORGANISATION[name]}
                if org_id == settings.DEFAULT_ORGANISATION_ID
                else {}
            )
            harness, _ = Harness.objects.update_or_create(
                org_id=org_id, name=name, is_built_in=True, defaults=fields, create_defaults=fields | fixed
            )
            record_revision(harness, "tackroom")
