"""The throughput of one worker and of four, on real PostgreSQL and Redis."""

import os
import time

from tests.benchmarks.measurements import model_server, target, write_pack
from tests.support.postgres import Postgres
from tests.support.project import Project
from tests.support.redis import Redis
from tests.support.team import Team

TRIALS = 2000


def run(scratch):
    project = Project(write_pack(scratch / "project", TRIALS), None)
    os.environ["TACKROOM_HOME"] = str(scratch / "home")
    with model_server() as environment, Postgres() as postgres, Redis() as redis:
        team = Team(project, postgres, redis)
        team.variables |= environment(1000)
        try:
            server, rates = team.serve(), {}
            for count, more in ((1, 1), (4, 3)):
                for _ in range(more):
                    team.worker()
                started = time.perf_counter()
                assert (
                    server.ended(server.run(pack="bench", concurrency=16), timeout_s=600)["passed"] == TRIALS
                )
                rates[count] = TRIALS / (wall_s := time.perf_counter() - started)
                print(
                    f"{TRIALS:,} trials at 1 s on {count} worker(s): {wall_s:.1f} s, {rates[count]:.1f} a second"
                )
        finally:
            project.stop_processes()
    yield target("throughput of four workers over one", rates[4] / rates[1], 3.5, at_least=True)
