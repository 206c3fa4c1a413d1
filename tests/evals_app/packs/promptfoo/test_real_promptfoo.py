"""The real promptfoo gives the verdicts and sends the requests that test_same_results.py holds an import to."""

import json
import os
import subprocess
import sys

import pytest

from tests.evals_app.packs.promptfoo import verdicts
from tests.evals_app.packs.promptfoo.sent_requests import EXAMPLES, in_order
from tests.support import promptfoo
from tests.support.project import ROOT

# Installing promptfoo takes minutes.
pytestmark = pytest.mark.slow


@pytest.fixture
def evaluate(files, model, tmp_path):
    prefix = ROOT / ".tools/promptfoo/node"
    if not (prefix / "bin/promptfoo").exists():
        promptfoo.install_node(prefix)
        promptfoo.install(prefix)

    def run(config):
        flags = ["--no-cache", "--no-table", "--no-progress-bar", "--no-write", "--output", "results.json"]
        variables = promptfoo.variables(prefix, tmp_path / "data") | {"PROMPTFOO_PYTHON": sys.executable}
        command = [prefix / "bin/promptfoo", "eval", "--config", config, *flags]
        ended = subprocess.run(
            command, env=os.environ | variables, capture_output=True, text=True, timeout=900
        )
        assert ended.returncode in (0, 100), ended.stdout + ended.stderr
        return json.loads((files.folder / "results.json").read_text())["results"]["results"]

    return run


def test_its_verdicts_are_those_in_the_table(files, model, evaluate):
    verdicts.script(model)
    results = evaluate(verdicts.write_config(files))
    # 2 stands for an error, which must not be taken for a fail.
    assert [result["error"] for result in results if result["failureReason"] == 2] == []
    assert verdicts.wrong_verdicts({result["vars"]["name"]: result["success"] for result in results}) == []


@pytest.mark.parametrize("name", EXAMPLES)
def test_its_requests_are_those_in_the_table(files, model, evaluate, name):
    evaluate(EXAMPLES[name].write(files))
    assert in_order(request.body for request in model.requests) == in_order(EXAMPLES[name].requests)
