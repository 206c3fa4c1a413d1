"""Which answers and verdicts `--reuse` takes."""

import os
import sys
from dataclasses import dataclass

import pytest

from evals_app.models import PackRun, Run
from evals_app.packs.pack import Task
from evals_app.trials.digests import StepDigests
from evals_app.trials.reuse_rules import SELF_CONTAINED
from evals_app.trials.step import Step
from harnesses_app.runtime.capabilities.table import CAPABILITIES
from harnesses_app.runtime.layers import Layer
from harnesses_app.runtime.merge import merge
from harnesses_app.runtime.providers.choice import ModelChoice
from tests.evals_app.runs.reuse.common import PRICE, RUBRIC, answers, calls_made, numbered_answers, reuse
from tests.support.model_server import calls, fails
from tests.support.project import ROOT, SAYS_YES

PNG = b"\x89PNG\r\n\x1a\n"
TOOL = {"name": "look", "description": "Look.", "returns": "a"}
CODE_TOOL = {"name": "count", "description": "Count.", "entrypoint": "shop:count"}
AGENT = {"capabilities": ["session_file_system"], "parameters": {"temperature": 0}}
SCENARIO = {
    "fixtures": ["../notes.txt", "../logo.png"],
    "history": [{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Hello."}],
    "turns": ["And then?"],
    "tools": [TOOL, CODE_TOOL],
    "state": {"orders": 1},
    "workspace": {"/given.txt": "../given.txt"},
    "user": {"instructions": "Ask.", "max_turns": 3, "model": "openai/user"},
}
FILES = {
    "notes.txt": "Notes.",
    "logo.png": PNG + b"1",
    "given.txt": "Given.",
    "shop.py": "def count(state):\n    return 1\n",
}
CHANGES = {
    "prompt": {"agent": {"backstory": "You are wordy."}},
    "capability": {"agent": {"capabilities": ["session_file_system", "stateless_todo_list"]}},
    "step limit": {"agent": {"max_iterations": 7}},
    "context window": {"agent": {"context_window": 9000}},
    "price": {"agent": {"price": PRICE}},
    "protocol": {"agent": {"api": "responses"}},
    "harness": {"flags": ["--harness", "generic"]},
    "model": {"flags": ["--model", "openai/other"]},
    "parameter": {"flags": ["--param", "temperature=1"]},
    "time limit": {"flags": ["--timeout", 200]},
    "backend": {"flags": ["--harness-backend", "subprocess"]},
    "description": {"scenario": {"description": "Another task."}},
    "expected output": {"scenario": {"expected_output": "One word."}},
    "verbatim": {"scenario": {"verbatim": True}},
    "history": {"scenario": {"history": [SCENARIO["history"][0], {"role": "assistant", "content": "Go."}]}},
    "turn": {"scenario": {"turns": ["Why?"]}},
    "stand-in's result": {"scenario": {"tools": [TOOL | {"returns": "b"}, CODE_TOOL]}},
    "stand-in's description": {"scenario": {"tools": [TOOL | {"description": "See."}, CODE_TOOL]}},
    "state": {"scenario": {"state": {"orders": 2}}},
    "user's instructions": {"scenario": {"user": SCENARIO["user"] | {"instructions": "Insist."}}},
    "user's model": {"scenario": {"user": SCENARIO["user"] | {"model": "openai/other"}}},
    "user's turns": {"scenario": {"user": SCENARIO["user"] | {"max_turns": 4}}},
    "fixture": {"files": {"notes.txt": "Other notes."}},
    "image": {"files": {"logo.png": PNG + b"2"}},
    "workspace file": {"files": {"given.txt": "Other."}},
    "stand-in's code": {"files": {"shop.py": "def count(state):\n    return 2\n"}},
}


def write_pack(project, name="ask", agent=None, scenario=None, files=None, flags=()):
    for path, content in (FILES | (files or {})).items():
        project.write(f"harnesses/clerk/{path}", content)
    project.agent(**AGENT | (agent or {}))
    project.scenario(name, **{"description": "The task."} | SCENARIO | (scenario or {}))
    return flags


def reusable(project, *flags):
    outcome = project.run("--reuse", "last", "--dry-run", *flags)
    assert outcome.code == 0, outcome.err
    return outcome.json["reuse"]["answers"]


@pytest.mark.lengthy
def test_an_added_case_makes_its_own_calls_alone(project, model):
    project.agent(price=PRICE)
    project.matrix(30, optional_eval=RUBRIC)
    first = project.run().json
    project.matrix(31, optional_eval=RUBRIC)
    second = reuse(project, model)
    assert (second.code, second.json["passed"], calls_made(model)) == (0, 31, (1, 1))
    assert [each.get("reused_from") for each in second.results] == [first["run_id"]] * 30 + [None]
    assert second.json["usage"]["cost_usd"] == pytest.approx(first["usage"]["cost_usd"] / 30)
    assert second.json["judge_usage"]["output_tokens"] == first["judge_usage"]["output_tokens"] / 30
    third = reuse(project, model)
    assert calls_made(model) == (0, 0)
    assert [each["reused_from"] for each in third.results] == [first["run_id"]] * 30 + [second.json["run_id"]]


@pytest.mark.lengthy
def test_each_thing_that_the_agent_sees_prevents_reuse(project, model):
    write_pack(project)
    first = project.run()
    assert first.code == 0, first.err
    assert [
        name for name, change in CHANGES.items() if reusable(project, *write_pack(project, **change))
    ] == []
    write_pack(project, scenario={"tags": ["new"], "inputs": {"topic": "Unused"}, "optional_eval": RUBRIC})
    assert reusable(project, "--concurrency", 1, "--retries", 0) == 1
    (project.folder / "harnesses/clerk/scenarios/ask.yaml").unlink()
    write_pack(project, "renamed")
    assert reusable(project) == 1


def test_a_field_that_is_added_to_a_step_or_a_task_is_in_the_digest():
    @dataclass(frozen=True)
    class LaterTask(Task):
        audio: str = ""

    @dataclass(frozen=True)
    class LaterStep(Step):
        seed: int = 0

    def digest(audio, seed):
        task, model = LaterTask("Do.", "Done.", "", audio=audio), ModelChoice(provider="openai", name="x")
        return StepDigests().of(LaterStep(merge([Layer(kind="agent")]), task, model, {}, 1, seed=seed), "")

    assert digest("a", 1) == digest("a", 1) and len({digest("a", 1), digest("b", 1), digest("a", 2)}) == 3


def test_another_address_prevents_reuse_even_if_only_a_retry_used_it(project, model):
    project.matrix(2)
    model.script = [fails(400)]
    first = project.run().json["run_id"]
    assert reusable(project) == 1
    os.environ["OPENAI_BASE_URL"] = f"{model.url}/elsewhere"
    assert "the address of a model" in project.run("--reuse", first, "--dry-run").err
    assert project.tackroom("runs", "retry", first).code == 0
    assert reusable(project) == 0
    os.environ["OPENAI_BASE_URL"] = model.url
    assert reusable(project) == 0


@pytest.mark.lengthy
def test_an_edit_to_a_harness_prevents_reuse_until_it_is_undone(api, project, model):
    harness = "/harnesses/" + api.create("/harnesses", name="desk", system_prompt="Be kind.")["id"]
    project.agent(harness_name="desk")
    project.scenario()
    project.run()
    api.patch(harness, system_prompt="Be curt.")
    assert reusable(project) == 0
    api.patch(harness, system_prompt="Be kind.")
    assert reusable(project) == 1


def test_each_repeat_and_each_twin_has_an_answer_of_its_own(project, model):
    numbered_answers(model)
    project.scenario("b", description="The same.")
    first = project.run("--repeat", 2)
    project.scenario("a", description="The same.")
    assert reusable(project, "--scenario", "a") == 0
    second = answers(reuse(project, model, "--repeat", 3))
    assert len(model.asked) == 4 and len(set(second.values())) == 6
    assert answers(first).items() <= second.items()


def test_reordered_rows_and_a_renamed_agent_keep_their_answers(project, model):
    model.agent = lambda request: f"yes {request.last[:6]}"
    for name in ("clerk", "teller"):
        project.agent(name, role=None, goal=None, backstory=None, system_prompt="Be brief.")
    rows = [{"label": "a", "n": 1}, {"label": "b", "n": 2}]
    project.scenario(description="Task {n}.", inputs={"matrix": rows})
    project.run()
    swapped = [{"label": "a", "n": 2}, {"label": "b", "n": 1}]
    project.scenario(description="Task {n}.", inputs={"matrix": swapped}, agent="teller")
    outcome = reuse(project, model, "--harness-agent", "teller")
    assert list(answers(outcome).values()) == ["yes Task 2", "yes Task 1"] and not model.requests


@pytest.mark.lengthy
def test_checks_run_again_and_the_judge_is_asked_only_about_what_changed(project, model):
    def criteria(**texts):
        return {"criteria": {name: {"rubric": text, "min_score": 0.5} for name, text in texts.items()}}

    project.scenario(optional_eval=criteria(right="Is right.", kind="Is kind."))
    first = project.run().json["run_id"]
    project.scenario(
        assertions=[{"type": "contains_any", "values": ["no"]}],
        optional_eval=criteria(renamed="Is right.", kind="Is very kind."),
    )
    outcome = reuse(project, model)
    assert (outcome.code, calls_made(model)) == (1, (0, 1)) and "very kind" in model.judged[0].last
    sources = {name: each.get("reused_from") for name, each in outcome.result["eval"]["criteria"].items()}
    assert sources == {"renamed": first, "kind": None}
    for flags in (["--judge-model", "openai/other"], ["--judge-param", "temperature=0"]):
        reuse(project, model, *flags, source=outcome.json["run_id"])
        assert calls_made(model) == (0, 2)


def test_a_judge_at_another_address_is_asked_again(project, model):
    project.scenario(optional_eval=RUBRIC | {"model": "anthropic/judge"})
    project.run()
    os.environ["ANTHROPIC_BASE_URL"] = f"{model.url}/elsewhere"
    assert reuse(project, model).code == 0 and calls_made(model) == (0, 1)


def test_an_own_agent_is_run_again_and_only_an_equal_answer_keeps_its_verdict(project, model):
    project.write("reuse_subject.py", "import os\ndef answer(text):\n    return os.environ['SAID']")
    project.agent(type="deterministic", model=None, entrypoint="reuse_subject:answer")
    project.scenario(optional_eval=RUBRIC | {"model": "openai/judge"})
    os.environ["SAID"] = "yes"
    project.run()
    same = reuse(project, model)
    assert "whose code Tackroom cannot see" in same.err
    assert (same.result["relaxed"], model.requests) == (["reused_verdict"], [])
    os.environ["SAID"] = "yes, but"
    other = reuse(project, model).result
    assert (other["output_excerpt"], other["relaxed"], len(model.judged)) == ("yes, but", [], 1)


@pytest.mark.lengthy
def test_only_the_cases_that_use_an_mcp_server_are_run_again(project, model):
    server = ROOT / "evals_app/examples/healthcare/mcp/mcp_providers/trial_registry.py"
    stdio = {"command": sys.executable, "args": [str(server)]}
    project.write("mcp_providers/registry.yaml", {"id": "registry", "stdio": stdio})
    project.scenario("served", mcp_providers=["registry"])
    project.scenario("plain")
    assert project.run().code == 0
    outcome = project.run("--reuse", "last", "--dry-run")
    assert (
        outcome.json["trials"] == 1
        and "1 trial of clerk, because the agent uses an MCP server" in outcome.err
    )


@pytest.mark.parametrize(
    ("capability", "call", "why"),
    [
        ("current_time", calls("get_current_time"), "the web or the clock"),
        ("virtual_bash", calls("bash", commands="date +%F"), "the web or the clock"),
        ("session_storage", calls("secret_store", operation="set", name="key", value="hunter2222"), "masked"),
    ],
)
def test_an_answer_is_not_reused_after_some_calls(project, model, capability, call, why):
    project.agent(capabilities=[capability])
    project.matrix(2)
    model.script = [call]
    assert project.run("--concurrency", 1).code == 0
    outcome = reuse(project, model)
    assert why in outcome.err and [each["relaxed"] for each in outcome.results] == [[], ["reused_answer"]]


def test_only_two_capabilities_read_the_outside_world():
    assert CAPABILITIES.keys() ^ SELF_CONTAINED == {"web_fetch", "current_time"}


def test_a_check_of_a_file_that_was_not_kept_runs_the_agent_again(project, model):
    def checks(*paths):
        found = [{"type": "file_contains", "path": path, "values": ["Given"]} for path in paths]
        project.scenario(workspace={"/a.txt": "../given.txt"}, assertions=SAYS_YES + found)

    project.write("harnesses/clerk/given.txt", "Given.")
    project.agent(capabilities=["session_file_system"])
    checks()
    project.run()
    checks("a.txt")
    outcome = reuse(project, model)
    assert (outcome.code, len(model.asked)) == (0, 1) and "did not keep" in outcome.err
    assert reusable(project) == 1
    checks()
    assert reusable(project) == 1


def test_errors_and_skips_are_run_again_and_a_failure_is_kept(project, model):
    project.matrix(3)
    model.script = ["no", fails(400)]
    project.run("--concurrency", 1, "--max-trials", 2)
    outcome = reuse(project, model)
    assert (outcome.code, len(model.asked)) == (1, 2)
    assert [outcome for outcome, _ in outcome.endings] == ["fail", "pass", "pass"]


def test_a_pruned_run_gives_nothing(project, model):
    project.scenario(optional_eval=RUBRIC)
    project.run()
    assert project.tackroom("runs", "prune", "--older-than", "0").code == 0
    assert "pruned" in reuse(project, model).err and calls_made(model) == (1, 1)


@pytest.mark.lengthy
def test_a_run_of_an_earlier_release_gives_nothing_even_once_it_is_retried_or_regraded(project, model):
    project.matrix(2, optional_eval=RUBRIC)
    model.script = [fails(400)]
    project.run()
    PackRun.objects.update(endpoints=None)
    assert project.tackroom("runs", "retry", "last").code == 0
    assert project.tackroom("runs", "regrade", "last").code == 0
    assert "an earlier release" in reuse(project, model).err and calls_made(model) == (2, 2)


def test_a_run_that_cannot_be_reused_is_refused_before_any_call(project, model):
    project.scenario()
    assert "no runs yet" in reuse(project, model).err
    run = Run.objects.filter(pk=project.run().json["run_id"])
    for change, message in (
        ({"worked_by": "nobody"}, "published or imported"),
        ({"worked_by": "workers", "status": "running"}, "still going"),
        ({"org": run.get().org.__class__.objects.create(name="other")}, "There is no run"),
    ):
        run.update(**change)
        outcome = reuse(project, model, source=run.get().pk)
        assert (outcome.code, model.requests) == (2, []) and message in outcome.err
    assert Run.objects.count() == 1
