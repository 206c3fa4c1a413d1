import threading

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.model_server import Says, fails, hangs
from tests.support.waiting import wait_for


@pytest.fixture
def synced(api, files):
    files.matrix(5)
    api.sync()
    return api


def walk(api, path):
    found = api.get(path)
    return found["data"] + (walk(api, found["next_url"].partition("/api/v1")[2]) if found["next_url"] else [])


@pytest.mark.lengthy
def test_a_run_from_start_to_report(synced, model):
    model.script = ["yes", "no", fails(400)]
    run = synced.run(repeat=2, concurrency=1, model="openai/other", harness="generic")
    queued = synced.get(run)
    assert (queued["status"], queued["result"]) == ("queued", None) and "No worker" in queued[
        "waiting_reason"
    ]
    done = synced.finish(run)
    assert [done[name] for name in ("status", "passed", "failed", "errors", "skipped")] == [
        "finished",
        8,
        1,
        1,
        0,
    ]
    assert done["packs"][0]["pass_rate"] == pytest.approx(0.9) and done["packs"][0]["harness"] == "generic@1"
    worst = walk(synced, f"{run}/trials?order=worst&limit=3")
    assert [trial["outcome"] for trial in worst] == ["fail", "error"] + ["pass"] * 8
    assert walk(synced, f"{run}/trials?limit=4") == sorted(worst, key=lambda trial: trial["id"])
    assert len(synced.get(f"{run}/trials?outcome=pass&case=ask[v1]")["data"]) == 1
    trial = synced.get(f"/trials/{worst[0]['id']}")
    assert (trial["answer"], trial["assertion_results"][0]["pass"], trial["events"][0]["type"]) == (
        "no",
        False,
        "input.message",
    )
    assert synced.get(f"{run}/report")["exit_code"] == 1
    assert b"<testsuite" in synced.client.get(f"/api/v1{run}/report?format=junit").content
    assert synced.expect(200, "POST", f"{run}/retry")["status"] == "queued"
    assert synced.finish(run)["passed"] == 9
    assert synced.get("/user-harness-stats?pack=clerk")["clerk::ask[v2]"]["passes"] == 2


@pytest.mark.lengthy
def test_runs_are_filtered_and_paged_in_a_fixed_number_of_queries(synced):
    runs = [synced.run(model=f"openai/m{n % 2}") for n in range(7)][::-1]
    assert [f"/runs/{run['id']}" for run in walk(synced, "/runs?limit=2")] == runs
    synced.expect(200, "POST", f"{runs[0]}/cancel")
    assert [
        len(walk(synced, f"/runs?{q}")) for q in ("model=openai/m0", "status=cancelled", "pack=other")
    ] == [4, 1, 0]
    with CaptureQueriesContext(connection) as few:
        # Two, since only a run that is still active makes the list ask whether a worker is alive.
        synced.get("/runs?limit=2")
    count = len(few)
    with CaptureQueriesContext(connection) as many:
        assert "total" not in synced.get("/runs")
    assert len(many) == count
    assert synced.expect(400, "GET", "/runs?cursor=x")["error"]["field"] == "cursor"


def test_an_idempotency_key_starts_one_run(serve, processes):
    processes.scenario()
    server, ids = serve(), []

    def post():
        ids.append(server.expect(201, "POST", "/runs", {"pack": "clerk"}, **{"Idempotency-Key": "k"})["id"])

    threads = [threading.Thread(target=post) for _ in range(6)]
    for act in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            act(thread)
    assert ids == [run["id"] for run in server.get("/runs")["data"]] * 6
    server.expect(409, "POST", "/runs", {"pack": "clerk", "repeat": 2}, **{"Idempotency-Key": "k"})


@pytest.mark.parametrize(
    ("body", "status", "complaint"),
    [
        ({"pack": None}, 400, "Give `pack`"),
        ({"pack": "clerc"}, 404, 'Did you mean "clerk"'),
        ({"repeats": 2}, 400, 'Did you mean "repeat"'),
        ({"repeat": 0}, 400, "repeat"),
        ({"backend": "docker"}, 400, "backend"),
        ({"harness": "base@9"}, 404, "no revision 9"),
        ({"scenarios": ["nothing"]}, 404, "No scenario"),
        ({"model": "local/some/folder"}, 403, "is not registered"),
    ],
)
def test_a_request_that_cannot_be_honoured_starts_nothing(synced, body, status, complaint):
    assert complaint in synced.expect(status, "POST", "/runs", {"pack": "clerk"} | body)["error"]["message"]
    assert synced.get("/runs")["data"] == []


def test_cancel_drops_the_calls_in_flight(serve, processes, model):
    processes.matrix(40)
    model.agent = hangs()
    server = serve()
    run = server.run()
    wait_for(lambda: len(model.in_flight) == 8)
    server.expect(200, "POST", f"{run}/cancel")
    ended = server.ended(run)
    assert (ended["status"], ended["skipped"], len(model.requests)) == ("cancelled", 40, 8)
    wait_for(lambda: not model.in_flight)


def test_a_server_killed_mid_run_finishes_it_after_a_restart(serve, processes, model):
    processes.matrix(60)
    model.script, model.agent = ["yes"] * 20, hangs()
    server = serve()
    run = server.run()
    wait_for(lambda: server.get(run)["passed"] == 20)
    server.process.kill()
    server.process.wait()
    model.agent = "yes"
    server = serve()
    assert server.ended(run)["passed"] == 60
    assert {stats["runs"] for stats in server.get("/user-harness-stats").values()} == {1}


@pytest.mark.slow
def test_long_runs_on_every_thread_starve_neither_a_short_run_nor_a_chat(serve, processes, model):
    processes.matrix(1000)
    model.agent = Says("yes", delay_s=0.5)
    server = serve()
    long_runs = [server.run(concurrency=1) for _ in range(8)]
    wait_for(lambda: len(model.in_flight) == 8)
    short = server.run(scenarios=["ask[v1]"])
    server.send(session := server.session())
    assert server.turn_ends(session)[0]["type"] == "turn.completed" and server.ended(short)["passed"] == 1
    before = [server.get(run)["passed"] for run in long_runs]
    wait_for(
        lambda: all(server.get(run)["passed"] > done for run, done in zip(long_runs, before, strict=True)),
        every_s=0.3,
    )


def test_workers_never_adopt_a_commands_run(serve, processes, model):
    processes.matrix(3)
    model.agent = hangs()
    server, command = serve(), processes.start("run")
    wait_for(lambda: len(model.in_flight) == 3)
    command.kill()
    assert server.ended("/runs/last")["status"] == "interrupted" and len(model.requests) == 3
