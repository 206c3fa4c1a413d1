"""Signals, crashes and neighbours, with real processes."""

import signal
import sqlite3
import threading
from contextlib import closing

import pytest

from tests.support.model_server import Says, hangs
from tests.support.project import finish
from tests.support.waiting import wait_for


def start_and_stall(processes, model, home):
    """Five trials are stored, two are in flight, and three have not started."""
    processes.matrix(10)
    model.script, model.agent = ["yes"] * 5, hangs()
    process = processes.start("run", "--json", "--concurrency", 2)

    def stored():
        with closing(sqlite3.connect(home / "tackroom.sqlite3")) as database:
            return database.execute("SELECT count(*) FROM evals_app_trial WHERE outcome = 'pass'").fetchone()[
                0
            ]

    wait_for(lambda: len(model.requests) == 7 and stored() == 5)
    return process


@pytest.mark.parametrize(
    ("number", "code"),
    [(signal.SIGINT, 130), pytest.param(signal.SIGTERM, 143, marks=pytest.mark.slow), (signal.SIGKILL, -9)],
)
def test_a_signal_loses_only_the_trials_in_flight(processes, model, tmp_path, number, code):
    process = start_and_stall(processes, model, tmp_path / "home")
    process.send_signal(number)
    stopped = finish(process)
    assert stopped.code == code and "Traceback" not in stopped.err
    if number != signal.SIGKILL:
        assert (stopped.json["passed"], stopped.json["skipped"], stopped.json["exit_code"]) == (5, 5, 3)
    assert processes.process("runs", "list", "--json").json[0]["status"] == "interrupted"
    model.agent = "yes"
    resumed = processes.process("runs", "resume", "last", "--json")
    assert (resumed.code, resumed.json["passed"], len(model.requests)) == (0, 10, 12)
    assert [entry["runs"] for entry in processes.process("stats", "--json").json.values()] == [1] * 10


def test_a_live_run_cannot_be_taken_over_but_can_be_cancelled(processes, model, tmp_path):
    process = start_and_stall(processes, model, tmp_path / "home")
    refused = processes.process("runs", "resume", "last")
    assert refused.code == 2 and f"process {process.pid}" in refused.err
    assert processes.process("runs", "cancel", "last").code == 0
    stopped = finish(process)
    assert (stopped.code, stopped.json["run_status"], stopped.endings.count(("skip", "cancelled"))) == (
        3,
        "cancelled",
        5,
    )


def test_runs_that_start_together_share_a_new_database(processes, model, tmp_path):
    processes.matrix(100)
    model.agent = Says("yes", gate=(go := threading.Event()))
    home = {"TACKROOM_HOME": str(tmp_path / "new")}
    started = [processes.start("run", "--json", "--concurrency", 4, **home) for _ in range(3)]
    wait_for(lambda: len(model.requests) == 12, timeout_s=90)
    go.set()
    outcomes = [finish(process) for process in started]
    assert [outcome.code for outcome in outcomes] == [0, 0, 0]
    assert len({outcome.json["report_path"] for outcome in outcomes}) == 3
    assert {entry["runs"] for entry in processes.process("stats", "--json", **home).json.values()} == {3}
