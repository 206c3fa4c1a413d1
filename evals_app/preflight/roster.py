"""All the agents that there are, from catalog files and the database, for health checks and the planner."""

from dataclasses import dataclass, replace

from evals_app.packs.catalogs.agents import OTHER_TYPES, CatalogAgent, agent_summary, agent_type
from evals_app.packs.discovery import Library
from evals_app.packs.problems import InvalidFiles, Problem, Problems
from evals_app.preflight.references import Resolver
from harnesses_app.definitions.queries import harness_layers, listed, profile_of
from harnesses_app.models import Agent
from harnesses_app.registry.lookup import Registry
from harnesses_app.runtime.layers import AgentProfile, Layer

NO_AGENTS = (
    "There are no agents. Put their files in agent_providers/, name a catalog with --agent-providers-catalog, "
    "or make one in the console. `tackroom init` writes one to start from."
)


@dataclass(frozen=True)
class Member:
    id: str
    role: str = ""
    # What it is good for.
    summary: str = ""
    # None if its entry has errors, or is of a type that holds no conversation.
    agent: AgentProfile | None = None
    # None for one from the database, and for an entry that could not be read.
    listed: CatalogAgent | None = None
    errors: tuple[Problem, ...] = ()


Roster = dict[str, Member]


def console_roster(org_id: str) -> Roster:
    """The console's own agents, and those that `serve` mirrored from the operator's files."""
    return {row.name: _stored(row) for row in listed(Agent, org_id)}


def local_roster(library: Library, registry: Registry) -> Roster:
    """The files at hand, and the console's own agents. An error that is no one agent's raises InvalidFiles."""
    placed = {error for errors in library.agent_errors.values() for error in errors}
    if any(error not in placed for error in library.problems.errors):
        raise InvalidFiles(library.problems.all)
    resolver = Resolver(library, registry)
    roster = {row.name: _stored(row) for row in listed(Agent, registry.org_id).filter(catalog_file="")}
    roster |= {name: _from_file(entry, resolver) for name, entry in library.agents.items()}
    for name, errors in library.agent_errors.items():
        known = roster.get(name, Member(name))
        roster[name] = replace(known, agent=None, errors=(*errors, *known.errors))
    return dict(sorted(roster.items()))


def own_layers(org_id: str, agent: AgentProfile) -> list[Layer]:
    """The agent on its own harness. Raises UserError if that is gone."""
    return [*harness_layers(org_id, agent.harness_name or "base"), agent.layer]


def _stored(row: Agent) -> Member:
    return Member(row.name, row.display_name, row.description, profile_of(row))


def _from_file(found: CatalogAgent, resolver: Resolver) -> Member:
    entry, own = found.entry, Problems()
    agent = None
    if agent_type(entry) not in OTHER_TYPES:
        agent = resolver.catalog_profile(replace(found, document=replace(found.document, problems=own)))
    return Member(entry.id, entry.role or "", agent_summary(entry), agent, found, tuple(own.errors))
