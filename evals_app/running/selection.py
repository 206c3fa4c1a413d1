"""Choosing which of the packs found to run, and checking all that they need from files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from evals_app.packs.agents import agent_profile, agent_prompt, check_agent
from evals_app.packs.discovery import Library
from evals_app.packs.loading import PackSource
from evals_app.packs.pack import Case, Pack
from evals_app.packs.problems import Problem, Problems
from harnesses_app.runtime.errors import NotFound, UserError, suggest
from harnesses_app.runtime.layers import AgentProfile
from harnesses_app.runtime.providers.choice import parse_model
from harnesses_app.runtime.providers.table import Provider


@dataclass(frozen=True)
class Subject:
    """A pack and the agent that it checks."""

    pack: Pack
    agent: AgentProfile
    domain_context: str = ""
    folder: str | None = None


def select_packs(
    library: Library, agent_ids: Sequence[str], providers: Mapping[str, Provider], *, strict: bool = False
) -> tuple[list[Subject], list[Problem]]:
    """The packs of these agents, or all, with their warnings. An error in any pack raises InvalidFiles."""
    chosen = [source for source in library.packs if not agent_ids or source.pack.agent_id in agent_ids]
    for source in chosen:
        _check(source, library, providers)
    problems = Problems()
    problems.extend(library.problems.all)
    for source in library.packs:
        problems.extend(
            source.problems.all if any(source is other for other in chosen) else source.problems.errors
        )
    problems.check(strict=strict)
    found = [source.pack.agent_id for source in library.packs]
    for agent_id in agent_ids:
        if agent_id not in found:
            raise NotFound(f'There is no pack for the agent "{agent_id}". {suggest(agent_id, found)}')
    subjects = [
        Subject(
            source.pack,
            agent_profile(library.agents[source.pack.agent_id].entry, providers),
            library.domain_context,
            str(source.folder),
        )
        for source in chosen
    ]
    return subjects, problems.all


def _check(source: PackSource, library: Library, providers: Mapping[str, Provider]) -> None:
    pack = source.pack
    if agent := library.agents.get(pack.agent_id):
        check_agent(agent, providers)
        source.warn_about_unused_topic(agent_prompt(agent.entry))
    elif not library.problems.errors and not any(
        p.file == source.manifest.path for p in source.problems.errors
    ):
        advice = suggest(pack.agent_id, library.agents) if library.agents else "No catalog was found."
        source.manifest.error(
            ("agent_provider_id",),
            f'there is no agent "{pack.agent_id}". {advice} Agents live in agent_providers/ beside the '
            "harnesses folder, or where --agent-providers-catalog points.",
        )
    for scenario in pack.scenarios:
        document = source.documents[scenario.id]
        if scenario.mcp_providers:
            asker = document if document.data.get("mcp_providers") else source.manifest
            asker.error(
                ("mcp_providers",), "this release cannot use MCP servers. Remove them to run without."
            )
        if scenario.rubric and scenario.rubric.model:
            try:
                parse_model(scenario.rubric.model, providers)
            except UserError as error:
                document.error(("optional_eval", "model"), str(error))


def select_cases(packs: Sequence[Pack], globs: Sequence[str]) -> list[list[tuple[int, Case]]]:
    """Each pack's cases that match a glob, with their positions. A glob that matches nothing is an error."""
    cases = [list(enumerate(pack.cases())) for pack in packs]
    for glob in globs:
        if not any(_matches(case, glob) for found in cases for _, case in found):
            known = {scenario.id for pack in packs for scenario in pack.scenarios}
            raise NotFound(f'No scenario or case matches "{glob}". {suggest(glob, known)}', field="scenarios")
    return [
        [item for item in found if not globs or any(_matches(item[1], g) for g in globs)] for found in cases
    ]


def _matches(case: Case, glob: str) -> bool:
    # Brackets hold a variant's label here, so they are no character class.
    glob = glob.replace("[", "[[]")
    return fnmatchcase(case.name, glob) or fnmatchcase(case.scenario.id, glob)
