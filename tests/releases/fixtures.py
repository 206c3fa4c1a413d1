"""The folders in formats/, each of which holds what one release stored and offered."""

import hashlib
import json
import tarfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.releases.corrections import correct
from tests.releases.installation import HERE, TODAY, Installation

FORMATS = HERE / "formats"
RECORD, DUMP = "record.json", "dump.sql"


class Fixture(NamedTuple):
    folder: Path

    @property
    def surface(self):
        return self.folder / "surface.txt"

    @property
    def migrations(self):
        return self.folder / "migrations.txt"

    def archive(self, database):
        return self.folder / f"{database}.tar.xz"

    @contextmanager
    def opened(self, folder, postgres=None, checkout=TODAY):
        """A copy in `folder`, with the release's `facts` and `recorded` replies as attributes."""
        with tarfile.open(self.archive("postgres" if postgres else "sqlite")) as archive:
            for member in archive:
                (path := folder / member.name).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(archive.extractfile(member).read())
        url = postgres and postgres.new_database()
        if postgres:
            options = ["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--single-transaction"]
            postgres.client(
                "psql", *options, f"--output={folder / 'psql.log'}", f"--file={folder / DUMP}", url
            )
        record = json.loads((folder / RECORD).read_bytes())
        with Installation(checkout, folder, url) as installation:
            installation.facts, installation.recorded = record["facts"], correct(record["replies"])
            installation.token = installation.facts["token"]
            yield installation


FIXTURES = [Fixture(folder) for folder in sorted(FORMATS.glob("format-*"))]


@contextmanager
def working(installation):
    """With a worker, once the webhook points at this installation's own receiver."""
    with installation.serving():
        path = f"/api/v1/webhooks/{installation.facts['webhook']}"
        moved = installation.request("PATCH", path, {"url": installation.receiver.url})
        assert moved.code == 200, moved
    with installation.serving_with_worker():
        yield


def migration_digests(root):
    """Lines as sha256sum writes them."""
    apps = (path.parent for path in root.glob("*/__init__.py") if path.parent.name != "tests")
    files = sorted(file for app in apps for file in app.rglob("migrations/[0-9]*.py"))
    return [
        f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.relative_to(root).as_posix()}"
        for file in files
    ]
