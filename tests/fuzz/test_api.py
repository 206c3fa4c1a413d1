"""No request that schemathesis makes from the OpenAPI document is a server error.

FUZZ_EXAMPLES is the number of random requests for each route, FUZZ_ROUTES a pattern that chooses routes, and
FUZZ_PHASES the phases of schemathesis.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.api import drain
from tests.support.waiting import free_port

pytestmark = pytest.mark.slow


def stored_rows(server):
    """By the name of a path's parameter, the id of something that exists."""
    run = server.ended(server.run())["id"]
    trial = server.get(f"/runs/{run}/trials")["data"][0]["id"]
    for kind in ("harnesses", "agents"):
        server.create(f"/{kind}", name="mine", system_prompt="x")
    return {
        "session_id": server.session().rpartition("/")[2],
        "ref": "mine",
        "number": 1,
        "agent_id": "clerk",
        "path": "harness.yaml",
        "etag": server.get("/packs/clerk/files")["data"][0]["etag"],
        "run_id": run,
        "trial_id": trial,
        "label_id": server.create(f"/trials/{trial}/labels", verdict="pass", note="model-labelled")["id"],
        "draft_id": server.create(f"/runs/{run}/rubric-drafts", rubric="Kind.")["id"],
        "comparison_id": server.create("/comparisons", pack="clerk", baseline=run)["id"],
        "experiment_id": server.create("/experiments", pack="clerk", harnesses=["base", "mine"])["id"],
        "schedule_id": server.create("/schedules", pack="clerk", cron="@monthly")["id"],
        "webhook_id": server.create("/webhooks", url=f"http://127.0.0.1:{free_port()}")["id"],
    }


def test_schemathesis_finds_no_server_error(serve, processes):
    processes.scenario(optional_eval={"rubric": "Polite."})
    # A generated webhook or model could have anybody's address.
    server = serve(PYTHONPATH=str(Path(__file__).with_name("isolated")), TACKROOM_FETCH_ALLOW="127.0.0.1")
    log = drain(server.process.stderr)
    known = stored_rows(server)
    schema, routes = server.get("/schema"), os.environ.get("FUZZ_ROUTES", "")
    # The stream of events would hold each request for minutes.
    del schema["paths"]["/api/v1/sessions/{session_id}/sse"]
    schema["paths"] = {path: methods for path, methods in schema["paths"].items() if re.search(routes, path)}
    Path("schema.json").write_text(json.dumps(schema))
    command = [Path(sys.executable).with_name("schemathesis"), "run", "schema.json", "--url", server.url]
    command += ["--max-examples", os.environ.get("FUZZ_EXAMPLES", "25"), "--checks", "not_a_server_error"]
    command += ["--phases", os.environ.get("FUZZ_PHASES", "coverage,fuzzing"), "--max-redirects", "0"]
    # The body of a published run is larger than Hypothesis likes to generate.
    command += ["--seed", "1", "--suppress-health-check", "data_too_large,too_slow"]
    # First on rows that exist, so that bodies are reached; then on any address at all.
    Path("schemathesis.toml").write_text(
        "[parameters]\n" + "".join(f'"path.{name}" = {json.dumps(value)}\n' for name, value in known.items())
    )
    assert subprocess.run([*command, "--exclude-method", "DELETE"]).returncode == 0, "".join(log)[-9000:]
    Path("schemathesis.toml").unlink()
    assert subprocess.run(command).returncode == 0, "".join(log)[-9000:]
