"""How many connections real processes open to PostgreSQL."""

import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.support.model_server import Says
from tests.support.waiting import wait_for


@pytest.mark.slow
@pytest.mark.parametrize(("setting", "limit"), [("", 20), ("4", 4)])
def test_turns_runs_and_requests_share_a_limited_number(serve, postgres, processes, model, setting, limit):
    processes.matrix(2)
    model.agent = Says("yes", gate=threading.Event())
    url = postgres.new_database()
    server = serve(TACKROOM_DATABASE_URL=url, TACKROOM_DATABASE_CONNECTIONS=setting)
    others = "SELECT count(*) - 1 FROM pg_stat_activity WHERE datname = current_database() AND usename <> ''"
    counts = []

    def chat(_):
        server.send(session := server.session())
        return session

    with psycopg.connect(url, autocommit=True) as database, ThreadPoolExecutor(32) as threads:

        def has_calls_in_flight(wanted):
            counts.append(database.execute(others).fetchone()[0])
            return len(model.in_flight) == wanted

        runs, sessions = threads.map(lambda _: server.run(), range(8)), threads.map(chat, range(32))
        wait_for(lambda: has_calls_in_flight(32 + 8 * 2), 60)
        model.agent.gate.set()
        wait_for(lambda: has_calls_in_flight(0))
    assert [server.ended(run)["passed"] for run in runs] == [2] * 8
    assert [server.turn_ends(session)[0]["type"] for session in sessions] == ["turn.completed"] * 32
    assert max(counts) <= limit


@pytest.mark.slow
def test_the_options_in_the_url_are_kept(processes, postgres):
    url = postgres.new_database() + "?options=-c%20lock_timeout%3D7s&application_name=mine"
    query = "SELECT current_setting('lock_timeout'), current_setting('application_name')"
    code = f'from django.db import connection; print(*connection.cursor().execute("{query}").fetchone())'
    words = processes.process("shell", "--no-imports", "-c", code, TACKROOM_DATABASE_URL=url).out.split()
    assert (words[0], words[-1]) == ("7s", "mine")


def test_too_few_connections_are_refused(processes):
    refused = processes.process("stats", TACKROOM_DATABASE_CONNECTIONS="3")
    assert refused.code == 2 and "TACKROOM_DATABASE_CONNECTIONS is 3. Set it to 4 or more" in refused.err
