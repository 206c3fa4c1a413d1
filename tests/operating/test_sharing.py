import threading

import pytest

from tests.support.api import drain
from tests.support.model_server import Says
from tests.support.project import finish
from tests.support.waiting import wait_for


@pytest.mark.slow
def test_commands_and_the_console_share_one_sqlite_file(serve, processes, model):
    processes.matrix(150)
    model.agent = Says("yes", delay_s=0.01, gate=threading.Event())
    server = serve(TACKROOM_LOG_LEVEL="warning")
    log, run = drain(server.process.stderr), server.run(concurrency=2)
    commands = [processes.start("run", "--concurrency", 2) for _ in range(3)]
    wait_for(lambda: len(model.in_flight) == 8, timeout_s=90)
    model.agent.gate.set()
    sessions = []
    while any(found["status"] == "running" for found in server.get("/runs")["data"]) or not sessions:
        sessions.append(server.session())
        server.send(sessions[-1])
        server.create("/agents", name=f"agent-{len(sessions)}", system_prompt="x")
        assert server.open("GET", run).status == 200
    outcomes = [finish(command) for command in commands]
    assert [outcome.code for outcome in outcomes] == [0, 0, 0], outcomes
    assert {server.turn_ends(session)[0]["type"] for session in sessions} == {"turn.completed"}
    assert {entry["passes"] for entry in server.get("/user-harness-stats").values()} == {4}
    assert not [line for line in log if "WARNING" in line or "ERROR" in line]
