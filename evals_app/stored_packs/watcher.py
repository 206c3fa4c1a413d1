"""Following the operator's files while the server runs."""

import logging
import os
from contextlib import suppress
from pathlib import Path

from django.db.models import Count, Sum

from evals_app.packs.catalogs.reader import prompt_path
from evals_app.packs.discovery import Library, Sources, discover, watched_paths
from evals_app.packs.problems import Problem
from evals_app.stored_packs.agents import sync_catalogs
from evals_app.stored_packs.sync import sync_packs
from harnesses_app.models import Agent, Harness, StoredCapability, StoredProvider

logger = logging.getLogger(__name__)


class FileWatcher:
    def __init__(self, org_id: str, sources: Sources) -> None:
        self._org_id, self._sources = org_id, sources
        self._seen: object = None
        self._logged: list[Problem] = []
        # Code, data and prompts may lie outside the watched folders.
        self._named_files: set[Path] = set()

    def sync_files(self) -> None:
        """Read the files again if any has changed. Raises UserError if a flag names something that is gone."""
        paths = [*watched_paths(self._sources), *sorted(self._named_files)]
        state = [_state_of(path) for path in paths], self._state_of_definitions()
        if state == self._seen:
            return
        library = discover(self._sources, may_be_empty=True)
        # A file is still watched while it is missing, when nothing in the library names it.
        self._named_files.update(_prompt_files(library), *(source.named_files for source in library.packs))
        sync_catalogs(self._org_id, library)
        sync_packs(self._org_id, library)
        if (errors := _errors(library)) != self._logged:
            for problem in errors[:20]:
                logger.warning("%s", problem)
        self._seen, self._logged = state, errors

    def _state_of_definitions(self) -> list[object]:
        """A pack may be waiting for an agent or a harness that someone is about to make."""
        return [
            *(kind.objects.filter(org=self._org_id).aggregate(Sum("revision")) for kind in (Harness, Agent)),
            StoredCapability.objects.filter(org=self._org_id).aggregate(Count("pk")),
            StoredProvider.objects.filter(org=self._org_id).aggregate(Count("pk")),
        ]


def _prompt_files(library: Library) -> list[Path]:
    named = ((agent.document, agent.written.get("system_prompt_file")) for agent in library.agents.values())
    return [prompt_path(document, written) for document, written in named if written]


def _state_of(top: Path) -> list[tuple[str, int, int]]:
    """The name, time of change and size of each file at or under a path."""
    files = [Path(folder, name) for folder, _, names in os.walk(top) for name in names]
    states = []
    for file in [top] if top.is_file() else files:
        # An editor's temporary file may be gone by now.
        with suppress(OSError):
            found = file.stat()
            states.append((str(file), found.st_mtime_ns, found.st_size))
    return sorted(states)


def _errors(library: Library) -> list[Problem]:
    return [*library.problems.errors, *(error for pack in library.packs for error in pack.problems.errors)]
