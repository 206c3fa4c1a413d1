"""One trial that uses most of what a step can, to compare backends by."""

import io
import json
import os
import re
import sys
from unittest.mock import patch

from evals_app.models import TrialDetail
from tests.support.model_server import Says
from tests.support.project import ROOT

STORED_KEY, MCP_TOKEN, MCP_LITERAL = (
    "sk-stored-0123456789abcdef",
    "token-from-a-variable",
    "token-in-the-file",
)
SECRETS = (STORED_KEY, MCP_TOKEN, MCP_LITERAL)
CALLS = [
    ("call_1", "write_file", {"path": "/note.txt", "content": "naïve ☃"}),
    ("call_2", "read_file", {"path": "/note.txt"}),
    ("call_4", "weather", {"city": "Oslo"}),
    ("call_3", "mcp_sums__setting", {"name": "TOKEN"}),
]
VARYING = re.compile(r'_[0-9a-f]{32}|"\w*(ms|_at|timestamp|backend|trial_id|scenario_id)": [^,}]+')


def write_pack(project, model):
    with patch("sys.stdin", io.StringIO(STORED_KEY)):
        assert project.tackroom("providers", "add", "lab", "--base-url", model.url, "--ask-key").code == 0
    os.environ["SUMS_TOKEN"] = MCP_TOKEN
    environment = {"PID_FILE": str(project.folder / "pid"), "TOKEN": "${SUMS_TOKEN}", "LITERAL": MCP_LITERAL}
    stdio = {
        "command": sys.executable,
        "args": [str(ROOT / "tests/support/mcp_server.py")],
        "env": environment,
    }
    project.write("mcp_providers/sums.yaml", {"id": "sums", "stdio": stdio})
    project.agent(capabilities=["session_file_system"])
    project.write("harnesses/clerk/scenarios/rubric.txt", "Is it kind?")
    project.scenario(
        mcp_providers=["sums"],
        workspace={"/given.txt": "rubric.txt"},
        tools=[{"name": "weather", "cases": [{"when": {"city": "Oslo"}, "returns": {"degrees": 3}}]}],
        turns=["And?"],
        # It passes only if the grader sees the secret that the stored answer must not show.
        assertions=[
            {"type": "contains_any", "values": [MCP_TOKEN]},
            {"type": "file_contains", "path": "given.txt", "values": ["kind"]},
        ],
        optional_eval={"rubric_file": "rubric.txt", "min_score": 0.5},
    )


def observe(project, model, backend):
    """What the model was sent, the report and the transcript, without ids and times."""
    model.reset()
    model.script = [*(Says(None, [call]) for call in CALLS), "Done.", f"It is {MCP_TOKEN}"]
    ran = project.run("--harness-backend", backend, "--model", "lab/tested", "--param", "temperature=0.25")
    assert ran.code == 0 and ran.result["backend"] == backend, ran.err
    detail = TrialDetail.objects.latest("pk")
    assert detail.answer == "It is [secret]" and len(model.judged) == 1
    assert model.asked[0].headers["Authorization"] == f"Bearer {STORED_KEY}"
    seen = [[request.body for request in model.requests], ran.result, detail.findings, detail.events]
    return VARYING.sub("", json.dumps(seen, indent=1))


def readable_secrets(store, *more):
    files = [path.read_text() for path in store.rglob("*") if path.is_file()]
    assert files
    return [secret for secret in (*SECRETS, *more) if any(secret in text for text in files)]
