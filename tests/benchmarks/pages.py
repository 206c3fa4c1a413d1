"""Every page and list with 10,000 and with 1,000,000 stored trials, on SQLite and PostgreSQL."""

import json
import os
import subprocess
import sys

from tests.benchmarks.measurements import target
from tests.support.postgres import Postgres
from tests.support.project import ROOT

SIZES = (10_000, 1_000_000)


def run(scratch):
    with Postgres() as postgres:
        for database in ("SQLite", "PostgreSQL"):
            environments = [
                os.environ
                | {
                    "TACKROOM_HOME": str(scratch / f"{database}-{size}"),
                    "DJANGO_SETTINGS_MODULE": "console.settings",
                }
                | {"TACKROOM_DATABASE_URL": postgres.new_database() if database == "PostgreSQL" else ""}
                for size in SIZES
            ]
            for size, environment in zip(SIZES, environments, strict=True):
                _step(environment, "fill", str(size))
            # In turns, and the best of each, so that a slow moment of the machine counts against neither.
            rounds = [
                [json.loads(_step(environment, "time")) for environment in environments] for _ in range(2)
            ]
            small, large = (
                {name: min(r[side][name] for r in rounds) for name in rounds[0][side]} for side in (0, 1)
            )
            print(f"{database}: ms and queries with {SIZES[0]:,} trials, then with {SIZES[1]:,}")
            for name in small:
                print(
                    f"  {name:<24}{small[name][0]:7.1f}{small[name][1]:4}{large[name][0]:9.1f}{large[name][1]:4}"
                )
            yield target("worst ratio of times", max(large[name][0] / small[name][0] for name in small), 2)
            yield target(
                "pages whose queries grew", sum(large[name][1] != small[name][1] for name in small), 0
            )
            yield target("slowest page, ms", max(ms for ms, _ in large.values()), 100)


def _step(environment, *arguments):
    command = [sys.executable, "-m", "tests.benchmarks.stored_history", *arguments]
    return subprocess.run(command, env=environment, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
