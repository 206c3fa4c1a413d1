"""Finding packs and catalogs from flags, variables and the folders beside them."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from evals_app.packs.catalogs.agents import CatalogAgent
from evals_app.packs.catalogs.reader import Entry, Listed, read_catalogs
from evals_app.packs.catalogs.schema import AgentEntry, McpEntry
from evals_app.packs.files import entries, read_text
from evals_app.packs.limits import MAX_TEXT_BYTES
from evals_app.packs.loader import MANIFEST, PackSource, load_pack
from evals_app.packs.problems import Problem, Problems, shown
from harnesses_app.lib.environment import path_list, variable
from harnesses_app.lib.errors import UserError, suggest
from harnesses_app.lib.frozen import Frozen
from harnesses_app.runtime.mcp_servers import McpServer

SHIPPED_EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
CONTEXT_FILE = "orchestrator-context.md"


class Sources(Frozen):
    """The folders and catalogs to read, as the user wrote them in flags."""

    harness_dirs: list[str] = []
    example: str | None = None
    agent_catalog: str | None = None
    mcp_catalog: str | None = None


@dataclass
class Library:
    """The packs, agents and MCP servers that were found.

    Each pack keeps its own problems. Those of all other files are in `problems`.
    """

    roots: list[Path] = field(default_factory=list)
    packs: list[PackSource] = field(default_factory=list)
    agents: dict[str, CatalogAgent] = field(default_factory=dict)
    # Those of `problems` that lie in one agent's entry. Such an entry may be missing from `agents`.
    agent_errors: dict[str, list[Problem]] = field(default_factory=dict)
    mcp_servers: dict[str, McpServer] = field(default_factory=dict)
    domain_context: str = ""
    # For each agent that has two packs, the error that the later pack has for it.
    shared_agents: dict[str, Problem] = field(default_factory=dict)
    problems: Problems = field(default_factory=Problems)


def discover(sources: Sources, *, may_be_empty: bool = False, with_packs: bool = True) -> Library:
    """Find and read all packs and catalogs. Mistakes in files are collected in the result, not raised."""
    example = find_example(sources.example) if sources.example else None
    roots = _roots(sources, example, may_be_empty=may_be_empty)
    library = Library(roots)
    if with_packs:
        for root in roots:
            library.packs += [load_pack(folder) for folder in pack_folders(root, library.problems)]
    _refuse_shared_agents(library)
    _read_catalogs(library, sources, roots)
    library.domain_context = _domain_context(example, library.problems)
    if not (library.packs or library.problems.errors or may_be_empty):
        raise UserError(
            f"There are no packs in {', '.join(map(shown, roots))}. A pack is a folder with {MANIFEST} "
            "and scenarios/. Run `tackroom init` to make one."
        )
    return library


def watched_paths(sources: Sources) -> list[Path]:
    """Every file and folder that `discover` would look in."""
    example = find_example(sources.example) if sources.example else None
    roots = _roots(sources, example, may_be_empty=True)
    variables = (
        "AGENTIC_AGENT_PROVIDERS_CATALOG",
        "AGENTIC_EXTRA_AGENT_PROVIDERS_CATALOG_DIRS",
        "AGENTIC_EXTRA_MCP_PROVIDERS_PATH",
    )
    named = [sources.agent_catalog, sources.mcp_catalog, *map(variable, variables)]
    paths = list(roots)
    for name in ("agent_providers", "mcp_providers"):
        paths += [Path("config", name), *_beside(roots, name)]
    for written in named:
        paths += paths_in(written)
    return paths


def find_example(name: str) -> Path:
    """The folder of the example with this name. One in ./examples/verticals wins over a shipped one."""
    homes = [home for home in (Path.cwd() / "examples" / "verticals", SHIPPED_EXAMPLES) if home.is_dir()]
    examples = {
        path.name: path
        for home in reversed(homes)
        for path in home.iterdir()
        if (path / "harnesses").is_dir()
    }
    examples |= {
        f"{outer}/{root.parent.name}": root.parent
        for outer, home in examples.items()
        for root in home.glob("*/harnesses")
    }
    if name not in examples:
        raise UserError(f'There is no example named "{name}" that has packs. {suggest(name, examples)}')
    return examples[name]


def _roots(sources: Sources, example: Path | None, *, may_be_empty: bool) -> list[Path]:
    """The folders that hold packs: those that flags and variables name, or else ./harnesses."""
    refuse_blank_roots(sources.harness_dirs)
    roots = [path for written in sources.harness_dirs for path in _existing(written, "--harness-dir")]
    if example:
        roots.append(example / "harnesses")
    roots += _from_variable("AGENTIC_EXTRA_AGENT_HARNESS_DIRS")
    if not (roots or may_be_empty or Path("harnesses").is_dir()):
        raise UserError(
            "There is no ./harnesses folder. Run `tackroom init` to make one, name yours with "
            "--harness-dir, or try --example support."
        )
    return _distinct(roots or [Path("harnesses")])


def refuse_blank_roots(harness_dirs: list[str]) -> None:
    if any(not written.strip() for written in harness_dirs):
        raise UserError("--harness-dir is blank. Give it the folder that holds your packs.")


def paths_in(written: str | None) -> list[Path]:
    """The paths that a flag or a variable lists. A `~name` that is nobody's home stays as it is."""
    return [Path(os.path.expanduser(part)) for part in path_list(written)]


