"""The PostgreSQL backend's parts, in this process and with short times."""

import secrets
import threading
import time

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from harnesses_app.core.postgres import pool as pool_module
from harnesses_app.core.postgres import watchdog
from harnesses_app.core.postgres.pool import Pool
from tests.support.relay import Relay
from tests.support.waiting import wait_for

LOCK = "SELECT * FROM things FOR UPDATE"


@pytest.fixture
def url(postgres, monkeypatch):
    short = {"CHECK_EVERY_S": 0.05, "FROZEN_S": 1, "LOST_AFTER_CHECKS": 10, "ANSWER_S": 1, "CONNECT_S": 2}
    for name, value in short.items():
        monkeypatch.setattr(watchdog, name, value)
    url = postgres.new_database()
    with psycopg.connect(url) as database:
        database.execute("CREATE TABLE things AS SELECT 1 AS id")
    return url


@pytest.fixture
def watched_pool():
    pools = []

    def start(url, size=4):
        pools.append(Pool(conninfo_to_dict(url) | {"options": "-c lock_timeout=20s"}, size))
        watchdog.Watchdog(pools[-1]).start()
        return pools[-1]

    yield start
    for pool in pools:
        pool.close_idle()
        for use in pool.uses():
            pool.discard(use.connection)


def silent_connection(url):
    """One of another Tackroom process, which has no watchdog and so seems frozen."""
    return psycopg.connect(url, application_name=f"tackroom-1-{secrets.token_hex(4)}-1")


def stops_between_statements(connection):
    connection.execute(LOCK)


def stops_in_a_pipeline(connection):
    connection.pgconn.enter_pipeline_mode()
    connection.pgconn.send_query_params(LOCK.encode(), None)
    connection.pgconn.send_flush_request()
    connection.pgconn.flush()
    connection.pgconn.get_result()


def stops_reading_a_reply(connection):
    connection.execute(LOCK)
    connection.pgconn.send_query(b"SELECT repeat('x', 1000000) FROM generate_series(1, 100)")


@pytest.mark.parametrize("stop", [stops_between_statements, stops_in_a_pipeline, stops_reading_a_reply])
def test_the_locks_of_a_silent_process_are_freed(url, watched_pool, stop):
    stop(frozen := silent_connection(url))
    waiter = watched_pool(url).take()
    with pytest.raises(psycopg.errors.LockNotAvailable):
        waiter.execute(f"{LOCK} NOWAIT")
    waiter.rollback()
    assert waiter.execute(LOCK).fetchall() == [(1,)]
    frozen.close()


def test_busy_processes_and_other_programs_keep_their_transactions(url, watched_pool):
    pool = watched_pool(url)
    computing, querying = pool.take(), pool.take()
    with psycopg.connect(url, application_name="pg_dump") as stranger, silent_connection(url) as idle:
        stranger.execute("SELECT * FROM things")
        computing.execute(LOCK)
        querying.execute("SELECT pg_sleep(1.5)")
        time.sleep(1.5)
        for connection in (computing, querying, stranger, idle):
            assert connection.execute("SELECT 1").fetchone() == (1,)


def test_a_statement_that_the_network_loses_fails_and_frees_its_locks(url, watched_pool, postgres):
    with Relay(postgres) as relay:
        pool = watched_pool(relay.url_for(url))
        (unlucky := pool.take()).execute(LOCK)
        relay.cut_one_at(b"never arrives")
        with pytest.raises(psycopg.OperationalError):
            unlucky.execute("SELECT 'never arrives'")
        assert pool.take().execute(LOCK).fetchall() == [(1,)]


def test_a_process_that_is_cut_off_stops_waiting_and_others_free_its_locks(url, watched_pool, postgres):
    with Relay(postgres) as relay:
        (cut_off := watched_pool(relay.url_for(url)).take()).execute(LOCK)
        relay.cut()
        with pytest.raises(psycopg.OperationalError):
            cut_off.execute("SELECT 1")
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(pool_module, "PROCESS_NAME", "tackroom-2-0123abcd")
            assert watched_pool(url).take().execute(LOCK).fetchall() == [(1,)]


def test_a_connection_is_used_again_only_if_it_is_open_and_outside_a_transaction(url, watched_pool):
    pool = watched_pool(url, size=1)
    pool.give_back(first := pool.take())
    assert pool.take() is first
    first.execute(LOCK)
    pool.give_back(first)
    pool.give_back(second := pool.take())
    assert second is not first
    with psycopg.connect(url) as operator:
        operator.execute("SELECT pg_terminate_backend(%s, 10000)", [second.info.backend_pid])
    assert pool.take().execute("SELECT 1").fetchone() == (1,)


def test_a_thread_that_ends_gives_up_its_connection_and_a_full_pool_says_so(url, watched_pool, monkeypatch):
    pool = watched_pool(url, size=1)
    (thread := threading.Thread(target=pool.take)).start()
    thread.join()
    wait_for(lambda: not pool.uses())
    pool.take()
    monkeypatch.setattr(pool_module, "WAIT_S", 0)
    with pytest.raises(psycopg.OperationalError, match="raise TACKROOM_DATABASE_CONNECTIONS"):
        pool.take()
