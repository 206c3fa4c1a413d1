"""A limit on the size of a process's files stands in for a full disk, since it needs no privileges."""

import errno
import os
import re
import resource
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest
from django.db import OperationalError, connection

from evals_app.models import Run
from evals_app.worker.run_pool import RunWorker
from harnesses_app.core.data_folder import make_ignored_folder
from tests.support.api import drain, saying
from tests.support.model_server import Says
from tests.support.project import ROOT, finish
from tests.support.waiting import wait_for


def limit_files(process, size):
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def is_sound():
    with closing(sqlite3.connect(Path(os.environ["TACKROOM_HOME"], "tackroom.sqlite3"))) as database:
        return database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def stall_after(model, answers):
    model.script, model.agent = ["yes"] * answers, Says("yes", gate=threading.Event())
    return model.agent.gate


def test_a_command_says_so_and_its_run_is_resumed_at_once(processes, model):
    processes.matrix(30)
    go = stall_after(model, 10)
    process = processes.start("run", "--concurrency", 2)
    wait_for(lambda: len(model.requests) == 12)
    limit_files(process, 0)
    go.set()
    stopped = finish(process)
    assert stopped.code == 3 and "Traceback" not in stopped.err and is_sound()
    assert "its disk has room" in stopped.err and "`tackroom runs resume run_" in stopped.err
    resumed = processes.process("runs", "resume", "last", "--json")
    assert (resumed.code, resumed.json["passed"]) == (0, 30)


def test_the_server_and_its_worker_say_so_and_go_on_when_there_is_room(serve, processes, model):
    processes.matrix(30)
    server = serve()
    link = re.search(r"/enter\S+", server.process.stderr.readline())[0]
    log, session, go = drain(server.process.stderr), server.session(), stall_after(model, 10)
    run = server.run(concurrency=2)
    wait_for(lambda: len(model.requests) == 12)
    limit_files(server.process, 0)
    go.set()
    wait_for(lambda: "will be taken up again" in "".join(log))
    # The second is too large to be held in memory, so it fails before any view sees it.
    for text in ("Hello", "x" * 3_000_000):
        status, refusal = server.call("POST", f"{session}/messages", saying(text))
        assert status == 503 and "disk is full" in refusal["error"]["message"]
    assert server.open("GET", link).status == 503
    assert server.get(run)["status"] == "running" and server.open("GET", run).status == 200
    limit_files(server.process, resource.RLIM_INFINITY)
    assert server.ended(run)["passed"] == 30 and is_sound()
    server.send(session)
    assert [event["type"] for event in server.turn_ends(session)] == ["turn.completed"]
    assert "Traceback" not in "".join(log) and "its disk has room" in "".join(log)


@pytest.mark.lengthy
def test_a_full_database_is_called_full(project):
    if connection.vendor != "sqlite":
        pytest.skip("the limit on pages is SQLite's")
    project.matrix(2000)
    connection.cursor().execute("VACUUM")
    connection.cursor().execute("PRAGMA max_page_count = 1")
    try:
        outcome = project.tackroom("run")
    finally:
        connection.close()
    assert outcome.code == 3 and "is full. Free some space" in outcome.err and not Run.objects.exists()


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), OperationalError("disk is full")])
@pytest.mark.lengthy
def test_a_worker_neither_ends_the_run_nor_hurries_back_to_it(api, files, monkeypatch, error):
    files.scenario()
    api.sync()
    run, pauses, worker = api.run(), [], RunWorker()

    def hold(lease_id):
        raise error

    monkeypatch.setattr("harnesses_app.worker.liveness.hold", hold)
    monkeypatch.setattr("evals_app.worker.run_pool.stopping.wait", pauses.append)
    wait_for(lambda: worker.look_for_runs() or len(pauses) >= 8)
    worker.stop()
    assert pauses[:8] == [1, 2, 4, 8, 16, 32, 60, 60] and api.get(run)["status"] == "queued"


def test_no_file_is_left_half_written(project, tmp_path):
    """Half a JUnit file could be read as a result, and an empty .gitignore would let the secret key into git."""
    from evals_app.reports.files import write_text_report

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1, before[1]))
    try:
        with pytest.raises(OSError) as report:
            write_text_report(Path("junit.xml"), "<testsuites/>")
        with pytest.raises(OSError):
            make_ignored_folder(home := tmp_path / "data")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert report.value.filename == "junit.xml" and not Path("junit.xml").exists()
    make_ignored_folder(home)
    assert (home / ".gitignore").read_text() == "*\n"


def test_an_upgrade_with_no_room_for_its_copy_changes_nothing(processes):
    home = Path(os.environ["TACKROOM_HOME"])
    with closing(sqlite3.connect(home / "tackroom.sqlite3")) as database, database:
        database.execute("DELETE FROM django_migrations WHERE app = 'sessions'")
    before = (home / "tackroom.sqlite3").read_bytes()
    # One of Django's own commands, which are not ours to wrap.
    limit_files(process := processes.start("changepassword"), 100_000)
    outcome = finish(process)
    assert outcome.code == 3 and "before-upgrade" in outcome.err and "Traceback" not in outcome.err
    assert (home / "tackroom.sqlite3").read_bytes() == before and not list(home.rglob("before-upgrade-*"))


def test_output_that_has_no_room_is_one_error(processes):
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, ROOT / "manage.py", "schema", "agent"]
        outcome = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert outcome.returncode == 3 and outcome.stderr.count("\n") == 1 and "No space left" in outcome.stderr
