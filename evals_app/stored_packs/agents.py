"""Mirroring the operator's catalogs in the database, so that the API and workers need no access to them."""

from pathlib import Path

from django.db import transaction

from evals_app.packs.catalogs.agents import CatalogAgent, agent_summary
from evals_app.packs.discovery import Library
from evals_app.preflight.references import Resolver
from harnesses_app.definitions.capabilities import store_mcp_servers
from harnesses_app.definitions.queries import existing, find
from harnesses_app.definitions.revisions import record_revision
from harnesses_app.definitions.save import lock_definitions
from harnesses_app.models import Agent, Harness, Status
from harnesses_app.registry.lookup import Registry
from harnesses_app.runtime.layers import AgentProfile

AUTHOR = "catalog file"


@transaction.atomic
def sync_catalogs(org_id: str, library: Library) -> None:
    """An entry that cannot be mirrored is left as it was, with its problem in the library's list."""
    lock_definitions(org_id)
    store_mcp_servers(org_id, library.mcp_servers.values())
    resolver = Resolver(library, Registry(org_id))
    rows = {row.name: row for row in existing(Agent, org_id)}
    were_all_read = not library.problems.errors
    for name, listed in library.agents.items():
        row = rows.get(name) or Agent(org_id=org_id, name=name)
        if row.revision and not row.catalog_file:
            listed.warning(
                "id", f'the console has an agent of its own named "{name}", so this one is not listed.'
            )
        elif profile := resolver.catalog_profile(listed):
            _mirror(row, listed, profile)
    read = {str(listed.document.path) for listed in library.agents.values()}
    for row in rows.values():
        is_dropped = row.catalog_file and row.status == Status.ACTIVE and row.name not in library.agents
        # Another command may have read other catalogs, so only a file that is gone, or that lacks it, counts.
        if is_dropped and (
            (row.catalog_file in read and were_all_read) or not Path(row.catalog_file).exists()
        ):
            row.status = Status.ARCHIVED
            record_revision(row, AUTHOR, "Removed from the catalog")


def _mirror(row: Agent, listed: CatalogAgent, profile: AgentProfile) -> None:
    layer, entry = profile.layer, listed.entry
    row.display_name, row.description = entry.role or "", agent_summary(entry)
    row.system_prompt, row.max_iterations, row.status = (
        layer.system_prompt,
        layer.max_iterations,
        Status.ACTIVE,
    )
    row.capabilities = [use.model_dump(exclude={"prompt"}) for use in layer.capabilities]
    row.model = layer.model.label if layer.model else ""
    row.harness = find(Harness, row.org_id, (profile.harness_name or "base").partition("@")[0])
    mirrored = (str(listed.document.path), profile.model_dump(mode="json"))
    is_changed = mirrored != (row.catalog_file, row.catalog_profile)
    row.catalog_file, row.catalog_profile = mirrored
    if not record_revision(row, AUTHOR) and is_changed:
        row.save()
