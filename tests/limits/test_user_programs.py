"""The limits on what a user's own checks, tools, agents and MCP servers give back."""

import json
import sys

import pytest

from tests.limits.caps import MIB, Limit, capped
from tests.support import scripted_mcp
from tests.support.model_server import Raw, calls
from tests.support.project import AGENT

pytestmark = pytest.mark.slow
NO_MODEL = dict.fromkeys(AGENT)
PATHS = {"answer_path": "answer", "messages_path": "messages", "usage_path": "usage"}
MANY_SPANS = """
    from opentelemetry.sdk.trace import TracerProvider
    tracer = TracerProvider().get_tracer("mine")
    for _ in range(30_000):
        tracer.start_span("step", attributes={"gen_ai.operation.name": "chat"}).end()
    return "yes"
"""


def check(body, **settings):
    def write(project, model):
        project.write("harnesses/clerk/mine.py", f"def check(answer):\n    {body}\n")
        project.scenario(assertions=[{"type": "python", "entrypoint": "mine:check"} | settings])

    return write


def endless_command(project, model):
    project.scenario(assertions=[{"type": "command", "run": ["yes"]}])


def tool(body):
    def write(project, model):
        project.write("harnesses/clerk/mine.py", f"import json\ndef tool(state):\n    {body}\n")
        project.scenario(state={"log": []}, tools=[{"name": "tool", "entrypoint": "mine:tool"}])
        model.agent = lambda request: calls("tool")

    return write


def function(body, assertions=(), **entry):
    def write(project, model):
        project.write("mine.py", f"def answer(text):\n    {body.strip()}\n")
        project.agent(**NO_MODEL | {"type": "deterministic", "entrypoint": "mine:answer"} | entry)
        project.scenario(**{"assertions": assertions} if assertions else {})

    return write


def service(project, model):
    project.agent(**NO_MODEL | {"type": "http", "url": model.url + "/chat"})
    project.scenario()
    model.script = [Raw(b" " * 100 * MIB)]


def mcp_server(pages):
    def write(project, model):
        script = project.write("script.json", json.dumps({"pages": pages}).encode())
        stdio = {"command": sys.executable, "args": [scripted_mcp.__file__, str(script)]}
        project.write("mcp_providers/mine.yaml", {"id": "mine", "stdio": stdio})
        project.scenario(mcp_providers=["mine"])

    return write


TOOLS = [{"name": f"t{number}", "inputSchema": {"type": "object"}} for number in range(501)]
PAGES = {str(number or "first"): {"tools": [], "nextCursor": str(number + 1)} for number in range(1001)}
LIMITS = {
    "check's reply": Limit(
        "check | 1 MiB", "1 MiB", check("return {'pass': True, 'reason': 'x' * 100 * 2**20}")
    ),
    "check's time": Limit("`timeout_s` | 30", "within 1 s", check("while True: pass", timeout_s=1)),
    "command's reply": Limit("check | 1 MiB", "1 MiB", endless_command),
    "tool's result": Limit("result | changes | 1 MiB", "1 MiB", tool("return 'x' * 100 * 2**20")),
    "tool's changes": Limit("result | changes | 1 MiB", "1 MiB", tool("state['log'].append('x' * 400_000)")),
    "tool's depth": Limit(
        "result | changes | 60", "60 levels", tool("return json.loads('[' * 61 + ']' * 61)")
    ),
    "agent's answer": Limit("answer | usage | 32 MiB", "32 MiB", function("return 'x' * 100 * 2**20")),
    "agent's messages": Limit(
        "answer | usage | 32 MiB",
        "32 MiB",
        function(
            "return {'answer': 'yes', 'messages': [{'role': 'assistant', 'content': 'x' * 2**20}] * 40}",
            **PATHS,
        ),
    ),
    "agent's usage": Limit(
        "answer | usage | 32 MiB",
        "32 MiB",
        function("return {'answer': 'yes', 'usage': ['x' * 2**20] * 40}", **PATHS),
    ),
    "service's reply": Limit("answer | usage | 32 MiB", "32 MiB", service),
    "spans": Limit(
        "turn | 10,000 spans",
        "10,000 spans",
        function(MANY_SPANS, [{"type": "tool_called", "name": "a"}], traces=True),
    ),
    "MCP tools": Limit("500 tools", "500 tools", mcp_server({"first": {"tools": TOOLS}})),
    "MCP pages": Limit("1,000 pages", "1,000 pages", mcp_server(PAGES)),
}


@pytest.mark.parametrize("limit", LIMITS.values(), ids=LIMITS)
def test_the_trial_is_an_error(processes, model, limit):
    limit.exceed(processes, model)
    outcome = capped(processes, "run", "--json", "--retries", 0)
    assert outcome.code == 3, outcome.err[:1000]
    assert limit.refusal in outcome.out + outcome.err, outcome.result["error"]


def test_an_mcp_servers_event_of_over_64_mib_is_an_error(processes):
    page = {"tools": [TOOLS[0] | {"description": "x" * 65 * MIB}]}
    with scripted_mcp.http_server({"pages": {"first": page}}) as server:
        processes.write("mcp_providers/mine.yaml", {"id": "mine", "streamable_http": {"url": server.url}})
        processes.scenario(mcp_providers=["mine"])
        assert capped(processes, "run", "--json").endings == [("error", "mcp_unavailable")]


def test_a_run_has_eight_checks_at_once(processes, tmp_path):
    (running := tmp_path / "running").mkdir()
    code = f"""
        import os, pathlib, time
        running = pathlib.Path({str(running)!r})
        def check(answer):
            (mine := running / str(os.getpid())).touch()
            while len(os.listdir(running)) < 8 and not (running.parent / "counts").exists():
                time.sleep(0.05)
            time.sleep(2)
            print(len(os.listdir(running)), file=open(running.parent / "counts", "a"), flush=True)
            mine.unlink()
            return True
    """
    processes.write("harnesses/clerk/mine.py", code)
    processes.scenario(assertions=[{"type": "python", "entrypoint": "mine:check"}])
    assert capped(processes, "run", "--repeat", 16, "--concurrency", 16).code == 0
    assert max(map(int, (tmp_path / "counts").read_text().split())) == 8
