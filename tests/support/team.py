"""A team's installation: PostgreSQL, Redis, a server with no worker inside, and workers."""

import os

import psycopg

from tests.support.api import QUIET, Server, drain


class Team:
    def __init__(self, project, postgres, redis):
        self.project, self.postgres, self.redis = project, postgres, redis
        self.variables = {
            "TACKROOM_DATABASE_URL": postgres.new_database(),
            "TACKROOM_REDIS_URL": redis.url,
            "TACKROOM_SECRET_KEY": "one key for every process",
            "TACKROOM_MODEL": "openai/tested",
        }
        self._homes = 0

    def connect(self, **changes):
        return psycopg.connect(self.variables["TACKROOM_DATABASE_URL"], autocommit=True, **changes)

    def serve(self, **variables):
        return Server(self.project, "--no-worker", **self.variables | variables)

    def worker(self, **variables):
        """With a data folder of its own, as on another machine: only a lease's time tells that it died."""
        self._homes += 1
        home = {"TACKROOM_HOME": f"{os.environ['TACKROOM_HOME']}-{self._homes}"}
        process = self.project.start("worker", **QUIET | self.variables | home | variables)
        assert "ready" in (said := process.stderr.readline()), said
        process.log = drain(process.stderr)
        return process
