"""The agents of a check that is asked for in the console.

Whoever asks chooses only agents and a tier. Tasks, addresses and code come from the operator's files.
"""

from dataclasses import replace
from pathlib import Path

from django.conf import settings
from pydantic import ConfigDict

from evals_app.health.profiles import Profile, fitting_profile, read_profiles
from evals_app.health.targets import PROFILES_FOLDER, Selection, Target, TierSettings, Wanted, target_of
from evals_app.health.tiers import Tier
from evals_app.models import StoredPack
from evals_app.packs.catalogs.agents import CatalogAgent
from evals_app.packs.catalogs.reader import read_catalogs
from evals_app.packs.catalogs.schema import AgentEntry
from evals_app.packs.discovery import Library, usual_folders
from evals_app.packs.problems import Problems
from evals_app.preflight.roster import Member, console_roster
from evals_app.stored_packs.versions import all_packs
from harnesses_app.definitions.queries import find_active, listed
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.frozen import Frozen
from harnesses_app.lib.text import Json
from harnesses_app.models import Agent


class _StoredTarget(Frozen):
    model_config = ConfigDict(defer_build=True)

    agent_id: str
    profile: Profile
    settings: TierSettings
    unknown_task: str = ""


def freeze_targets(org_id: str, agent: str | None) -> list[Json]:
    """For the agent with this id or name, or else for all active ones."""
    rows = [find_active(Agent, org_id, agent, "agent")] if agent else list(listed(Agent, org_id))
    if not rows:
        raise UserError("There is no active agent to check.")
    files = sorted({Path(row.catalog_file) for row in rows if row.catalog_file})
    readable = [path for path in files if path.is_file()]
    entries = {
        (str(path), name): entry
        for path in readable
        for name, entry in read_catalogs(
            [path], AgentEntry, ("agent_providers", "providers"), Problems(), {}
        ).items()
    }
    profiles = _profiles(org_id, readable)
    targets = (_stored_target(row, entries.get((row.catalog_file, row.name)), profiles) for row in rows)
    return [target.model_dump(mode="json", exclude_defaults=True) for target in targets]


def selection_of(org_id: str, tier: Tier, frozen: list[Json]) -> Selection:
    """Each agent as it is now. One that has been archived or deleted since is left out."""
    roster, names = console_roster(org_id), dict(listed(Agent, org_id).values_list("pk", "name"))
    targets = [
        Target(member, tier, stored.profile, stored.settings, stored.unknown_task)
        for stored in map(_StoredTarget.model_validate, frozen)
        if (member := roster.get(names.get(stored.agent_id, "")))
    ]
    contexts = (
        all_packs(org_id).filter(source=StoredPack.Source.FILES).values_list("domain_context", flat=True)
    )
    return Selection(tier, targets, Library(domain_context=contexts.first() or ""))


def _profiles(org_id: str, catalog_files: list[Path]) -> dict[str, Profile]:
    folders = [path.parent.parent / PROFILES_FOLDER for path in catalog_files]
    if org_id == settings.DEFAULT_ORGANISATION_ID:
        # The server's own folder holds the files of this organisation alone.
        folders += usual_folders(Library(roots=[Path("harnesses")]), PROFILES_FOLDER)
    problems = Problems()
    profiles = read_profiles(sorted({path.resolve() for path in folders if path.is_dir()}), problems)
    if problems.errors:
        first = problems.errors[0]
        raise UserError(
            f"The server's operator must first fix the health profile {first.file.name}: {first.message}"
        )
    return profiles


def _stored_target(row: Agent, entry: CatalogAgent | None, profiles: dict[str, Profile]) -> _StoredTarget:
    member, problems = Member(row.name, row.display_name), Problems()
    if row.catalog_file and entry is None:
        # Its entry may forbid live calls.
        profile = profiles[fitting_profile(row.name, row.display_name)]
        no_calls = TierSettings(skip_connectivity_initialize=True)
        target = Target(member, Tier.STATIC, profile, no_calls, "its catalog entry cannot be read")
    else:
        target = target_of(replace(member, listed=entry), Wanted(), profiles, problems)
    if problems.errors:
        target = replace(target, unknown_task=f"in its catalog entry, {problems.errors[0].message}")
    chosen = target.settings
    if ((row.catalog_profile or {}).get("external") or {}).get("entrypoint"):
        # Imported into a worker, the module would go on passing whatever was edited later.
        chosen = chosen.model_copy(update={"skip_connectivity_initialize": True})
    return _StoredTarget(
        agent_id=row.pk, profile=target.profile, settings=chosen, unknown_task=target.unknown_task
    )
