"""Finding the agent that `agent=ID` names, which is tested in place of each pack's own."""

from evals_app.packs.discovery import Library
from evals_app.packs.problems import InvalidFiles
from evals_app.preflight.references import Resolver
from harnesses_app.definitions.queries import listed, profile_of
from harnesses_app.lib.errors import NotFound, suggest
from harnesses_app.models import Agent
from harnesses_app.registry.lookup import Registry
from harnesses_app.runtime.layers import AgentProfile


def find_other_agent(library: Library, registry: Registry, name: str) -> AgentProfile:
    """A catalog file wins over the database. Warnings about its entry are added to the library's problems."""
    if name in library.agents:
        if agent := Resolver(library, registry).catalog_profile(library.agents[name]):
            return agent
        raise InvalidFiles(library.problems.all)
    # A mirrored agent that the files lack has been removed or renamed.
    stored = listed(Agent, registry.org_id).filter(catalog_file="")
    if row := stored.filter(name=name).first() or stored.filter(pk=name).first():
        return profile_of(row)
    known = [*library.agents, *stored.values_list("name", flat=True)[:500]]
    raise NotFound(f'There is no agent "{name}". {suggest(name, known)}', field="agent")
