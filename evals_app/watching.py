"""Following the operator's files while the server runs."""

import logging
import os
from pathlib import Path

from evals_app.packs.discovery import Library, Sources, discover, watched_paths
from evals_app.syncing import sync_catalogs

logger = logging.getLogger(__name__)


class FileWatcher:
    def __init__(self, org_id: str, sources: Sources) -> None:
        self._org_id, self._sources = org_id, sources
        self._seen: object = None

    def sync_files(self) -> None:
        """Read the files again if any has changed. Raises UserError if a flag names something that is gone."""
        if (state := [_state_of(path) for path in watched_paths(self._sources)]) == self._seen:
            return
        library = discover(self._sources, may_be_empty=True, with_packs=False)
        sync_catalogs(self._org_id, library)
        self._seen = state
        _log_errors(library)


def _state_of(top: Path) -> list[tuple[str, int, int]]:
    files = (
        [top]
        if top.is_file()
        else [Path(folder, name) for folder, _, names in os.walk(top) for name in names]
    )
    return sorted(
        (str(file), (found := file.stat()).st_mtime_ns, found.st_size) for file in files if file.exists()
    )


def _log_errors(library: Library) -> None:
    for problem in library.problems.errors[:20]:
        logger.warning("%s", problem)
