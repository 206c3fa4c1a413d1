"""The dotfile in a pack's folder that says what the folder held after its last pull or push."""

import json
from pathlib import Path

from pydantic import ValidationError

from evals_app.management.pack_transfer.history import Etags, History, digest_of_files
from evals_app.packs.files import read_text
from evals_app.packs.limits import MAX_PACK_BYTES
from evals_app.packs.problems import Problems
from harnesses_app.lib.frozen import Frozen

BASE_FILE = ".tackroom-base.json"


class BaseFile(Frozen):
    pack: str
    # The folder's name. A copy under another name may be meant as another pack.
    folder: str
    revision: int
    # Of that revision's files. Another console may have a revision with the same number.
    digest: str
    # A push leaves the folder as it is, so the folder can be behind the revision that the push made.
    differences: dict[str, str | None] = {}
    # By path, the folder's side of each file that the push merged. The console has only the result.
    texts: dict[str, str] = {}

    def files(self, history: History) -> Etags | None:
        """None if the file was written for another console, or for a pack that has since been deleted."""
        files = history.files_at(self.revision)
        if self.revision > history.latest or digest_of_files(files) != self.digest:
            return None
        return {path: etag for path, etag in (files | self.differences).items() if etag}

    def as_bytes(self) -> bytes:
        return json.dumps(self.model_dump(exclude_defaults=True), indent=2).encode() + b"\n"


def read_base_file(folder: Path) -> BaseFile | None:
    """None if it is missing or damaged, as it is when git has left conflict markers in it."""
    path = folder / BASE_FILE
    if path.is_symlink():
        return None
    try:
        return BaseFile.model_validate_json(read_text(path, MAX_PACK_BYTES, Problems()) or "")
    except ValidationError:
        return None
