"""Choosing the agents to check, and the profile of each. Whatever is wrong with the request is found here."""

import os
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from evals_app.grading.outcomes import Outcome
from evals_app.health.profiles import (
    Profile,
    SmokeFields,
    fitting_profile,
    read_profiles,
    warn_about_placeholders,
)
from evals_app.health.tiers import Tier, TierResult
from evals_app.packs.catalogs.agents import agent_type
from evals_app.packs.catalogs.schema import HealthSettings
from evals_app.packs.discovery import Library, usual_folders
from evals_app.packs.pack import DEFAULT_EXPECTED_OUTPUT, Pack, Rubric, Scenario
from evals_app.packs.problems import Problem, Problems
from evals_app.packs.validation import validate
from evals_app.preflight.roster import NO_AGENTS, Member, Roster, local_roster
from harnesses_app.lib.environment import path_list
from harnesses_app.lib.errors import NotFound, UserError, suggest
from harnesses_app.lib.frozen import Frozen
from harnesses_app.lib.text import quoted
from harnesses_app.registry.lookup import Registry

PROFILES_FOLDER = "agent_harnesses"
DEFAULT_TOPIC = "Health check"


class Wanted(Frozen):
    tier: Tier = Tier.STATIC
    # None of them means all.
    agent_ids: list[str] = []
    glob: str | None = None
    max_agents: int | None = None
    profile: str | None = None
    profile_dirs: list[str] = []
    strict: bool = False


class TierSettings(HealthSettings):
    """`harness` in a catalog entry."""

    skip_connectivity_initialize: bool = False
    smoke_override: SmokeFields | None = None


@dataclass(frozen=True)
class Target:
    member: Member
    tier: Tier
    profile: Profile
    settings: TierSettings
    # Why its task for L2 and L3 is not known here, if it is not.
    unknown_task: str = ""

    def result(self, outcome: str = Outcome.PASS, reason: str = "", error_code: str = "") -> TierResult:
        return TierResult(self.member.id, self.tier, self.profile.id, outcome, reason, error_code)

    def pack(self) -> Pack:
        """The profile as a pack of one scenario, which is all that a trial needs."""
        profile, override = self.profile, self.settings.smoke_override
        smoke = profile.smoke.model_copy(update=override.model_dump(exclude_none=True) if override else {})
        rubric = Rubric(text=profile.capability.rubric, min_score=profile.capability.min_score)
        scenario = Scenario(
            id=profile.id,
            file=profile.path.name,
            description=smoke.description,
            expected_output=smoke.expected_output or DEFAULT_EXPECTED_OUTPUT,
            assertions=profile.assertions,
            rubric=rubric if self.tier is Tier.CAPABILITY else None,
            inputs={"topic": smoke.topic or DEFAULT_TOPIC},
        )
        return Pack(name="health", agent_id=self.member.id, scenarios=[scenario])


@dataclass(frozen=True)
class Selection:
    tier: Tier
    targets: list[Target]
    library: Library
    # How many agents matched, but were over `max_agents`.
    left_out: int = 0
    doubts: list[Problem] = field(default_factory=list)


def select_targets(library: Library, registry: Registry, wanted: Wanted) -> Selection:
    problems = Problems()
    members = _matching(local_roster(library, registry), wanted)
    profiles = read_profiles(_profile_folders(library, wanted), problems)
    # Otherwise a profile with an error in it would be called unknown.
    problems.check()
    if wanted.profile is not None and wanted.profile not in profiles:
        raise NotFound(f"There is no profile {quoted(wanted.profile)}. {suggest(wanted.profile, profiles)}")
    targets = [target_of(member, wanted, profiles, problems) for member in members[: wanted.max_agents]]
    problems.extend(problem for problem in library.problems.all if not problem.is_error)
    problems.check(strict=wanted.strict)
    return Selection(wanted.tier, targets, library, len(members) - len(targets), problems.all)


def _matching(roster: Roster, wanted: Wanted) -> list[Member]:
    if not roster:
        raise NotFound(NO_AGENTS)
    for agent_id in wanted.agent_ids:
        if agent_id not in roster:
            raise NotFound(f"There is no agent {quoted(agent_id)}. {suggest(agent_id, roster)}")
    named = list(dict.fromkeys(wanted.agent_ids or roster))
    found = [roster[name] for name in named if wanted.glob is None or fnmatchcase(name, wanted.glob)]
    if not found:
        raise NotFound(f"No agent matches {quoted(wanted.glob or '')}. {suggest(wanted.glob or '', named)}")
    return found


def _profile_folders(library: Library, wanted: Wanted) -> list[Path]:
    named = [Path(os.path.expanduser(part)) for each in wanted.profile_dirs for part in path_list(each)]
    for path in named:
        if not path.is_dir():
            raise UserError(
                f"--harness-profile-dir names {path}, which is not a folder. Relative paths start at {Path.cwd()}."
            )
    return list(dict.fromkeys([*usual_folders(library, PROFILES_FOLDER), *map(Path.resolve, named)]))


def target_of(member: Member, wanted: Wanted, profiles: dict[str, Profile], problems: Problems) -> Target:
    if member.listed is None:
        name = wanted.profile or fitting_profile(member.id, member.role)
        return Target(member, wanted.tier, profiles[name], TierSettings())
    listed = replace(member.listed, document=replace(member.listed.document, problems=problems))
    entry, where = listed.entry, (*listed.location, "harness")
    name = (
        wanted.profile or entry.harness_profile or fitting_profile(member.id, member.role, agent_type(entry))
    )
    if name not in profiles:
        listed.error("harness_profile", f"there is no profile {quoted(name)}. {suggest(name, profiles)}")
    settings = validate(TierSettings, listed.document, where, listed.written.get("harness") or {})
    if settings and settings.smoke_override:
        warn_about_placeholders(listed.document, (*where, "smoke_override"), settings.smoke_override)
    # The stand-ins are never used: the errors that called for them are raised first.
    return Target(member, wanted.tier, profiles.get(name, profiles["general"]), settings or TierSettings())
