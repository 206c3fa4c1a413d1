"""Working out, from a command line, which packs are meant and which folder each of them has."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from evals_app.management.pack_transfer.base_file import read_base_file
from evals_app.packs.discovery import pack_folders, paths_in, refuse_blank_roots
from evals_app.packs.loader import MANIFEST
from evals_app.packs.problems import Problems, shown
from evals_app.packs.yaml_text.reader import read_yaml
from harnesses_app.lib.environment import variable
from harnesses_app.lib.errors import UserError, suggest
from harnesses_app.lib.text import quoted

USUAL_ROOT = "harnesses"


class Target(NamedTuple):
    agent_id: str
    folder: Path


def roots_from(harness_dirs: list[str]) -> list[Path]:
    """The folders of packs, as `run` finds them. For a pull, they need not exist yet."""
    refuse_blank_roots(harness_dirs)
    written = [*harness_dirs, variable("AGENTIC_EXTRA_AGENT_HARNESS_DIRS")]
    if roots := [path for each in written for path in paths_in(each)]:
        return roots
    return [Path()] if _is_pack(Path()) else [Path(USUAL_ROOT)]


def pull_targets(names: list[str], roots: list[Path], in_console: Mapping[str, str]) -> list[Target]:
    """`in_console` has the name of each pack's folder, by its agent's id."""
    if len(names) == 2 and names[0] in in_console:
        place = Path(names[1])
        is_agent = names[1] in in_console and names[1] != names[0] and not place.is_dir()
        if not is_agent and (_is_pack(place) or _is_free(place)):
            return [_named_target(names[0], place)]
        if not is_agent:
            names, roots = names[:1], [place]
    targets = [] if names else _everything(roots, in_console)
    for name in names:
        if name in in_console:
            targets.append(_place_for(name, roots, in_console))
        elif _is_pack(Path(name)):
            targets.append(Target(agent_of(Path(name)), Path(name)))
        elif Path(name).is_dir() or Path(name).name == USUAL_ROOT or name.endswith("/"):
            targets += _everything([Path(name)], in_console)
        elif Path(name).name in in_console:
            targets.append(Target(Path(name).name, Path(name)))
        else:
            raise _not_in_console(name, in_console)
    for target in targets:
        if target.agent_id not in in_console:
            raise _not_in_console(target.agent_id, in_console)
    return _distinct(targets)


def push_targets(names: list[str], roots: list[Path]) -> list[Target]:
    if len(names) == 2 and not Path(names[0]).is_dir() and Path(names[1]).is_dir():
        if _is_pack(Path(names[1])):
            return [_named_target(names[0], Path(names[1]))]
        names, roots = names[:1], [Path(names[1])]
    targets = [] if names else _packs_to_push(roots)
    for name in names:
        if _is_pack(Path(name)):
            targets.append(Target(agent_of(Path(name)), Path(name)))
        elif found := [target for target in _packs_in(roots, Problems()) if target.agent_id == name]:
            targets += found
        elif Path(name).is_dir():
            targets += _packs_to_push([Path(name)])
        else:
            known = [target.agent_id for target in _packs_in(roots, Problems())]
            raise UserError(
                f"{quoted(name)} is neither a folder nor the agent of a pack in {_listed(roots)}. "
                + suggest(name, known)
            )
    return _distinct(targets)


def agent_of(folder: Path) -> str:
    return _stated_agent(folder) or folder.resolve().name


def agent_in_manifest(folder: Path) -> str | None:
    manifest = read_yaml(folder / MANIFEST, Problems())
    written = manifest.data.get("agent_provider_id") if manifest and isinstance(manifest.data, dict) else None
    return str(written).strip() if written else None


def _stated_agent(folder: Path) -> str | None:
    """The agent that the manifest names, or else the one whose pack was pulled into this folder."""
    base = read_base_file(folder)
    pulled = base.pack if base and base.folder == folder.resolve().name else None
    return agent_in_manifest(folder) or pulled


def _named_target(agent_id: str, folder: Path) -> Target:
    stated = _stated_agent(folder)
    if stated not in (None, agent_id):
        raise UserError(
            f"{shown(folder)} holds the pack of {quoted(stated or '')}, not of {quoted(agent_id)}. Name another folder."
        )
    return Target(agent_id, folder)


def _everything(roots: list[Path], in_console: Mapping[str, str]) -> list[Target]:
    if all(map(_is_pack, roots)):
        return _packs_in(roots, Problems())
    if not in_console:
        raise UserError("The console has no pack with files to pull. Create one there, or push one.")
    at_hand = _packs_in(roots, Problems())
    return [_place_for(agent_id, roots, in_console, at_hand) for agent_id in in_console]


def _place_for(
    agent_id: str, roots: list[Path], in_console: Mapping[str, str], at_hand: list[Target] | None = None
) -> Target:
    """The folder that the pack already has under a root, or a new one under the first."""
    at_hand = _packs_in(roots, Problems()) if at_hand is None else at_hand
    found = _distinct([target for target in at_hand if target.agent_id == agent_id])
    if found:
        folder = found[0].folder
    else:
        # The name is the server's. Folders that start with a dot or an underscore are not read as packs.
        name = re.sub(r"[^\w .@+-]", "_", in_console[agent_id])[:200].lstrip("._ ").rstrip(". ")
        folder = next((root for root in roots if not _is_pack(root)), roots[0]) / (name or "pack")
        if taken := next(filter(_is_pack, [folder, folder.parent]), None):
            raise UserError(
                f"{shown(taken)} holds the pack of {quoted(agent_of(taken))}. "
                f"Name a folder for {quoted(agent_id)}: tackroom packs pull AGENT DIR."
            )
    if folder.is_symlink() and folder not in roots:
        raise UserError(f"{shown(folder)} is a link, which pull does not follow. Name the folder itself.")
    return Target(agent_id, folder)


def _packs_in(roots: list[Path], problems: Problems) -> list[Target]:
    return [Target(agent_of(folder), folder) for root in roots for folder in pack_folders(root, problems)]


def _packs_to_push(roots: list[Path]) -> list[Target]:
    """A folder that is nearly a pack is an error, since it would be left out without a word."""
    problems = Problems()
    targets = _packs_in(roots, problems)
    problems.check()
    if not targets or not all(root.is_dir() for root in roots):
        empty = [root for root in roots if not root.is_dir()] or roots
        raise UserError(f"There are no packs in {_listed(empty)}. Name a folder that holds {MANIFEST}.")
    return targets


def _distinct(targets: list[Target]) -> list[Target]:
    by_agent: dict[str, Target] = {}
    by_folder: dict[Path, Target] = {}
    for target in targets:
        folder = target.folder.resolve()
        other = by_agent.setdefault(target.agent_id, target)
        if other.folder.resolve() != folder:
            places = _listed([other.folder, target.folder])
            raise UserError(f"Two folders hold the pack of {quoted(target.agent_id)}: {places}. Name one.")
        if by_folder.setdefault(folder, target).agent_id != target.agent_id:
            raise UserError(
                f"Two packs would go into {shown(target.folder)}. Name a folder for each: tackroom packs pull AGENT DIR."
            )
    return list(by_agent.values())


def _is_pack(folder: Path) -> bool:
    return (folder / MANIFEST).exists()


def _is_free(place: Path) -> bool:
    """Whether a pack can go into this folder itself, and not into a new one under it."""
    is_empty = not place.is_dir() or all(entry.name.startswith(".") for entry in place.iterdir())
    was_pack = read_base_file(place) is not None
    return was_pack or (is_empty and place.name != USUAL_ROOT)


def _not_in_console(name: str, in_console: Mapping[str, str]) -> UserError:
    return UserError(f"The console has no files for a pack of {quoted(name)}. {suggest(name, in_console)}")


def _listed(folders: list[Path]) -> str:
    return ", ".join(map(shown, folders))
