import json
import os

import pytest

from evals_app.models import StoredPlan
from tests.console.accounts.test_access import with_token
from tests.support.model_server import Says, chat, fails, hangs, plans


@pytest.fixture(autouse=True)
def catalog(project):
    project.agent(planner_hint="Forms and filing.")
    project.agent("writer", role="Writer")
    os.environ["AGENTIC_PLANNER_MODEL"] = "planner"


def test_a_plan_has_ordered_steps_for_agents_that_can_work(project, model):
    project.agent("broken", type="nothing")
    model.agent = f"Here it is:\n```json\n{plans('writer', 'clerk')}\n```"
    outcome = project.tackroom("plan", "Sell boots.", "--param", "temperature=0")
    assert outcome.code == 0 and "broken gets no step" in outcome.err
    assert outcome.out.startswith("1. writer\n   Do part 1.\n   Expected output: Notes.\n2. clerk\n")
    (sent,) = model.requests
    assert (sent.body["model"], sent.body["temperature"]) == ("planner", 0) and "Sell boots." in sent.last
    assert '"good_for":"Forms and filing."' in sent.system and "broken" not in sent.system


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (plans("clerk", "wrter"), 'Step 2 is for "wrter", which is not on the list. Did you mean "writer"?'),
        (plans("clerk", "clerk", "clerk"), "3 steps, over the limit of 2"),
        (plans(), "at least one step"),
        (plans("clerk").replace("Do part 1.", " "), "Step 1 is not valid: description"),
        ('{"steps": ["ask the clerk"]}', "Step 1 is not valid"),
        ("First, ask the clerk.", "holds no JSON object"),
    ],
)
def test_a_bad_plan_is_asked_for_once_more_and_then_refused(project, model, reply, said):
    model.agent = reply
    outcome = project.tackroom("plan", "Go.", "--max-steps", 2, "--json")
    assert (outcome.code, outcome.out, len(model.requests)) == (1, "", 2) and not StoredPlan.objects.exists()
    assert said in outcome.err and said in model.requests[1].last
    model.script = [reply, plans("writer")]
    mended = project.tackroom("plan", "Go.", "--max-steps", 2, "--json").json
    assert mended["steps"] == json.loads(plans("writer"))["steps"] and mended["usage"]["input_tokens"] == 200


@pytest.mark.parametrize(
    ("reply", "code", "status", "said"),
    [
        (Says(plans("clerk"), cut_off=True), 1, 422, "was cut off"),
        (chat(refusal="No."), 1, 422, "refused to plan"),
        (fails(401), 3, 502, "refused the key"),
        (hangs(), 3, 502, "no plan within 1 s"),
    ],
)
@pytest.mark.lengthy
def test_no_answer_is_told_from_a_useless_one(project, model, api, reply, code, status, said):
    model.agent, timeout_s = reply, 1 if "within" in said else 60
    api.sync()
    outcome = project.tackroom("plan", "Go.", "--timeout", timeout_s)
    assert outcome.code == code and said in outcome.err
    assert (
        said
        in api.expect(status, "POST", "/plans", {"goal": "Go.", "timeout_s": timeout_s})["error"]["message"]
    )


@pytest.mark.parametrize(
    ("arguments", "unset", "said"),
    [
        ([" "], "", "goal"),
        (["x" * 20_001], "", "at most 20000"),
        (["Go.", "--harness-agent", "clark"], "", 'Did you mean "clerk"'),
        (["Go."], "AGENTIC_PLANNER_MODEL", "The planner has no model"),
        (["Go.", "--model", "anthropic/x"], "ANTHROPIC_API_KEY", "set ANTHROPIC_API_KEY"),
    ],
)
def test_a_bad_request_costs_no_call(project, model, arguments, unset, said):
    os.environ.pop(unset, None)
    outcome = project.tackroom("plan", *arguments)
    assert outcome.code == 2 and said in outcome.err and model.requests == []


def test_the_api_sends_the_commands_prompt_and_keeps_the_plan(project, model, api):
    api.create("/agents", name="helper", system_prompt="x", description="Odd jobs.")
    api.sync()
    model.agent = plans("helper", "clerk")
    project.tackroom("plan", "Go.")
    os.environ["TACKROOM_OPENAI_CONCURRENCY"] = "1"
    made = api.create("/plans", goal="Go.")
    assert model.requests[0].body == model.requests[1].body
    assert api.get(f"/plans/{made['id']}") == made == api.get("/plans")["data"][0]
    refusal = api.expect(422, "POST", "/plans", {"goal": "Go.", "agents": ["clerk"]})
    assert '"helper"' in refusal["error"]["message"] and "Odd jobs" not in model.requests[-1].system


def test_only_an_editor_spends_calls_and_only_on_what_the_operator_offers(model, api, settings, tmp_path):
    api.sync()
    settings.TACKROOM_SOLO = False
    with_token("viewer").expect(403, "POST", "/plans", {"goal": "Go."})
    editor = with_token("editor")
    editor.expect(403, "POST", "/plans", {"goal": "Go.", "model": f"local/{tmp_path}"})
    editor.expect(400, "POST", "/plans", {"goal": "Go.", "base_url": model.url})
    assert model.requests == []


@pytest.mark.lengthy
def test_the_page_keeps_the_goal_after_an_error_and_a_plan_keeps_its_hints(project, model, api):
    project.scenario()
    model.agent = "no"
    project.run()
    api.sync()
    form = {"action": "plan", "goal": "Sell <b>boots</b>."}
    page = api.client.post("/plans", form).content.decode()
    assert "gave no usable plan" in page and "Sell &lt;b&gt;boots" in page and "clerk/ask (last fail" in page
    model.script, model.agent = [plans("writer")], "yes"
    address = api.client.post("/plans", form).url
    project.run()
    assert b"clerk/ask" not in api.client.get("/plans").content
    page = api.client.get(address).content.decode()
    assert "clerk/ask (last fail" in page and "Do part 1." in page
