"""Importing a promptfoo config into a folder: all of its files or none, and never over another."""

import os
import shlex
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from evals_app.packs.catalogs.reader import read_catalogs
from evals_app.packs.catalogs.schema import AgentEntry
from evals_app.packs.limits import MAX_ARMS
from evals_app.packs.loader import load_pack
from evals_app.packs.problems import MAX_SHOWN, Problem, listing, shown
from evals_app.packs.promptfoo.project import Project, convert, experiment_command
from evals_app.packs.promptfoo.source import DATA_SUFFIXES, Source
from harnesses_app.lib.errors import Conflict, UserError
from harnesses_app.lib.text import counted


@dataclass
class Imported:
    project: Project
    folder: Path
    # What keeps the written project from loading.
    errors: list[Problem]

    @property
    def report(self) -> str:
        project = self.project
        written = f"{counted(project.cases, 'case')} in {counted(project.scenarios, 'scenario')}"
        paragraphs = [
            f"Wrote {written}, and {counted(len(project.agent_ids), 'agent')}, to {shown(self.folder)}."
        ]
        if project.notes:
            notes = project.notes[:MAX_SHOWN]
            if len(project.notes) > MAX_SHOWN:
                notes.append(f"… and {len(project.notes) - MAX_SHOWN:,} more")
            paragraphs.append(_indented("Notes:", notes))
        if self.errors:
            heading = (
                f"The project does not load until you have settled {counted(len(self.errors), 'point')}:"
            )
            paragraphs.append(_indented(heading, listing(self.errors)))
        return "\n\n".join([*paragraphs, *self._next_steps()])

    def _next_steps(self) -> list[str]:
        agent_ids, repeat = self.project.agent_ids, self.project.repeat
        flags = f" --repeat {repeat}" if repeat > 1 else ""
        commands = [] if self.folder == Path.cwd() else [f"cd {shlex.quote(shown(self.folder))}"]
        if self.errors:
            commands.append("tackroom validate")
        commands.append(f"tackroom run{flags}")
        if len(agent_ids) == 1:
            return [_indented("Next:", commands)]
        arms = (
            f"the {len(agent_ids)} arms"
            if len(agent_ids) <= MAX_ARMS
            else f"the first {MAX_ARMS} arms, which is the most at a time"
        )
        return [
            _indented(f"To run the first arm, {agent_ids[0]}:", commands),
            _indented(f"To compare {arms}:", [experiment_command(agent_ids) + flags]),
        ]


def _indented(heading: str, lines: list[str]) -> str:
    return "\n  ".join([heading, *lines])


def import_config(config: Path, folder: Path) -> Imported:
    config, folder = (Path(os.path.abspath(path)) for path in (config, folder))  # noqa: PTH100 (links stay as named)
    if not os.path.isfile(config):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        raise UserError(f"{shown(config)} is not a file. Name the config, such as promptfooconfig.yaml.")
    if config.suffix not in DATA_SUFFIXES:
        raise UserError(
            f"{shown(config)} is not YAML or JSON, and an import runs no code. Write the config in one of those."
        )
    project = convert(Source(config))
    pack = Path("harnesses", project.name)
    agents = [Path("agent_providers", f"{agent_id}.yaml") for agent_id in project.agent_ids]
    _write(project, folder, [*agents, pack])
    problems = load_pack(folder / pack).problems
    read_catalogs([folder / agent for agent in agents], AgentEntry, (), problems, {})
    return Imported(project, folder, problems.errors)


def _write(project: Project, folder: Path, entries: list[Path]) -> None:
    """The files are written to a hidden folder first. The pack moves last, so nothing half-written can run."""
    for entry in entries:
        if os.path.lexists(folder / entry):
            raise Conflict(
                f"{shown(folder / entry)} already exists, so nothing was written. Give --out another folder."
            )
    homes = [folder / "agent_providers", folder / "harnesses", folder, *folder.parents]
    new_folders = [home for home in homes if not os.path.lexists(home)]
    moved: list[Path] = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".import-", dir=folder) as hidden:
            for name, content in project.files.items():
                Path(hidden, name).parent.mkdir(parents=True, exist_ok=True)
                Path(hidden, name).write_bytes(content)
            for entry in entries:
                (folder / entry).parent.mkdir(exist_ok=True)
                Path(hidden, entry).rename(folder / entry)
                moved.append(folder / entry)
    except BaseException as error:
        _remove(moved, new_folders)
        if isinstance(error, OSError):
            raise UserError(
                f"{shown(folder)} cannot be written: {error.strerror}. Give --out another place."
            ) from None
        raise


def _remove(moved: list[Path], new_folders: list[Path]) -> None:
    for path in moved:
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)
    for home in new_folders:
        with suppress(OSError):
            home.rmdir()
