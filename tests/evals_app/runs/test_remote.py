"""`tackroom run --server`, from a checkout that is not the server's."""

import os
import shutil
import signal
import subprocess

import pytest

from tests.support.model_server import fails, hangs
from tests.support.project import Project, finish
from tests.support.waiting import free_port, wait_for


@pytest.fixture
def server(serve, processes):
    processes.matrix(3)
    processes.write("mcp_providers/tools.yaml", {"id": "tools", "stdio": {"command": "true"}})
    os.environ["TACKROOM_TOKEN"] = processes.process("tokens", "create", "ci", "--role", "editor").out.strip()
    server = serve(TACKROOM_AUTH="on")
    server.token = os.environ["TACKROOM_TOKEN"]
    return server


@pytest.fixture
def checkout(server, processes, tmp_path, capsys, monkeypatch):
    project = Project(shutil.copytree(processes.folder, tmp_path / "checkout"), capsys)
    monkeypatch.chdir(project.folder)
    os.environ["TACKROOM_HOME"] = str(tmp_path / "ci-home")
    yield project
    project.stop_processes()


def test_the_same_reports_and_exit_code_as_a_local_run(server, checkout, model, new_home):
    model.agent = lambda request: {"Task 0": "no", "Task 1": fails(400)}.get(request.last[:6], "yes")
    remote = checkout.process("run", "--server", server.url, "--json", "--junit", "out.xml")
    assert not os.path.exists(os.environ["TACKROOM_HOME"])  # noqa: PTH110
    local = checkout.process("run", "--json", TACKROOM_HOME=new_home("local-home"))

    def steady(report):
        varying = ("run_id", "trial_id", "timestamp", "duration_ms", "report_path")
        cleaned = {key: value for key, value in report.items() if key not in varying}
        return cleaned | ({"results": list(map(steady, report["results"]))} if "results" in report else {})

    assert remote.code == local.code == 1 and steady(remote.json) == steady(local.json)
    assert "[FAIL] clerk/ask[v0]" in remote.err and "<failure" in (checkout.folder / "out.xml").read_text()
    assert server.get("/runs/last")["purpose"] == "ordinary" and len(server.get("/user-harness-stats")) == 3


def test_a_pull_requests_edits_are_tested_and_replace_nothing(server, checkout, model):
    before = server.get("/packs/clerk"), server.get("/agents/clerk")
    checkout.write("shared.txt", "From outside the pack.")
    checkout.scenario("added", fixtures=["../../../shared.txt"])
    checkout.agent(backstory="You are edited.", model="newer", capabilities=["current_time"])
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-C", checkout.folder]
    for command in (["init", "-qb", "edit"], ["commit", "-qm", "Edit", "--allow-empty"]):
        subprocess.run([*git, *command], check=True)
    outcome = checkout.process(
        "run", "--server", server.url, "--scenario", "added", CI_JOB_URL="https://ci.example/7"
    )
    (request,) = model.requests
    assert outcome.code == 0 and "is a draft" in outcome.err and "From outside" in request.last
    assert "You are edited." in request.system and request.body["model"] == "newer" and request.body["tools"]
    assert (server.get("/packs/clerk"), server.get("/agents/clerk")) == before
    run = server.get("/runs?branch=edit")["data"][0]
    assert (len(run["git_commit"]), run["ci_url"], server.get("/user-harness-stats")) == (
        40,
        "https://ci.example/7",
        {},
    )


def test_what_the_server_cannot_honour_exits_2(server, checkout, model):
    checkout.write("mcp_providers/tools.yaml", {"id": "tools", "stdio": {"command": "false"}})
    for fields, complaint in [
        ({"base_url": model.url}, "only the server's operator"),
        ({"type": "local", "model": "some/model"}, "is not registered"),
        ({"harness_name": "mine"}, 'no harness named "mine"'),
        ({"capabilities": ["mcp:tools"]}, "differs from the server's"),
    ]:
        checkout.agent(**fields)
        outcome = checkout.tackroom("run", "--server", server.url)
        assert outcome.code == 2 and complaint in outcome.err
    assert "Set TACKROOM_TOKEN" in checkout.process("run", "--server", server.url, TACKROOM_TOKEN="").err
    away = checkout.process("run", "--server", f"http://127.0.0.1:{free_port()}")
    assert away.code == 3 and "could not be reached" in away.err and not model.requests


def test_a_signal_cancels_the_run_on_the_server(server, checkout, model):
    model.agent = hangs()
    command = checkout.start("run", "--server", server.url)
    assert "Running 3 trials" in command.stderr.readline()
    wait_for(lambda: model.in_flight)
    command.send_signal(signal.SIGTERM)
    assert finish(command).code == 143 and server.get("/runs/last")["status"] == "cancelled"


def test_a_run_is_published_once_with_its_transcripts_and_its_retries(server, checkout, model, new_home):
    os.environ["TACKROOM_HOME"] = new_home("local-home")
    model.script = [fails(400)]
    run = "/runs/" + checkout.process("run", "--json").json["run_id"]
    said = [
        checkout.process("runs", "publish", "last", "--server", server.url).out.split(":")[0]
        for _ in range(2)
    ]
    assert said == ["Published", "Already published"] and server.get(run)["errors"] == 1
    server.expect(409, "POST", f"{run}/retry")
    local = checkout.process("runs", "retry", "last", "--json").json
    assert checkout.process("runs", "publish", "last", "--server", server.url).code == 0
    assert (
        server.get(f"{run}/report")["results"] == local["results"] and len(server.get("/runs")["data"]) == 1
    )
    assert len(server.get(f"/trials/{local['results'][0]['trial_id']}")["events"]) == 3
    assert {(stats["runs"], stats["errors"]) for stats in server.get("/user-harness-stats").values()} == {
        (1, 0)
    }
    imported = checkout.process("runs", "import", "harness_runs", "--server", server.url)
    assert imported.out.count("already there") == 2


@pytest.mark.parametrize("command", [["run"], ["compare", "--baseline", "current"]], ids=" ".join)
def test_a_repeated_flag_is_reported_from_a_server_too(server, checkout, command):
    outcome = checkout.tackroom(*command, "--server", server.url, "--json", "--repeat", 2, "--repeat", 1)
    (warning,) = outcome.json["warnings"]
    assert '"2" is dropped' in warning and outcome.err.count(warning) == 1


def test_alternatives_negation_and_names_reach_the_server(server, checkout, model):
    checkout.write("harnesses/clerk/rows.tsv", 'n\tjson\n18\t{"n": 1}\n1\t{"n": 18}\n1\t{"n": 1}\n')
    alternatives = [
        {"type": "number", "value": "{n}", "name": "bare"},
        {"type": "json_match", "value": "{json}", "allow_prose": True},
    ]
    check = {"type": "any_of", "assertions": alternatives, "not": True, "name": "wrong"}
    checkout.scenario(inputs={"matrix_file": "../rows.tsv"}, assertions=[check])
    model.agent = 'So {"n": 18}'
    results = checkout.tackroom("run", "--server", server.url, "--json").results
    assert [(each["outcome"], each["scores"]) for each in results] == [
        ("fail", {"wrong": 0, "bare": 1}),
        ("fail", {"wrong": 0, "bare": 0}),
        ("pass", {"wrong": 1, "bare": 0}),
    ]
