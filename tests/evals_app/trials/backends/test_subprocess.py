"""The subprocess backend, and with it all that it shares with Kubernetes."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from django.db import connections

from evals_app.models import TrialDetail
from evals_app.runs.executor import work_runs
from evals_app.trials.backends import messages, remote
from evals_app.trials.backends import subprocess as backend
from evals_app.trials.backends.run_store import TrialFolder, new_folder_name
from tests.evals_app.trials.backends import parity
from tests.evals_app.trials.backends.queueing import queue_run
from tests.support.model_server import Says, calls, fails, hangs
from tests.support.project import ROOT, finish
from tests.support.waiting import wait_for


@pytest.fixture(autouse=True)
def store(tmp_path, clean_environment):
    os.environ.update(AGENTIC_EXECUTION_BACKEND="subprocess", AGENTIC_RUN_STORE_PATH=str(tmp_path / "store"))
    return tmp_path / "store"


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def children(store):
    """The steps that are using this test's run store."""
    lines = subprocess.check_output(["ps", "-Aww", "-o", "pid=,args="], text=True).splitlines()
    return [int(line.split()[0]) for line in lines if f"--execute-step {store}/" in line]


def in_place_of_the_child(monkeypatch, script):
    """The script gets the spec's path as $0."""
    monkeypatch.setattr(backend, "COMMAND", ("/bin/sh", "-c", script))


@pytest.mark.system
def test_it_gives_what_a_run_in_process_gives_and_stores_no_secret(project, model, store, monkeypatch):
    parity.write_pack(project, model)
    project.write("console/__init__.py", "raise SystemExit('the working directory was imported')")
    expected = parity.observe(project, model, "inprocess")
    monkeypatch.setattr(TrialFolder, "remove", lambda self: None)
    assert parity.observe(project, model, "subprocess") == expected
    assert parity.readable_secrets(store) == [] and len(list(store.glob("*/result"))) == 1


@pytest.mark.lengthy
def test_a_child_needs_neither_django_nor_a_database(project, monkeypatch):
    script = "import sys; sys.modules['django'] = None; from console.cli import main; sys.exit(main())"
    monkeypatch.setattr(backend, "COMMAND", (sys.executable, "-c", script, "--execute-step"))
    project.scenario()
    assert project.run().endings == [("pass", None)]


@pytest.mark.lengthy
def test_a_summarising_model_keeps_its_stored_parameters(project, model):
    assert project.tackroom("models", "add", "anthropic/brief", "--param", "top_k=7").code == 0
    config = {"strategy": "summarization", "summarization": {"model": "anthropic/brief"}}
    project.agent(capabilities=["current_time", {"ref": "compaction", "config": config}])
    project.scenario()
    steps = [Says("word " * 500, calls("get_current_time").calls) for _ in range(12)]
    model.script = [*steps, fails(400, code="context_length_exceeded"), "The gist."]
    assert project.run().code == 0
    (summary,) = (request.body for request in model.requests if request.path.endswith("/messages"))
    assert (summary["model"], summary["top_k"]) == ("brief", 7)


@pytest.mark.lengthy
def test_a_refused_key_stops_the_trials_that_follow(project, model):
    project.matrix(4)
    model.agent = fails(401)
    assert project.run("--concurrency", 1).endings == [("error", "auth_refused")] * 4
    assert len(model.requests) == 1


@pytest.mark.lengthy
def test_retries_and_the_providers_limit_hold_across_children(project, model):
    os.environ["TACKROOM_OPENAI_CONCURRENCY"] = "1"
    project.matrix(2)
    model.script, model.agent = [fails(500)], Says("yes", delay_s=0.5)
    ran = project.run("--retries", 0)
    assert (ran.endings, model.most_in_flight) == ([("error", "provider_error"), ("pass", None)], 1)


@pytest.mark.lengthy
def test_a_step_keeps_its_own_limit_when_run_off_the_main_thread(project, model, store):
    project.scenario()
    model.agent = hangs()
    run = queue_run(timeout_s=0.5)
    with ThreadPoolExecutor(1) as thread:
        thread.submit(work_runs, [run]).result()
        thread.submit(connections.close_all).result()
    detail = TrialDetail.objects.get()
    assert (detail.trial.error_code, detail.events[0]["type"]) == ("timeout", "input.message")
    assert os.listdir(store) == []


@pytest.mark.lengthy
def test_a_stuck_child_is_killed_with_its_process_group(project, store, monkeypatch):
    monkeypatch.setattr(remote, "GRACE_S", 0.1)
    monkeypatch.setattr(backend, "STOP_WAIT_S", 0.3)
    in_place_of_the_child(
        monkeypatch, 'trap "" TERM; sleep 60 & echo $$ $! > pids; touch "${0%/*}/started"; wait'
    )
    project.scenario()
    ran = project.run("--timeout", 0.2)
    assert ran.endings == [("error", "timeout")] and "was killed" in ran.result["error"]
    wait_for(lambda: not any(map(is_running, Path("pids").read_text().split())), timeout_s=5)
    assert os.listdir(store) == []


@pytest.mark.parametrize(
    ("script", "said"),
    [
        (
            'echo "bad $OPENAI_API_KEY" >&2; exit 7',
            "exited with code 7 and left no result. It said: bad [secret]",
        ),
        ("kill -9 $$", "was ended by signal 9"),
        ("exit 0", "exited with code 0 and left no result"),
        ('echo {} > "${0%/*}/result"', "it is damaged"),
    ],
)
def test_a_child_that_leaves_no_result_is_an_error(project, monkeypatch, script, said):
    in_place_of_the_child(monkeypatch, script)
    project.scenario()
    ran = project.run()
    assert (ran.code, ran.endings) == (3, [("error", "no_result")]) and said in ran.result["error"]


@pytest.mark.lengthy
def test_a_child_of_another_release_refuses_the_step(project, model, monkeypatch):
    monkeypatch.setattr(messages, "this_release", lambda: "0.0.1")
    project.scenario()
    assert "the step comes from 0.0.1" in project.run().result["error"] and model.requests == []


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_child_and_its_mcp_server_end_with_their_parent(processes, store, number, code):
    environment = {"PID_FILE": str(processes.folder / "pid"), "MOOD": "hung"}
    stdio = {
        "command": sys.executable,
        "args": [str(ROOT / "tests/support/mcp_server.py")],
        "env": environment,
    }
    processes.write("mcp_providers/sums.yaml", {"id": "sums", "stdio": stdio})
    processes.scenario(mcp_providers=["sums"])
    parent = processes.start("run")
    server = wait_for(lambda: Path("pid").exists() and Path("pid").read_text())
    (child,) = children(store)
    parent.send_signal(number)
    assert finish(parent).code == code
    wait_for(lambda: not (is_running(child) or is_running(server) or os.listdir(store)), timeout_s=10)


def test_only_folders_that_nobody_can_be_using_are_swept(project, store, monkeypatch):
    in_place_of_the_child(monkeypatch, "exit 0")
    abandoned, *kept = new_folder_name(-7200), new_folder_name(0), "tackroom-1-notes"
    for name in (abandoned, *kept):
        (store / name).mkdir(parents=True)
    project.scenario()
    project.run()
    assert sorted(os.listdir(store)) == sorted(kept)


@pytest.mark.parametrize(
    ("arguments", "said"), [([], "takes one argument"), (["spec"], "started by a backend")]
)
def test_a_step_started_by_hand_says_what_to_do(files, arguments, said):
    ran = files.tackroom("--execute-step", *arguments)
    assert ran.code == 2 and said in ran.err
