"""Own agents that report their calls and usage, and that take a model, parameters and inputs."""

import json
import os
import re
import sys

import pytest
import yaml

from evals_app.models import TrialDetail
from evals_app.packs.pack import Scenario
from evals_app.preflight.agent_fit import beyond_external_agents
from harnesses_app.pages.transcript import transcript
from harnesses_app.runtime.providers.choice import ExternalAgent
from tests.support.model_server import Raw, calls
from tests.support.project import ROOT

PRELUDE = """
def exchange(name, arguments="{}", result="done"):
    call = {"id": "call_0", "function": {"name": name, "arguments": arguments}}
    return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "call_0", "content": result}]
SAID = [{"role": "assistant", "content": "yes"}]
"""
PATHS = {"answer_path": "answer", "messages_path": "messages"}
PRICE = {"input": 1, "output": 2}
NO_REFUND = {"type": "tool_not_called", "name": "refund"}
HISTORY = [
    {"role": "user", "content": "Refund it."},
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"id": "a", "type": "function", "function": {"name": "refund", "arguments": "{}"}}],
    },
    {"role": "tool", "tool_call_id": "a", "content": "done"},
    {"role": "assistant", "content": "Refunded."},
]


@pytest.fixture
def function(project, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def define(source, **entry):
        sys.modules.pop("reporting_agent", None)
        project.write("reporting_agent.py", PRELUDE + source)
        own = {"id": "clerk", "type": "deterministic", "entrypoint": "reporting_agent:answer"}
        project.write("agent_providers/clerk.yaml", own | entry)
        project.scenario()

    yield define
    sys.modules.pop("reporting_agent", None)


def spent():
    return TrialDetail.objects.get().findings["usage"]


@pytest.mark.parametrize("backend", ["inprocess", pytest.param("subprocess", marks=pytest.mark.system)])
def test_reported_calls_serve_the_checks_the_judge_and_the_page(project, function, model, backend):
    function(
        "def answer(text): return {'answer': 'yes, B12', 'usage': {'prompt_tokens': 1000, 'completion_tokens': 500},"
        " 'messages': exchange('find', '{\"id\": 7}', 'order B12') + exchange('mail')}",
        **PATHS,
        usage_path="usage",
        price=PRICE,
    )
    project.write(
        "harnesses/clerk/checks.py", "def found(tool_calls): return tool_calls[0]['result'] == 'order B12'"
    )
    checks = [
        {"type": "tool_called", "name": "find", "arguments": {"id": 7}, "max": 1},
        {"type": "tool_order", "names": ["find", "mail"]},
        {"type": "grounded", "pattern": "B[0-9]+"},
        {"type": "max_cost", "value": 0.002},
        {"type": "python", "entrypoint": "checks:found"},
        NO_REFUND,
    ]
    project.scenario(assertions=checks, optional_eval={"rubric": "x", "min_score": 1})
    ran = project.run("--judge-model", "openai/judge", "--harness-backend", backend, "--strict")
    assert ran.endings == [("pass", None)] and "has no tool" not in ran.err
    assert spent()["cost_usd"] == 0.002 and "order B12" in model.judged[0].last
    items = transcript((event["type"], event["data"]) for event in TrialDetail.objects.get().events)
    assert [item.get("name", item["kind"]) for item in items] == ["user", "find", "mail", "agent"]


@pytest.mark.parametrize(
    "messages",
    [
        "exchange('refund')[:1]",
        "messages + exchange('refund') + SAID + [{'role': 'user', 'content': 'Check your work.'}] + SAID",
        "messages + exchange('refund') + messages + SAID",
    ],
    ids=["with no result", "before the agent's own user message", "before the question is repeated"],
)
def test_a_forbidden_call_is_found(project, function, messages):
    function(f"def answer(messages): return {{'answer': 'yes', 'messages': {messages}}}", **PATHS)
    project.scenario(assertions=[NO_REFUND])
    assert project.run().endings == [("fail", None)]


@pytest.mark.parametrize(
    "before",
    [
        "[]",
        "messages[-1:]",
        "messages",
        "exchange('example') + messages",
        "[m for m in messages if m['role'] != 'user']",
        "[m | {'content': 'Reworded'} if m['role'] == 'user' else m for m in messages]",
    ],
)
def test_each_call_counts_once_in_its_own_turn(project, function, before):
    function(
        f"def answer(messages): return {{'answer': 'yes', 'messages': {before} + exchange('find') + SAID}}",
        **PATHS,
    )
    once = [{"type": "tool_called", "name": "find", "max": 1}]
    project.scenario(
        history=HISTORY,
        turns=[{"say": "Again", "assertions": once}, {"say": "Again", "assertions": once}],
        assertions=[
            {"type": "tool_called", "name": "find", "min": 3},
            {"type": "max_tool_calls", "value": 3},
        ],
    )
    assert project.run().endings == [("pass", None)]


@pytest.mark.parametrize(
    "check",
    [
        NO_REFUND,
        {"type": "max_tool_calls", "value": 5},
        {"type": "tool_called", "name": "refund", "not": True},
        {"type": "grounded", "pattern": "yes", "not": True},
    ],
)
@pytest.mark.parametrize("nothing", ["None", "[]", "messages"])
def test_no_check_passes_on_a_turn_that_recorded_nothing(project, function, check, nothing):
    function(
        f"def answer(messages): return {{'answer': 'yes', 'messages': SAID if messages[1:] else {nothing}}}",
        **PATHS,
    )
    project.scenario(turns=[{"say": "Again", "assertions": [NO_REFUND]}], assertions=[check])
    ran = project.run()
    assert ran.endings == [("error", "calls_unknown")] and ran.result["error"].count("are unknown") == 1


def test_the_judge_is_told_that_calls_are_unknown(project, function, model):
    function("def answer(text): return {'answer': 'yes'}", **PATHS)
    project.scenario(optional_eval={"rubric": "x", "min_score": 1})
    ran = project.run("--judge-model", "openai/judge")
    assert "are unknown" in model.judged[0].last and "Check messages_path" in ran.out + ran.err


def test_an_answer_from_before_calls_were_reported_cannot_be_regraded_on_them(project, function):
    function("def answer(text): return 'yes'")
    project.run()
    function("", **PATHS)
    project.scenario(assertions=[NO_REFUND])
    assert project.tackroom("runs", "regrade", "last", "--json").endings == [("error", "calls_unknown")]


@pytest.mark.parametrize(
    ("returned", "said"),
    [
        ("'yes'", "Check answer_path"),
        ("{'answer': 'yes', 'messages': [{'kind': 'request'}]}", "not in OpenAI's chat format: message 1"),
        ("{'answer': 'yes', 'messages': [float('nan')]}", "cannot be read"),
    ],
)
def test_a_reply_of_another_shape_is_an_error(project, function, returned, said):
    function(f"def answer(text): return {returned}", **PATHS)
    ran = project.run()
    assert ran.endings == [("error", "bad_reply")] and said in ran.result["error"]


@pytest.mark.parametrize(
    "usage",
    [
        "dict(prompt_tokens=100, completion_tokens=5, prompt_tokens_details={'cached_tokens': 40})",
        "dict(input_tokens=100, output_tokens=5, input_tokens_details={'cached_tokens': 40})",
        "Counts(input_tokens=60, output_tokens=5, cache_read_input_tokens=40)",
        "SimpleNamespace(input_tokens=100, output_tokens=5, cache_read_tokens=40)",
        "[dict(input_tokens=50, output_tokens=n, input_token_details={'cache_read': 20}) for n in (2, 3)]",
    ],
)
def test_usage_is_read_from_objects_in_each_convention(project, function, usage):
    source = f"""
from dataclasses import dataclass
from types import SimpleNamespace
from pydantic import BaseModel
class Counts(BaseModel, extra="allow"): pass
@dataclass
class Result:
    output: str
    def usage(self): return {usage}
def answer(text): return Result("yes")
"""
    function(source, answer_path="output", usage_path="usage")
    assert project.run().code == 0
    assert [spent()[key] for key in ("input_tokens", "cached_tokens", "output_tokens", "cost_usd")] == [
        60,
        40,
        5,
        None,
    ]


@pytest.mark.parametrize(
    ("reported", "flags", "cost"),
    [
        (None, (), 1),
        ("mine-2026-01-31", (), 1),
        ("gpt-4o-mini", (), 0.15),
        ("mine-large", (), None),
        (None, ("--model", "openai:gpt-4o-mini"), 0.15),
        (None, ("--model", "openai/unheard-of"), None),
    ],
)
def test_usage_is_priced_by_the_model_that_answered(project, function, reported, flags, cost):
    function(
        f"def answer(text, model): return dict(answer='yes', model={reported!r}, usage=dict(input_tokens=10**6))",
        answer_path="answer",
        usage_path="usage",
        model="openai/mine",
        price=PRICE,
    )
    assert project.run(*flags).code == 0 and spent()["cost_usd"] == cost


def test_a_function_gets_the_model_parameters_and_inputs(project, function):
    function(
        "print('noise')\ndef answer(text, model, parameters, inputs): return ['yes', model, parameters, inputs['n']]",
        model="small",
        parameters={"seed": 1},
    )
    project.matrix(1)
    assert json.loads(project.run().result["output_excerpt"]) == ["yes", "small", {"seed": 1}, "0"]
    del sys.modules["reporting_agent"]
    result = project.run("--model", "x:large", "--param", "top_p=0.5").result
    assert json.loads(result["output_excerpt"]) == ["yes", "x:large", {"seed": 1, "top_p": 0.5}, "0"]
    assert result["model"] == "deterministic/reporting_agent:answer (x:large)"


@pytest.mark.parametrize("name", ["model", "parameters", "inputs"])
def test_the_first_argument_gets_the_message_whatever_it_is_called(project, function, name):
    function(f"def answer({name}): return 'yes ' + {name}")
    assert project.run().result["output_excerpt"] == "yes Task ask"
    for flags in (("--model", "other"), ("--param", "seed=1")):
        refused = project.run(*flags)
        assert refused.code == 2 and "after its first argument" in refused.err


@pytest.mark.lengthy
def test_compare_and_explain_vary_a_functions_model(project, function):
    function("def answer(text, model='good', parameters=None): return 'yes' if model == 'good' else 'no'")
    compared = project.tackroom(
        "compare", "--baseline", "model=good", "--candidate", "model=bad,param.seed=1", "--json"
    ).json
    assert compared["regressed"] == ["ask"]
    explained = project.tackroom(
        "explain", compared["baseline_run_id"], compared["candidate_run_id"], "--json"
    )
    assert [(cause["kind"], cause["text"]) for cause in explained.json["causes"]] == [("model", "bad")]


def test_a_function_gets_the_history_or_the_run_is_refused(project, function):
    function(f"def answer(messages): return 'yes' if messages[:-1] == {HISTORY} else 'no'")
    project.scenario(history=HISTORY)
    assert project.run().code == 0
    function("def answer(text): return 'yes'")
    project.scenario(history=HISTORY)
    assert "never be sent the history" in project.run().err


def test_a_service_takes_settings_and_reports_its_calls(project, model):
    os.environ["AGENT_URL"] = model.url
    template = {"model": "{model}", "messages": "{messages}", "t": "{parameters.seed}", "who": "#{inputs.n}"}
    project.agent(
        type="http",
        url="${AGENT_URL}/chat/completions",
        request_template=template,
        usage_path="usage",
        **PATHS,
    )
    project.matrix(1, history=HISTORY, assertions=[{"type": "tool_called", "name": "refund", "max": 1}])
    model.agent = lambda request: Raw(
        {"answer": "yes", "messages": request.messages + HISTORY[1:], "usage": {"prompt_tokens": 10**6}}
    )
    assert project.run("--model", "gpt-4o-mini", "--param", "seed=3").code == 0
    (sent,) = (request.body for request in model.requests)
    assert (sent["model"], sent["t"], sent["who"], sent["messages"][:-1]) == ("gpt-4o-mini", 3, "#0", HISTORY)
    assert spent()["cost_usd"] == 0.15
    assert "{parameters.top_p}" in project.run("--param", "top_p=1").err


@pytest.mark.parametrize(
    ("entry", "scenario", "said"),
    [
        ({"messages_path": "m"}, {}, 'clerk.yaml:4: "messages_path" needs "answer_path"'),
        (PATHS | {"traces": True}, {}, "Remove one"),
        ({"type": "http", "url": "${A}", "traces": True}, {}, "only a Python function"),
        (PATHS, {"assertions": [{"type": "file_contains", "path": "a", "values": ["b"]}]}, "agent's files"),
    ],
)
def test_what_cannot_work_is_refused(project, function, entry, scenario, said):
    function("", **entry)
    project.scenario(**scenario)
    checked = project.tackroom("validate")
    assert checked.code == 2 and said in checked.err


def test_state_is_refused():
    scenario = Scenario(id="ask", file="ask.yaml", description="Hello", expected_output="", state_key="key")
    assert beyond_external_agents(scenario, ExternalAgent(traces=True))[0] == "state"


SHOP = """
from pydantic_ai import Agent
def order_status(order: str): return "shipped"
agent = Agent("openai-chat:gpt-4o-mini", tools=[order_status])
"""


@pytest.mark.system
def test_the_documented_pydantic_ai_agent_passes(processes, model):
    page = (ROOT / "docs/own-agents.md").read_text()
    code, entry, scenario = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)[:3]
    assert len(list(filter(None, (code + entry + scenario).splitlines()))) < 10
    processes.write("shop.py", SHOP + code)
    # The scripted server names a model of its own, which no price list has.
    processes.write("agent_providers/shop.yaml", yaml.safe_load(entry) | {"price": PRICE})
    processes.scenario("status", scenario + "  - {type: max_cost, value: 0.01}\n", agent="shop")
    model.script = [calls("order_status", order="A7"), "It has shipped."]
    assert processes.process("run", "--json").endings == [("pass", None)]
    processes.write("shop.py", SHOP + code.replace("Agent.instrument_all()", ""))
    assert processes.process("run", "--json").endings == [("error", "calls_unknown")]
