"""A real PostgreSQL server in a temporary folder."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import psycopg
import pytest

from tests.support.waiting import free_port


class Postgres:
    def __enter__(self):
        found = shutil.which("initdb") or max(
            map(str, Path("/usr/lib/postgresql").glob("*/bin/initdb")), default=None
        )
        if not found:
            pytest.skip("PostgreSQL is not installed")
        self._programs = Path(found).resolve().parent
        self._folder = Path(tempfile.mkdtemp(prefix="tackroom-postgres-"))
        # It refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self._folder, self._user)
        self.port = free_port()
        self._numbers = count()
        self._call("initdb", "--username=tackroom", "--auth=trust", "--encoding=UTF8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c fsync=off"
        self._call("pg_ctl", "start", "--wait", "--log", str(self._folder / "log"), "-o", options)

    def stop(self):
        self._call("pg_ctl", "stop", "--wait", "--mode=fast")

    @contextmanager
    def on_another_port(self):
        """Start the stopped server where its clients do not find it, and stop it again."""
        usual, self.port = self.port, free_port()
        self.start()
        try:
            yield
        finally:
            self.stop()
            self.port = usual

    def new_database(self):
        """The URL of an empty database."""
        server, name = f"postgres://tackroom@127.0.0.1:{self.port}", f"tackroom_{next(self._numbers)}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def client(self, program, *arguments):
        """One of the programs that came with this server, so that their versions match."""
        subprocess.run([self._programs / program, *arguments], check=True)

    def _call(self, program, *arguments):
        command = [self._programs / program, "-D", self._folder / "data", *arguments]
        subprocess.run(command, user=self._user, cwd=self._folder, check=True, stdout=subprocess.DEVNULL)
