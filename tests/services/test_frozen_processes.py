"""Real processes that are frozen or cut off from PostgreSQL while they hold locks."""

import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from harnesses_app.core.data_folder import MIGRATION_LOCK_ID
from tests.support.model_server import Says
from tests.support.project import finish
from tests.support.relay import Relay
from tests.support.waiting import wait_for

WAITING = "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'"


@contextmanager
def frozen_at(team, table):
    """Gives a function that freezes a process inside its next transaction that writes to `table`."""
    with team.connect() as database, team.connect() as observer, database.transaction():
        database.execute(f"LOCK TABLE {table} IN SHARE MODE")

        def freeze(process):
            wait_for(lambda: observer.execute(WAITING).fetchone()[0])
            process.send_signal(signal.SIGSTOP)

        yield freeze


@pytest.mark.slow
def test_a_worker_that_is_frozen_in_a_commit_holds_up_no_run_or_turn(team, processes, model):
    processes.matrix(8)
    model.agent = Says("yes", gate=(first_answers := threading.Event()))
    server, frozen = team.serve(), team.worker(OPENAI_API_KEY="frozen")
    run = server.run(concurrency=2)
    wait_for(lambda: len(model.in_flight) == 2)
    # It then holds the rows of its run and of its pack.
    with frozen_at(team, "evals_app_casestats") as freeze:
        first_answers.set()
        freeze(frozen)
    team.worker(OPENAI_API_KEY="healthy")
    other_run, session = server.run(), server.session()
    server.send(session)
    assert server.turn_ends(session)[0]["type"] == "turn.completed"
    assert server.get(run)["waiting_reason"] is None
    assert server.ended(other_run, timeout_s=30)["passed"] == 8
    wait_for(lambda: server.get(run)["passed"] >= 4)
    frozen.send_signal(signal.SIGCONT)
    assert server.ended(run)["passed"] == 8 and frozen.poll() is None
    assert {stats["runs"] for stats in server.get("/user-harness-stats").values()} == {2}


@pytest.mark.slow
def test_a_command_that_is_frozen_in_a_commit_can_be_cancelled_with_no_worker(team, processes, model):
    processes.matrix(4)
    model.agent = Says("yes", gate=threading.Event())
    frozen = processes.start("run", "--concurrency", 1, **team.variables)
    wait_for(lambda: model.in_flight, 60)
    with frozen_at(team, "evals_app_trialdetail") as freeze:
        model.agent.gate.set()
        freeze(frozen)
    cancelled = finish(processes.start("runs", "cancel", "last", **team.variables), 40)
    assert cancelled.code == 0 and "is cancelled" in cancelled.out
    frozen.send_signal(signal.SIGCONT)
    assert finish(frozen).code == 3
    assert processes.process("runs", "list", "--json", **team.variables).json[0]["status"] == "cancelled"


@pytest.mark.slow
def test_a_process_that_is_frozen_while_it_migrates_holds_up_no_other(team, processes):
    with team.connect() as database:
        database.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK_ID])
        frozen = processes.start("stats", **team.variables)
        wait_for(lambda: database.execute(WAITING).fetchone()[0])
        frozen.send_signal(signal.SIGSTOP)
    assert finish(processes.start("stats", **team.variables), 60).code == 0


@pytest.mark.slow
def test_a_worker_that_is_cut_off_loses_its_trials_and_works_again_afterwards(team, processes, model):
    processes.matrix(300)
    model.agent = Says("yes", delay_s=0.1)
    server = team.serve()
    with Relay(team.postgres) as relay:
        cut_off = team.worker(TACKROOM_DATABASE_URL=relay.url_for(team.variables["TACKROOM_DATABASE_URL"]))
        healthy = team.worker()
        relay.cut_one_at(b'INSERT INTO "evals_app_casestats"')
        run = server.run()
        assert relay.has_met_marker.wait(30)
        relay.cut()
        assert server.ended(run)["passed"] == 300
        healthy.terminate()
        assert healthy.wait(30) == 0
        relay.mend()
        assert server.ended(server.run(concurrency=32))["passed"] == 300 and cut_off.poll() is None
    assert {stats["runs"] for stats in server.get("/user-harness-stats").values()} == {2}


@pytest.mark.slow
def test_runs_and_turns_go_on_wherever_a_worker_is_frozen(team, processes, model):
    processes.matrix(2000)
    model.agent = Says("yes", delay_s=0.05)
    limit = {"TACKROOM_OPENAI_CONCURRENCY": "64"}
    server, frozen, _ = team.serve(), team.worker(**limit), team.worker(**limit)
    runs = [server.run(repeat=20, concurrency=4) for _ in range(3)]
    moments = random.Random(1)

    def goes_on(run):
        before = server.get(run)["passed"]
        wait_for(lambda: server.get(run)["passed"] > before + 20, 20, every_s=0.2)

    for _ in range(20):
        time.sleep(moments.uniform(0.5, 1.5))
        frozen.send_signal(signal.SIGSTOP)
        server.send(session := server.session())
        with ThreadPoolExecutor() as threads:
            list(threads.map(goes_on, runs))
        assert server.turn_ends(session)[0]["type"] == "turn.completed"
        assert server.get(runs[0])["waiting_reason"] is None
        frozen.send_signal(signal.SIGCONT)
    for run in runs:
        server.expect(200, "POST", f"{run}/cancel")
        assert server.ended(run)["errors"] == 0