def pack_folders(root: Path, problems: Problems) -> list[Path]:
    """List the packs in `root`, and report folders that look like packs but would not run."""
    if not root.exists():
        return []
    if (root / MANIFEST).exists():
        return [root]
    folders = []
    for folder in entries(root, problems):
        if not folder.exists():
            problems.error(folder, None, "this is a link to something that is gone. Fix it, or remove it.")
        if not folder.is_dir():
            continue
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
        elif nested := next(folder.glob(f"*/{MANIFEST}"), None):
            problems.warning(
                nested, None, f"this pack is too deep to run. Add --harness-dir {shown(folder)}."
            )
    return folders


def _refuse_shared_agents(library: Library) -> None:
    first: dict[str, PackSource] = {}
    for source in library.packs:
        other = first.setdefault(source.pack.agent_id, source)
        if other is not source:
            message = f'the agent "{source.pack.agent_id}" already has a pack, in {shown(other.folder)}. Merge them.'
            problem = Problem(*source.manifest.place(("agent_provider_id",)), message, is_error=True)
            source.problems.extend([problem])
            library.shared_agents[source.pack.agent_id] = problem


def _read_catalogs(library: Library, sources: Sources, roots: list[Path]) -> None:
    main = _existing(sources.agent_catalog, "--agent-providers-catalog") or _from_variable(
        "AGENTIC_AGENT_PROVIDERS_CATALOG"
    )
    extra = _from_variable("AGENTIC_EXTRA_AGENT_PROVIDERS_CATALOG_DIRS")
    library.agents = _catalog(
        "agent_providers", AgentEntry, main, extra, roots, library.problems, library.agent_errors
    )
    main = _existing(sources.mcp_catalog, "--mcp-providers-catalog")
    extra = _from_variable("AGENTIC_EXTRA_MCP_PROVIDERS_PATH")
    servers = _catalog("mcp_providers", McpEntry, main, extra, roots, library.problems, {})
    library.mcp_servers = {name: _mcp_server(listed) for name, listed in servers.items()}


def _catalog(
    name: str,
    schema: type[Entry],
    main: list[Path],
    extra: list[Path],
    roots: list[Path],
    problems: Problems,
    errors_by_id: dict[str, list[Problem]],
) -> dict[str, Listed[Entry]]:
    default = Path("config", name)
    if not main and default.exists():
        main = [default]
    named = _distinct(main + extra)
    beside = [path for path in _beside(roots, name) if path not in named]
    shipped = [path for path in beside if path.is_relative_to(SHIPPED_EXAMPLES)]
    found: dict[str, Listed[Entry]] = {}
    # What the user named wins over what was found, and anything of theirs over an example's.
    for paths in (shipped, [path for path in beside if path not in shipped], named):
        found |= read_catalogs(paths, schema, (name, "providers"), problems, errors_by_id)
    return found


def usual_folders(library: Library, name: str) -> list[Path]:
    """The folders of this name that are read without being named: in config/, and beside a root."""
    return _distinct([*_beside(library.roots, name), *filter(Path.is_dir, [Path("config", name)])])


def _mcp_server(listed: Listed[McpEntry]) -> McpServer:
    entry = listed.entry
    fields = entry.model_dump(
        include={"id", "description", "required_env", "required_env_any", "timeout_s"}, exclude_none=True
    )
    if entry.stdio:
        folder = entry.stdio.cwd and str((listed.document.path.parent / entry.stdio.cwd).resolve())
        return McpServer(**fields, **entry.stdio.model_dump() | {"cwd": folder})
    if entry.streamable_http:
        return McpServer(**fields, urls=[entry.streamable_http.url], headers=entry.streamable_http.headers)
    return McpServer(**fields, urls=[*filter(None, [entry.ref]), *entry.refs])


def _beside(roots: list[Path], name: str) -> list[Path]:
    """The folders with this name that lie next to a folder of packs."""
    homes = [root.parent.parent if (root / MANIFEST).exists() else root.parent for root in roots]
    return _distinct(home / name for home in homes if (home / name).is_dir())


def _domain_context(example: Path | None, problems: Problems) -> str:
    text: str | None
    if example and (example / CONTEXT_FILE).exists():
        text = read_text(example / CONTEXT_FILE, MAX_TEXT_BYTES, problems)
    elif files := _from_variable("AGENTIC_ORCHESTRATOR_CONTEXT_FILE"):
        text = read_text(files[0], MAX_TEXT_BYTES, problems)
    else:
        text = variable("AGENTIC_ORCHESTRATOR_CONTEXT")
    return (text or "").strip()


def _from_variable(name: str) -> list[Path]:
    return _existing(variable(name), name)


def _existing(written: str | None, source: str) -> list[Path]:
    paths = paths_in(written)
    for path in paths:
        if not path.exists():
            raise UserError(
                f"{source} names {path}, which does not exist. Relative paths start at {Path.cwd()}."
            )
    return paths


def _distinct(paths: Iterable[Path]) -> list[Path]:
    return list(dict.fromkeys(path.resolve() for path in paths))
