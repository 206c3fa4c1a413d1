"""Catalog agents of the types deterministic and http."""

import json
import os
import sys

import pytest

from evals_app.models import PackRun, TrialDetail
from tests.support.model_server import Raw, fails, hangs

TOKEN = "a-token-that-must-stay-secret"


@pytest.fixture
def function(project, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def define(source, **fields):
        project.write("own_agent.py", source)
        project.agent(type="deterministic", model=None, entrypoint="own_agent:answer")
        project.scenario(**{"assertions": [{"type": "min_chars", "value": 1}]} | fields)

    yield define
    sys.modules.pop("own_agent", None)


@pytest.mark.parametrize(
    ("source", "answer"),
    [
        ("def answer(text, context, mcp_tool_results_or_handles): return text[:8] + context", "Task ask"),
        ("def answer(**given): return sorted(given)", '["context", "mcp_tool_results_or_handles", "text"]'),
        ("def answer(prompt): return {'said': prompt[:4]}", '{"said": "Task"}'),
        ("def answer(): print('noise'); return 7", "7"),
        ("async def answer(messages): return messages[-1]['role']", "user"),
    ],
)
def test_a_function_gets_what_it_asks_for(project, function, model, source, answer):
    function(source)
    ran = project.run()
    assert (ran.code, ran.result["output_excerpt"], model.requests) == (0, answer, [])
    assert ran.result["model"] == "deterministic/own_agent:answer"


@pytest.mark.parametrize(
    ("source", "ending", "said"),
    [
        ("def answer(text): return None", ("fail", None), "empty"),
        ("def answer(text):\n  return 1 + text", ("error", "agent_error"), "(own_agent.py:2)"),
        ("async def answer(text): raise SystemExit(0)", ("error", "agent_error"), "SystemExit"),
        (
            "import asyncio\nasync def answer(): raise asyncio.CancelledError",
            ("error", "agent_error"),
            "Cancelled",
        ),
        ("def answer(text): yield text", ("error", "agent_error"), "yields"),
        ("def answer(a, b): return a", ("error", "misconfigured"), "needs arguments"),
        ("import gone_module", ("error", "misconfigured"), "cannot be imported"),
        ("import time\ndef answer(): time.sleep(30)", ("error", "timeout"), "0.5 s"),
        ("import asyncio\nasync def answer(): await asyncio.sleep(30)", ("error", "timeout"), "0.5 s"),
    ],
)
def test_a_function_that_goes_wrong_has_the_usual_outcomes(project, function, source, ending, said):
    function(source)
    ran = project.run("--timeout", 0.5 if ending[1] == "timeout" else 60)
    assert ran.endings == [ending] and said in ran.result["error"]


@pytest.mark.lengthy
def test_a_function_hears_earlier_turns_and_needs_a_named_judge(project, function, model):
    function(
        "def answer(text, context): return context or 'first'",
        turns=["Again"],
        optional_eval={"rubric": "x", "min_score": 1},
    )
    assert "cannot judge its own answers" in project.run().err
    ran = project.run("--judge-model", "openai/judge", "--harness-backend", "subprocess")
    assert (
        ran.code == 0 and ran.result["output_excerpt"].endswith("assistant: first") and len(model.judged) == 1
    )


@pytest.mark.parametrize(
    ("fields", "heard"),
    [({}, "Task ask"), ({"expected_output": "A team."}, "Task ask\n\nExpected output: A team.")],
)
def test_a_function_hears_only_what_the_scenario_says(project, function, fields, heard):
    function("def answer(text): return text", **fields)
    assert project.run().result["output_excerpt"] == heard


@pytest.mark.parametrize(("passes_every", "code"), [(3, 3), (1000, 1)], ids=["now flaky", "now broken"])
@pytest.mark.lengthy
def test_a_stored_baseline_is_not_rechecked_on_the_changed_code(project, function, passes_every, code):
    function("def answer(): return 'yes'", assertions=[{"type": "equals", "value": "yes"}])
    good = project.run("--repeat", 3).json["run_id"]
    del sys.modules["own_agent"]
    function(
        "from itertools import count\ncalls = count(1)\n"
        f"def answer(): return 'no' if next(calls) % {passes_every} else 'yes'",
        assertions=[{"type": "equals", "value": "yes"}],
    )
    compared = project.tackroom("compare", "--baseline", good, "--repeat", 1, "--json")
    assert (compared.code, compared.json["regressed"] + compared.json["suspect"]) == (code, ["ask"])
    assert compared.json["cases"][0]["baseline_recheck"] is None
    assert "The baseline cannot be run again" in compared.json["notes"][0]
    explained = project.tackroom("explain", good, compared.json["candidate_run_id"])
    assert explained.code == 3 and "the agent's own code changed" in explained.out


def test_what_cannot_be_tested_from_outside_is_refused(project, function):
    function("def answer(): return 'yes'")
    assert "its own code chooses the model" in project.run("--model", "openai/other").err
    project.scenario(assertions=[{"type": "tool_not_called", "name": "refund"}])
    refused = project.run()
    assert refused.code == 2 and 'ask.yaml:2: "tool_not_called" cannot work here' in refused.err


@pytest.mark.lengthy
def test_workers_run_a_function_as_it_is_now_and_take_none_from_a_caller(api, project, function):
    function("def answer(): return 'yes'", assertions=[{"type": "equals", "value": "yes"}])
    api.sync()
    assert api.finish(api.run())["passed"] == 1
    project.write("own_agent.py", "def answer(): return 'no longer'")
    assert api.finish(api.run())["failed"] == 1
    pack = project.tackroom("validate", "--json").json["packs"][0]["pack"]
    entry = {"id": "clerk", "role": "r", "goal": "g", "backstory": "b"}
    for own in ({"type": "deterministic", "entrypoint": "own_agent:answer"}, {"type": "http", "url": "${X}"}):
        api.expect(403, "POST", "/runs", {"submissions": [{"pack": pack, "agent": entry | own}]})


@pytest.fixture
def service(project, model):
    """The scripted server stands in for the user's service."""
    os.environ.update(AGENT_URL=model.url, AGENT_TOKEN=TOKEN)
    project.agent(
        type="http",
        model=None,
        url="${AGENT_URL}/chat/completions",
        headers={"Authorization": "Bearer ${AGENT_TOKEN}"},
        request_template={
            "model": "m",
            "messages": "{messages}",
            "q": "Q: {message}",
            "thread": "{conversation_id}",
            "n": 1,
        },
        answer_path="data.replies[0]",
    )
    project.scenario()
    model.agent = Raw({"data": {"replies": [f"yes {TOKEN}"]}})
    return model


@pytest.mark.parametrize("backend", ["inprocess", "subprocess"])
@pytest.mark.lengthy
def test_a_service_gets_the_template_filled_and_no_secret_is_stored(project, service, backend):
    project.scenario(turns=['Say "{messages}"'])
    ran = project.run("--harness-backend", backend)
    first, second = service.requests
    assert ran.code == 0 and first.headers["Authorization"] == f"Bearer {TOKEN}"
    assert (second.body["q"], second.body["n"]) == ('Q: Say "{messages}"', 1)
    assert [message["role"] for message in second.body["messages"]] == ["user", "assistant", "user"]
    assert first.body["thread"] == second.body["thread"] != ""
    assert TOKEN not in ran.out + json.dumps(
        [PackRun.objects.get().snapshot, TrialDetail.objects.get().events]
    )


@pytest.mark.parametrize(
    ("script", "ending"),
    [
        ([fails(503, {"Retry-After": "0"})], ("pass", None)),
        ([fails(401)], ("error", "auth_refused")),
        ([Raw({"data": {}})], ("error", "bad_reply")),
        ([Raw({"data": {"replies": [None]}})], ("fail", None)),
        ([hangs()], ("error", "timeout")),
    ],
)
def test_a_service_has_the_usual_outcomes(project, service, script, ending):
    service.script = script
    assert project.run("--timeout", 0.5 if ending[1] == "timeout" else 60).endings == [ending]


def test_a_service_is_skipped_without_its_variable(project, service):
    del os.environ["AGENT_TOKEN"]
    ran = project.run()
    assert ran.code == 3 and "set AGENT_TOKEN" in ran.result["error"] and not service.requests


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"type": "deterministic"}, 'needs "entrypoint"'),
        ({"type": "deterministic", "entrypoint": "agent.py"}, "module:function"),
        ({"type": "http"}, 'needs a "url"'),
        ({"type": "http", "url": "${A}/x?key=abc"}, "cannot hold a password"),
        ({"type": "http", "url": "${A}", "headers": {"X-Api-Key": "abc"}}, "cannot hold a secret"),
        ({"type": "http", "url": "${A}", "request_template": {"q": "{prompt}"}}, "never sent"),
    ],
)
def test_an_entry_that_cannot_work_is_refused(project, fields, said):
    project.agent(**fields)
    project.scenario()
    checked = project.tackroom("validate")
    assert checked.code == 2 and said in checked.err


def test_a_regrade_notices_that_an_input_which_the_agent_read_has_changed(project):
    project.write("reader_of_inputs.py", "def answer(text, inputs):\n    return inputs['word']\n")
    project.agent(type="deterministic", model=None, entrypoint="reader_of_inputs:answer")
    project.scenario(inputs={"word": "yes"})
    run = project.run().json["run_id"]
    assert project.tackroom("runs", "regrade", run).code == 0
    project.scenario(inputs={"word": "no"})
    assert project.tackroom("runs", "regrade", run, "--harness-json").endings == [("skip", "task_changed")]
