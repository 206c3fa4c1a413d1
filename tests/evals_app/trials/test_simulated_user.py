"""A model that plays the user."""

import json

import pytest

from evals_app.models import PackRun
from tests.support.model_server import Says, calls, fails, hangs

USER = {"instructions": "Your secret order is {order}.", "model": "openai/player"}


def converse(model, *said, agent="yes"):
    """The user says these things in order, in every trial."""

    def reply(request):
        if request.body["model"] != "player":
            return agent(request) if callable(agent) else agent
        return said[min(sum(each["role"] == "assistant" for each in request.messages), len(said)) - 1]

    model.agent = reply


def requests_to(model, name):
    return [each for each in model.asked if each.body["model"] == name]


def scenario(project, **fields):
    project.scenario(**{"description": "Cancel it.", "user": USER, "inputs": {"order": "A7"}} | fields)


@pytest.mark.parametrize("backend", ["inprocess", pytest.param("subprocess", marks=pytest.mark.system)])
def test_each_side_sees_only_its_own_part(project, model, backend):
    tool = {"name": "find", "returns": "INTERNAL"}
    scenario(project, tools=[tool], optional_eval={"rubric": "Kind.", "min_score": 0.5})
    model.script = [calls("find"), "Which order?"]
    converse(model, "The blue one.", "Thanks. [END]")
    outcome = project.run("--strict", "--harness-backend", backend)
    assert outcome.code == 0 and not outcome.result["warnings"]
    agents, users = requests_to(model, "tested"), requests_to(model, "player")
    assert agents[-1].last == "The blue one." and "secret" not in str([each.body for each in agents])
    assert "Your secret order is A7." in users[-1].system and "tools" not in users[-1].body
    assert [(each["role"], each["content"]) for each in users[-1].messages[2:]] == [
        ("assistant", "Cancel it."),
        ("user", "Which order?"),
        ("assistant", "The blue one."),
        ("user", "yes"),
    ]
    assert "## The user then said\nThe blue one." in model.judged[0].last


def test_its_cost_is_counted_apart_and_towards_the_limit(project, model, api):
    for name, price in (("tested", 1), ("player", 1000)):
        added = project.tackroom(
            "models", "add", f"openai/{name}", "--input-price", price, "--output-price", 0
        )
        assert added.code == 0, added.err
    scenario(project)
    converse(model, "[END]")
    outcome = project.run("--repeat", 5, "--concurrency", 1, "--max-cost", 0.15)
    first = outcome.results[0]
    assert (first["usage"]["cost_usd"], first["user_usage"]["cost_usd"]) == (0.0001, 0.1)
    assert outcome.endings[-1] == ("skip", "max_cost") and "Simulated user: " in outcome.err + outcome.out
    ran = sum(ending == ("pass", None) for ending in outcome.endings)
    assert PackRun.objects.get().cost_usd == pytest.approx(ran * 0.1001)
    assert api.get(f"/trials/{first['trial_id']}")["user_cost_usd"] == pytest.approx(0.1)
    assert "Simulated user's cost" in api.client.get(f"/trials/{first['trial_id']}").content.decode()
    assert "user_usage" not in project.tackroom("runs", "regrade", "last", "--harness-json").json


def test_written_turns_come_first_and_max_turns_is_a_warning(project, model):
    scenario(project, turns=["Please."], user=USER | {"max_turns": 4})
    converse(model, "More.")
    outcome = project.run()
    assert [each.last for each in requests_to(model, "tested")][1:] == ["Please.", "More.", "More."]
    assert outcome.code == 0 and "max_turns of 4" in outcome.result["warnings"][0]


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        (fails(400), "user_bad_request"),
        (hangs(), "user_timeout"),
        ("", "user_silent"),
        (Says("I wan", cut_off=True), "user_truncated"),
    ],
)
@pytest.mark.lengthy
def test_its_failure_is_an_error_even_if_the_answer_so_far_would_fail(project, model, reply, code):
    scenario(project)
    converse(model, reply, agent="no")
    outcome = project.run("--retries", 0, "--timeout", 1.5 if code == "user_timeout" else 60)
    assert (outcome.code, outcome.endings) == (3, [("error", code)])
    converse(model, "[END]")
    assert project.tackroom("runs", "retry", "last", "--timeout", 60).code == 0


def test_the_agent_is_not_paid_when_the_user_has_no_key(project, model):
    scenario(project, user=USER | {"model": "gemini/player"})
    assert project.run().endings == [("error", "user_no_credentials")] and not model.requests


def test_its_model_defaults_as_the_judges_does_and_gets_none_of_the_agents_parameters(project, model):
    scenario(project, user={"instructions": "Order {order}."})
    converse(model, "[END]")
    assert project.run("--judge-model", "openai/player", "--param", "temperature=0.3").code == 0
    assert [each.body.get("temperature") for each in model.asked] == [0.3, None]


@pytest.mark.lengthy
def test_both_sides_of_a_comparison_talk_to_one_model(project, model):
    scenario(project, user={"instructions": "Order {order}."})
    project.agent(model=None)
    model.agent = lambda request: "[END]" if "You play a person" in request.system else "yes"
    project.run("--model", "openai/old", "--harness-json")
    for baseline in ("last", "model=openai/old"):
        model.requests.clear()
        outcome = project.tackroom("compare", "--baseline", baseline, "--candidate", "model=openai/new")
        assert outcome.code == 0, outcome.err
        assert {each.body["model"] for each in model.asked if "You play a person" in each.system} == {"old"}


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"user": {"max_turns": 3}}, 'needs "instructions"'),
        ({"user": USER | {"max_turn": 3}}, 'Did you mean "max_turns"?'),
        ({"user": USER | {"max_turns": 2}, "turns": ["Hi."]}, "would never speak"),
        ({"user": USER | {"model": "opnai/player"}}, 'Did you mean "openai"?'),
        ({"max_turns": 3}, 'unknown key "max_turns"'),
        ({"inputs": {"order": "A7", "user": {"instructions": "Hi."}}}, '"user" is only an input here'),
        ({"inputs": {"order": "A7", "verbatim": True}}, '"verbatim" is only an input here'),
        ({"inputs": {"ordr": "A7"}}, "{order} matches no input"),
    ],
)
def test_mistakes_are_reported(project, fields, said):
    scenario(project, **fields)
    outcome = project.tackroom("validate", "--strict")
    assert outcome.code == 2 and said in outcome.err


@pytest.mark.parametrize(("user", "cost"), [(USER, 0.1), (None, 0)])
def test_an_imported_report_keeps_its_cost(project, model, user, cost):
    project.tackroom("models", "add", "openai/player", "--input-price", 1000, "--output-price", 0)
    scenario(project) if user else project.scenario()
    converse(model, "[END]")
    project.write("report.json", json.dumps(project.run().json | {"run_id": "run_" + "0" * 32}))
    assert project.tackroom("runs", "import", "report.json").code == 0
    assert [run.trials.get().user_cost_usd for run in PackRun.objects.all()] == [pytest.approx(cost)] * 2
