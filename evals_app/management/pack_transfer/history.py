"""What each file of a pack has held in the console."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from evals_app.packs.pack import digest_of
from evals_app.stored_packs.revision_history import RevisionSummary

# Each file's ETag, by its path.
Etags = dict[str, str]


class Step(NamedTuple):
    """A revision that changed a file. The ETag is None if it deleted the file."""

    number: int
    etag: str | None
    source: str

    @property
    def is_from_folder(self) -> bool:
        return self.source in ("files", "upload", "push")


class History:
    def __init__(self, revisions: Iterable[RevisionSummary]) -> None:
        by_number = {revision.number: revision for revision in revisions}
        self.latest = max(by_number, default=0)
        self._steps: dict[str, list[Step]] = defaultdict(list)
        for number, revision in sorted(by_number.items()):
            for change in revision.changes:
                self._steps[change.path].append(Step(number, change.etag, revision.source))
        self.files = self.files_at(self.latest)

    def steps(self, path: str) -> list[Step]:
        """Oldest first."""
        return self._steps.get(path, [])

    def files_at(self, number: int) -> Etags:
        files = {}
        for path, steps in self._steps.items():
            etags = [step.etag for step in steps if step.number <= number]
            if etags and etags[-1]:
                files[path] = etags[-1]
        return files

    def paths_kept_or_deleted(self) -> list[str]:
        """The paths that the console has, or that a person deleted.

        A file that left with a sync of the server's folder is not listed. It may still be there, with nothing that reads it.
        """
        last_steps = {path: steps[-1] for path, steps in self._steps.items()}
        return [
            path for path, step in last_steps.items() if step.etag or step.source not in ("files", "merge")
        ]

    def has_held(self, path: str, etag: str) -> bool:
        return any(step.etag == etag for step in self.steps(path))


def digest_of_files(files: Etags) -> str:
    return digest_of(json.dumps(sorted(files.items())))
