import os
import subprocess
import sys
from pathlib import Path

import pytest

from evals_app.models import PackRun, TrialDetail
from harnesses_app.models import StoredCapability
from tests.support.model_server import calls
from tests.support.project import ROOT
from tests.support.waiting import free_port, is_listening, wait_for

SERVER = str(ROOT / "tests/support/mcp_server.py")


def catalog(project, mood="", **fields):
    environment = {
        "PID_FILE": str(project.folder / "pid"),
        "MOOD": mood,
        "TOKEN": "${SUMS_TOKEN}",
        "LITERAL": "literal-token",
    }
    os.environ["SUMS_TOKEN"] = "token-from-the-environment"
    transport = (
        {}
        if "streamable_http" in fields
        else {"stdio": {"command": sys.executable, "args": [SERVER], "env": environment}}
    )
    project.write("mcp_providers/sums.yaml", {"id": "sums"} | transport | fields)


def has_ended():
    return not Path("/proc", Path("pid").read_text()).exists()


@pytest.mark.lengthy
def test_a_pack_uses_a_stdio_server(project, model):
    catalog(project)
    project.scenario()
    project.write("harnesses/clerk/harness.yaml", {"mcp_providers": ["sums"]})
    asked = [
        ("add", {"a": 1, "b": 2}),
        ("add", {"a": "x"}),
        ("setting", {"name": "TOKEN"}),
        ("setting", {"name": "OPENAI_API_KEY"}),
    ]
    model.script = [calls(f"mcp_sums__{name}", **arguments) for name, arguments in asked]
    assert project.run().code == 0 and has_ended()
    heard = [request.last for request in model.requests[1:]]
    assert (heard[0], heard[1][:6], heard[2:]) == ("3", "Error:", ["token-from-the-environment", "unset"])
    stored = str([list(table.objects.values()) for table in (PackRun, TrialDetail)])
    assert "token-from-the-environment" not in stored and "literal-token" not in stored


@pytest.mark.system
def test_a_session_uses_an_http_server_that_the_preview_shows(project, api, model):
    port = free_port()
    server = subprocess.Popen(
        [sys.executable, SERVER, str(port)],
        env=os.environ | {"PID_FILE": "pid"},
        stderr=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
    )
    try:
        os.environ["SUMS_PORT"] = str(port)
        catalog(
            project,
            streamable_http={
                "url": "http://127.0.0.1:${SUMS_PORT}/mcp/",
                "headers": {"X-Key": "literal-token"},
            },
        )
        project.tackroom("agents", "list")
        api.create("/harnesses", name="h", capabilities=["mcp:sums"])
        wait_for(lambda: is_listening(port))
        assert api.use(model, session := api.session(harness_name="h"), "mcp_sums__add", a=2, b=3) == "5"
        assert api.use(model, session, "mcp_sums__letters", count=-1) == "Error: The count is negative"
        assert api.use(model, session, "mcp_sums__letters", count=1_200_000).endswith("aaa\nb")
        previewed = api.expect(200, "POST", "/harnesses/preview", {"harness_id": "h"})["tools"]
        assert [tool["name"] for tool in previewed] == [
            tool["function"]["name"] for tool in model.requests[0].body["tools"]
        ]
        assert "literal-token" not in str(list(StoredCapability.objects.values())) + str(
            api.get("/capabilities/mcp:sums")
        )
    finally:
        server.kill()
        server.wait()
    assert api.say(session)["data"]["error_code"] == "mcp_unavailable"
    api.expect(404, "POST", "/sessions", {"capabilities": ["mcp:other"]})


@pytest.mark.system
@pytest.mark.parametrize(
    ("mood", "tool", "timeout_s", "said"),
    [
        ("dead", None, 60, "cannot open the ledger"),
        ("hung", None, 1, "did not answer within 1 s"),
        ("", "crash", 60, "failed during a call"),
    ],
)
def test_a_broken_server_is_an_error_and_leaves_no_process(project, model, mood, tool, timeout_s, said):
    catalog(project, mood, timeout_s=timeout_s)
    project.agent(capabilities=["mcp:sums"])
    project.scenario()
    model.script = [calls(f"mcp_sums__{tool}")]
    outcome = project.run()
    assert (
        outcome.endings == [("error", "mcp_unavailable")] and said in outcome.result["error"] and has_ended()
    )


@pytest.mark.system
def test_a_trials_timeout_leaves_no_process(project, model):
    catalog(project)
    project.scenario(mcp_providers=["sums"])
    model.script = [calls("mcp_sums__stall")]
    assert project.run("--timeout", 4).endings == [("error", "timeout")] and has_ended()


@pytest.mark.parametrize(
    ("fields", "variables", "said"),
    [
        ({"required_env": ["SUMS_ON"]}, {"SUMS_ON": "0"}, "gated off: set SUMS_ON"),
        ({"required_env_any": ["SUMS_A", "SUMS_B"]}, {}, "set one of SUMS_A, SUMS_B"),
        ({}, {"SUMS_TOKEN": " "}, "lacks a setting: set SUMS_TOKEN"),
        ({"id": "sumz"}, {}, 'no MCP server "sums". Did you mean "sumz"'),
        ({"streamable_http": {"url": "x"}, "stdio": {"command": "x"}}, {}, "exactly one"),
    ],
)
def test_a_server_that_cannot_be_used_stops_the_run_before_any_call(project, model, fields, variables, said):
    catalog(project, **fields)
    project.scenario(mcp_providers=["sums"])
    os.environ.update(variables)
    outcome = project.run()
    assert (outcome.code, model.requests) == (2, []) and said in outcome.err and not Path("pid").exists()
