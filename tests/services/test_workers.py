"""Real workers, on real PostgreSQL and Redis."""

import signal
import threading

import psycopg
import pytest

from tests.support.model_server import Says, hangs
from tests.support.waiting import wait_for


def test_a_run_survives_losing_a_worker_then_redis_then_postgres(team, processes, model):
    processes.matrix(500)
    model.agent = Says("yes", delay_s=0.15)
    server, doomed, survivor = team.serve(), team.worker(), team.worker()
    run = server.run(repeat=4, concurrency=16)

    def goes_on(trials=150):
        def passed():
            status, found = server.call("GET", run)
            return found["passed"] if status == 200 else 0

        before = wait_for(passed, every_s=0.1)
        wait_for(lambda: passed() >= before + trials, 60, every_s=0.1)
        assert passed() < 2000

    wait_for(lambda: len(model.in_flight) > 16)
    doomed.kill()
    goes_on()
    team.redis.stop()
    goes_on()
    team.redis.start()
    team.postgres.stop()
    assert server.call("GET", run)[0] == 503
    team.postgres.start()
    ended = server.ended(run, timeout_s=60)
    assert [ended[name] for name in ("status", "passed", "failed", "errors", "skipped")] == [
        "finished",
        2000,
        0,
        0,
        0,
    ]
    with psycopg.connect(team.variables["TACKROOM_DATABASE_URL"]) as database:
        assert database.execute("SELECT count(*) FROM evals_app_trialdetail").fetchone() == (2000,)
    stats = server.get("/user-harness-stats")
    assert len(stats) == 500 and {(s["runs"], s["passes"], s["rolling_runs"]) for s in stats.values()} == {
        (4, 4, 4)
    }
    server.send(session := server.session())
    assert server.turn_ends(session)[0]["type"] == "turn.completed" and survivor.poll() is None


@pytest.mark.slow
def test_a_waiting_run_says_so_and_workers_share_a_providers_limit(team, processes, model):
    processes.matrix(40, optional_eval={"rubric": "Polite.", "min_score": 0.5})
    # Without the gate, on a busy machine the first worker ends the run before the second has started.
    model.agent = Says("yes", delay_s=0.2, gate=threading.Event())
    server = team.serve()
    run = server.run(concurrency=4)
    assert "No worker is alive" in server.get(run)["waiting_reason"]
    for key in ("first", "second"):
        team.worker(TACKROOM_OPENAI_CONCURRENCY="2", OPENAI_API_KEY=key)
    model.agent.gate.set()
    assert server.get(run)["waiting_reason"] is None and server.ended(run)["passed"] == 40
    assert model.most_in_flight == 2 and len(model.judged) == 40
    assert len({request.headers["Authorization"] for request in model.requests}) == 2


@pytest.mark.slow
def test_a_stopped_worker_hands_its_trials_back(team, processes, model):
    processes.matrix(4)
    model.agent = hangs()
    server, worker = team.serve(), team.worker()
    run = server.run()
    wait_for(lambda: len(model.in_flight) == 4)
    worker.send_signal(signal.SIGTERM)
    assert worker.wait(30) == 0 and "Traceback" not in "".join(worker.log)
    with psycopg.connect(team.variables["TACKROOM_DATABASE_URL"]) as database:
        assert database.execute("SELECT count(lease_id), sum(losses) FROM evals_app_trial").fetchone() == (
            0,
            0,
        )
    model.agent = "yes"
    team.worker()
    assert server.ended(run)["passed"] == 4


@pytest.mark.slow
def test_a_worker_with_another_secret_key_ends_the_run_in_errors(team, processes):
    processes.write("mcp_providers/tools.yaml", {"id": "tools", "stdio": {"command": "true"}})
    processes.scenario(mcp_providers=["tools"])
    server = team.serve()
    team.worker(TACKROOM_SECRET_KEY="another")
    server.ended(run := server.run())
    assert "same TACKROOM_SECRET_KEY" in server.get(f"{run}/trials")["data"][0]["reason"]


def test_a_worker_needs_redis(processes):
    refused = processes.process("worker")
    assert refused.code == 2 and "TACKROOM_REDIS_URL" in refused.err
