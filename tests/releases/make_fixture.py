"""Makes a release's fixture by running that commit. scripts/make-release-fixture calls it."""

import argparse
import io
import json
import os
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.releases import surface
from tests.releases.fixtures import DUMP, FORMATS, RECORD, Fixture, migration_digests, working
from tests.releases.history import History
from tests.releases.installation import TODAY, Checkout, Installation
from tests.releases.recorded_calls import read_everything
from tests.support.postgres import Postgres


def make(commit, fixture, scratch):
    checkout = _install(commit, scratch / "release")
    with Postgres() as postgres, Installation(checkout, scratch / "postgres", postgres.new_database()) as it:
        _record(History(it).make())
        _dump(postgres, it)
        _archive(it.folder, fixture.archive("postgres"))
    with Installation(checkout, scratch / "sqlite") as it:
        _record(history := History(it).make())
        with closing(sqlite3.connect(it.folder / ".tackroom/tackroom.sqlite3")) as database:
            # Deleted leases name the host, and stay in free pages until this is done.
            database.execute("VACUUM")
        _archive(it.folder, fixture.archive("sqlite"))
        lines = surface.general_lines(history) | surface.queue_lines(history)
    with fixture.opened(scratch / "copy", checkout=checkout) as it, working(it):
        lines |= surface.failed_schedule_lines(it)
    _write(fixture.surface, sorted(lines))
    _write(fixture.migrations, migration_digests(checkout.root))
    _write(fixture.folder / "commit.txt", [commit])


def _install(commit, root):
    """With the dependencies that the commit locked."""
    root.mkdir()
    subprocess.run(["tar", "-x", "-C", root], input=_git("archive", commit), check=True)
    sync = [os.environ["UV"], "sync", "--quiet", "--frozen", "--no-dev", "--python", sys.executable]
    subprocess.run(sync, cwd=root, check=True)
    return Checkout(root, str(root / ".venv/bin/python"))


def _git(*arguments):
    return subprocess.run(["git", *arguments], cwd=TODAY.root, stdout=subprocess.PIPE, check=True).stdout


def _record(history):
    with history.it.serving():
        replies = read_everything(history.it, history.facts)
    history.it.end_commands()
    recorded = {call: {"code": reply.code, "json": reply.json} for call, reply in replies.items()}
    _write(history.it.folder / RECORD, [json.dumps({"facts": history.facts, "replies": recorded}, indent=1)])


def _dump(postgres, it):
    path = it.folder / DUMP
    postgres.client("pg_dump", "--no-owner", f"--file={path}", it.variables["TACKROOM_DATABASE_URL"])
    # An older psql does not know these two commands.
    path.write_bytes(re.sub(rb"(?m)^\\(un)?restrict .*\n", b"", path.read_bytes()))


def _archive(folder, target):
    own_names = [str(TODAY.root), f"{Path.home()}/", sys.base_prefix + "/", f" on {socket.gethostname()}"]
    own = re.compile(b"|".join(re.escape(name.encode()) + rb"\b" for name in own_names))
    with tarfile.open(target, "w:xz") as archive:
        for path in sorted(folder.rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts:
                content = path.read_bytes()
                if found := own.search(content):
                    sys.exit(f"error: {path.name} holds {found[0]!r}, which names this machine.")
                # A new entry has no owner and no time.
                entry = tarfile.TarInfo(path.relative_to(folder).as_posix())
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))


def _write(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def main():
    parser = argparse.ArgumentParser("scripts/make-release-fixture")
    parser.add_argument("commit", metavar="COMMIT")
    parser.add_argument("format", metavar="FORMAT", type=int, help="the number of the new folder")
    options = parser.parse_args()
    if (target := FORMATS / f"format-{options.format}").exists():
        parser.error(f"{target.name} exists, and a released fixture is never made again.")
    commit = _git("rev-parse", "--verify", f"{options.commit}^{{commit}}").decode().strip()
    # The folder of a pack is stored, so it must be one that says nothing about this machine.
    with TemporaryDirectory(prefix="tackroom-", dir="/tmp") as scratch:
        (draft := Path(scratch, "fixture")).mkdir()
        make(commit, Fixture(draft), Path(scratch))
        shutil.copytree(draft, target)
    print(f"Wrote {target.relative_to(TODAY.root)}.")


if __name__ == "__main__":
    main()
