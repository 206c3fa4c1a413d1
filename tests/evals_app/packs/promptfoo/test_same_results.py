"""An imported project sends what promptfoo sends, and gives the verdicts that promptfoo gives."""

import shlex

import pytest

from tests.evals_app.packs.promptfoo import verdicts
from tests.evals_app.packs.promptfoo.sent_requests import EXAMPLES, in_order

pytestmark = pytest.mark.lengthy


def imported(project, config, monkeypatch):
    outcome = project.tackroom("import", "promptfoo", config, "--out", "moved")
    assert outcome.code == 0, outcome.out + outcome.err
    monkeypatch.chdir("moved")
    return outcome


def test_each_case_gets_the_same_verdict(project, model, monkeypatch):
    verdicts.script(model)
    imported(project, verdicts.write_config(project), monkeypatch)
    results = project.run().results
    assert [result["error"] for result in results if result["outcome"] not in ("pass", "fail")] == []
    passes = {result["scenario_id"].partition("[")[2][:-1]: result["outcome"] == "pass" for result in results}
    assert verdicts.wrong_verdicts(passes) == []


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_printed_command_sends_the_same_requests(project, model, monkeypatch, name):
    outcome = imported(project, EXAMPLES[name].write(project), monkeypatch)
    _, *command = shlex.split(outcome.out.splitlines()[-1])
    ran = project.tackroom(*command, "--repeat", "1")
    assert ran.code == 0, ran.out + ran.err
    assert in_order(request.body for request in model.requests) == in_order(EXAMPLES[name].requests)
