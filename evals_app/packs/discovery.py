"""Finding packs and catalogs from flags, variables and the folders beside them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from evals_app.packs.agents import CatalogAgent
from evals_app.packs.catalogs import read_catalogs
from evals_app.packs.files import entries, read_text
from evals_app.packs.limits import MAX_TEXT_BYTES
from evals_app.packs.loading import MANIFEST, PackSource, load_pack
from evals_app.packs.problems import Problems, shown
from evals_app.packs.schema import AgentEntry
from harnesses_app.runtime.environment import path_list, variable
from harnesses_app.runtime.errors import UserError, suggest
from harnesses_app.runtime.frozen import Frozen

SHIPPED_EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
CONTEXT_FILE = "orchestrator-context.md"


class Sources(Frozen):
    """Where to look, as the user wrote it."""

    harness_dirs: list[str] = []
    example: str | None = None
    agent_catalog: str | None = None
    mcp_catalog: str | None = None


@dataclass
class Library:
    """All that was found. Each pack keeps its own problems; `problems` has the rest."""

    packs: list[PackSource] = field(default_factory=list)
    agents: dict[str, CatalogAgent] = field(default_factory=dict)
    domain_context: str = ""
    problems: Problems = field(default_factory=Problems)


def discover(sources: Sources) -> Library:
    example = find_example(sources.example) if sources.example else None
    roots = _roots(sources, example)
    library = Library()
    for root in roots:
        library.packs += [load_pack(folder) for folder in _pack_folders(root, library.problems)]
    _refuse_shared_agents(library.packs)
    library.agents = _agents(sources, roots, library.problems)
    library.domain_context = _domain_context(example, library.problems)
    if sources.mcp_catalog:
        raise UserError("This release cannot use MCP servers. Leave out --mcp-providers-catalog.")
    if not library.packs and not library.problems.errors:
        raise UserError(
            f"There are no packs in {', '.join(map(shown, roots))}. A pack is a folder with {MANIFEST} "
            "and scenarios/. Run `tackroom init` to make one."
        )
    return library


def find_example(name: str) -> Path:
    homes = [home for home in (Path.cwd() / "examples" / "verticals", SHIPPED_EXAMPLES) if home.is_dir()]
    examples = {
        path.name: path
        for home in reversed(homes)
        for path in home.iterdir()
        if (path / "harnesses").is_dir()
    }
    if name not in examples:
        raise UserError(f'There is no example named "{name}" that has packs. {suggest(name, examples)}')
    return examples[name]


def _roots(sources: Sources, example: Path | None) -> list[Path]:
    if any(not written.strip() for written in sources.harness_dirs):
        raise UserError("--harness-dir is blank. Give it the folder that holds your packs.")
    roots = [path for written in sources.harness_dirs for path in _existing(written, "--harness-dir")]
    roots += [example / "harnesses"] if example else []
    roots += _from_variable("AGENTIC_EXTRA_AGENT_HARNESS_DIRS")
    if not roots and not Path("harnesses").is_dir():
        raise UserError(
            "There is no ./harnesses folder. Run `tackroom init` to make one, name yours with "
            "--harness-dir, or try --example support."
        )
    return _distinct(roots or [Path("harnesses")])


def _pack_folders(root: Path, problems: Problems) -> list[Path]:
    if (root / MANIFEST).exists():
        return [root]
    folders = []
    for folder in filter(Path.is_dir, entries(root, problems)):
        names = [path.name for path in entries(folder, problems)]
        misnamed = [name for name in names if name.lower().startswith(("harness.y", "harnesses.y"))]
        if MANIFEST in names:
            folders.append(folder)
        elif misnamed:
            problems.error(
                folder / misnamed[0], None, f"this pack would not run. Rename the file to {MANIFEST}."
            )
        elif "scenarios" in names:
            advice = f"Add {MANIFEST}, which may be empty, or start the folder's name with _."
            problems.error(folder, None, f"this pack has no manifest, so it would not run. {advice}")
    return folders


def _refuse_shared_agents(packs: list[PackSource]) -> None:
    first: dict[str, PackSource] = {}
    for source in packs:
        if (other := first.setdefault(source.pack.agent_id, source)) is not source:
            message = f'the agent "{source.pack.agent_id}" already has a pack, in {shown(other.folder)}. Merge them.'
            source.manifest.error(("agent_provider_id",), message)


def _agents(sources: Sources, roots: list[Path], problems: Problems) -> dict[str, CatalogAgent]:
    named = _existing(sources.agent_catalog, "--agent-providers-catalog")
    named = named or _from_variable("AGENTIC_AGENT_PROVIDERS_CATALOG")
    named = named or [path for path in [Path("config/agent_providers")] if path.exists()]
    named = _distinct(named + _from_variable("AGENTIC_EXTRA_AGENT_PROVIDERS_CATALOG_DIRS"))
    beside = [path for path in _beside(roots, "agent_providers") if path not in named]
    shipped = [path for path in beside if path.is_relative_to(SHIPPED_EXAMPLES)]
    agents: dict[str, CatalogAgent] = {}
    # What the user named wins over what was found, and anything of theirs over an example's.
    for paths in (shipped, [path for path in beside if path not in shipped], named):
        agents |= read_catalogs(paths, AgentEntry, ("agent_providers", "providers"), problems)
    return agents


def _beside(roots: list[Path], name: str) -> list[Path]:
    homes = [root.parent.parent if (root / MANIFEST).exists() else root.parent for root in roots]
    return _distinct(home / name for home in homes if (home / name).is_dir())


def _domain_context(example: Path | None, problems: Problems) -> str:
    files = [example / CONTEXT_FILE] if example and (example / CONTEXT_FILE).exists() else []
    files = files or _from_variable("AGENTIC_ORCHESTRATOR_CONTEXT_FILE")
    text = (
        read_text(files[0], MAX_TEXT_BYTES, problems) if files else variable("AGENTIC_ORCHESTRATOR_CONTEXT")
    )
    return (text or "").strip()


def _from_variable(name: str) -> list[Path]:
    return _existing(variable(name), name)


def _existing(written: str | None, source: str) -> list[Path]:
    paths = [Path(part).expanduser() for part in path_list(written)]
    for path in paths:
        if not path.exists():
            raise UserError(
                f"{source} names {path}, which does not exist. Relative paths start at {Path.cwd()}."
            )
    return paths


def _distinct(paths: Iterable[Path]) -> list[Path]:
    return list(dict.fromkeys(path.resolve() for path in paths))
