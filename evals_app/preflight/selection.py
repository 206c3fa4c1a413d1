"""Choosing which of the packs found to run, and checking all that they need from files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from evals_app.packs.discovery import Library
from evals_app.packs.loader import PackSource
from evals_app.packs.pack import Case, Pack
from evals_app.packs.problems import Problem, Problems
from evals_app.preflight.references import Resolver
from evals_app.trials.snapshot import RunOptions
from harnesses_app.lib.errors import NotFound, suggest
from harnesses_app.lib.text import quoted
from harnesses_app.registry.lookup import Registry
from harnesses_app.runtime.layers import AgentProfile, Layer
from harnesses_app.runtime.mcp_servers import McpServer


@dataclass(frozen=True)
class Subject:
    """A pack and the agent that it checks."""

    pack: Pack
    agent: AgentProfile
    servers: Mapping[str, McpServer] = field(default_factory=dict)
    domain_context: str = ""
    folder: str | None = None
    # An editor's unsaved draft, which is used in place of the harness that would be looked up.
    harness_layers: Sequence[Layer] = ()
    default_backend: str = "inprocess"

    def agent_layer(self, asked_harness: str | None = None) -> Layer:
        """A harness that the run or the pack names adds its prompt to the agent's, even if it is `base`."""
        if asked_harness or self.pack.harness_name:
            return self.agent.layer.model_copy(update={"is_prompt_alone": False})
        return self.agent.layer


def select_packs(
    library: Library, agent_ids: Sequence[str], registry: Registry | None, *, strict: bool = False
) -> tuple[list[Subject], list[Problem]]:
    """The packs of these agents, or all, with their warnings. An error in any pack raises InvalidFiles.

    With no registry, only the files and what is built in can be referred to.
    """
    resolver = Resolver(library, registry)
    agents = {id(source): resolver.check_pack(source) for source in _chosen(library, agent_ids)}
    sources, doubts = select_sources(library, agent_ids, strict=strict)
    subjects = [
        Subject(source.pack, agent, library.mcp_servers, library.domain_context, str(source.folder))
        for source in sources
        if (agent := agents[id(source)])
    ]
    return subjects, doubts


def select_sources(
    library: Library, agent_ids: Sequence[str], *, strict: bool
) -> tuple[list[PackSource], list[Problem]]:
    """As `select_packs`, but without looking at anything that the packs refer to."""
    chosen, problems = _chosen(library, agent_ids), Problems()
    problems.extend(error for source in library.packs for error in source.problems.errors)
    problems.extend(problem for source in chosen for problem in source.problems.all)
    problems.extend(library.problems.all)
    problems.check(strict=strict)
    found = [source.pack.agent_id for source in library.packs]
    for agent_id in agent_ids:
        if agent_id not in found:
            raise NotFound(f'There is no pack for the agent "{agent_id}". {suggest(agent_id, found)}')
    return chosen, problems.all


def _chosen(library: Library, agent_ids: Sequence[str]) -> list[PackSource]:
    return [source for source in library.packs if not agent_ids or source.pack.agent_id in agent_ids]


def select_cases(packs: Sequence[Pack], options: RunOptions) -> list[list[tuple[int, Case]]]:
    """Each pack's cases that match a glob, have a tag and are listed, with their positions.

    A glob or tag that matches nothing is an error.
    """
    globs, tags = options.scenarios, set(options.tags)
    cases = [list(enumerate(pack.cases())) for pack in packs]
    for glob in globs:
        if not any(matches(case, glob) for found in cases for _, case in found):
            known = {scenario.id for pack in packs for scenario in pack.scenarios}
            raise NotFound(f'No scenario or case matches "{glob}". {suggest(glob, known)}', field="scenarios")
    known = {tag for pack in packs for scenario in pack.scenarios for tag in scenario.tags}
    if unknown := min(tags - known, default=None):
        raise NotFound(f'No scenario has the tag "{unknown}". {suggest(unknown, known)}', field="tags")

    listed = set(options.cases or ())

    def is_chosen(case: Case) -> bool:
        if listed and full_name(case) not in listed:
            return False
        has_tag = not tags or not tags.isdisjoint(case.scenario.tags)
        return has_tag and (not globs or any(matches(case, glob) for glob in globs))

    chosen = [[item for item in found if is_chosen(item[1])] for found in cases]
    if listed and not any(chosen):
        raise NotFound("None of the listed cases is among the chosen scenarios.", field="cases")
    if tags and not any(chosen):
        raise NotFound("None of the chosen scenarios has one of the chosen tags.", field="tags")
    return chosen


def check_listed_cases(packs: Sequence[Pack], options: RunOptions) -> None:
    """A listed case that the packs lack would be left out in silence."""
    if not options.cases:
        return
    known = {full_name(case) for pack in packs for case in pack.cases()}
    for name in options.cases:
        if name not in known:
            raise NotFound(
                f"The chosen packs have no case {quoted(name, 200)}. {suggest(name, known)}", field="cases"
            )


def full_name(case: Case) -> str:
    """AGENT/CASE, which tells apart two packs' cases of the same name."""
    return f"{case.pack.agent_id}/{case.name}"


def matches(case: Case, glob: str) -> bool:
    # Brackets hold a variant's label here, so they are no character class.
    glob = glob.replace("[", "[[]")
    return fnmatchcase(case.name, glob) or fnmatchcase(case.scenario.id, glob)
