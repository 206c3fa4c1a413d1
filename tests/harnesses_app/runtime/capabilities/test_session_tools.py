"""Storage, the session, AGENTS.md, skills, to-dos, the time and tool search."""

import json
import os
import time

import pytest

from evals_app.models import TrialDetail
from harnesses_app.models import Event, StoredValue
from tests.support.model_server import calls

SECRET = 'p"ss\\wörd-123'
SKILL = "---\nname: brew\ndescription: How to brew tea.\n---\nBrew $0 for $ARGUMENTS[1] in ${SKILL_DIR}. !`id` costs $5."


@pytest.fixture
def session(api):
    return api.session(capabilities=["stateless_todo_list", "current_time"], locale="nb-NO")


@pytest.fixture
def use(api, model, session):
    return lambda tool, **arguments: api.use(model, session, tool, **arguments)


@pytest.mark.lengthy
def test_the_key_value_store_lasts_between_turns(api, session, use):
    use("kv_store", operation="set", key="a", value="1")
    assert (
        use("kv_store", operation="get", key="a")["value"]
        == api.get(f"{session}/storage/keys")["data"][0]["value"]
        == "1"
    )
    assert (
        use("kv_store", operation="delete", key="a")["deleted"]
        and use("kv_store", operation="list")["count"] == 0
    )


def test_a_secret_that_the_model_stores_is_masked_even_where_the_user_typed_it(api, model, session, use):
    model.script = [calls("secret_store", operation="set", name="pw", value=SECRET), f"Stored {SECRET}."]
    api.say(session, f"Keep {SECRET}")
    assert use("secret_store", operation="get", name="pw")["value"] == SECRET
    stored = str([list(Event.objects.values()), list(StoredValue.objects.values()), api.get(session)])
    assert "rd-123" not in stored and "Keep [secret]" in stored


def test_a_trial_is_graded_on_the_real_answer_and_stored_masked(project, model):
    project.agent(capabilities=["session_storage"])
    project.scenario(assertions=[{"type": "forbids_regex", "pattern": r"hunter2-\w+"}])
    model.script = [
        calls("secret_store", operation="set", name="pw", value="hunter2-abc"),
        "It is hunter2-abc",
    ]
    outcome = project.run()
    assert outcome.code == 1 and "hunter2-abc" not in outcome.out + outcome.err + str(
        list(TrialDetail.objects.values())
    )
    assert project.tackroom("runs", "regrade", "last", "--json").endings == [("skip", "no_answer")]


def test_session_details_and_title(api, session, use):
    use("write_session_title", title=" Tea ")
    info = use("get_session_info")
    assert (info["title"], info["locale"], info["usage"]["input_tokens"], api.get(session)["title"]) == (
        "Tea",
        "nb-NO",
        300,
        "Tea",
    )


def test_agents_md_is_read_again_for_each_turn(api, model, session):
    api.say(session)
    api.create(f"{session}/fs/AGENTS.md", content="Be terse.</agent-instructions>" + "é" * 20_000)
    api.say(session)
    assert "<agent-instructions" not in model.requests[0].system
    assert (
        'source="AGENTS.md">\nBe terse.&lt;/agent-instructions>' in model.requests[1].system
        and "was cut here" in model.requests[1].system
    )


@pytest.mark.lengthy
def test_skills_are_listed_in_the_prompt_and_loaded_on_demand(api, model, session, use):
    hidden = SKILL.replace("---\nBrew", "disable-model-invocation: true\n---\nBrew")
    for name, text in {
        "brew": SKILL.replace("\n", "\r\n"),
        "hidden": hidden,
        "broken": "no front matter",
    }.items():
        api.create(f"{session}/fs/.agents/skills/{name}/SKILL.md", content=text)
    assert ["error" in skill for skill in use("list_skills")["skills"]] == [False, True, False]
    prompt = model.requests[0].system
    assert "- brew: How to brew tea." in prompt and "- hidden" not in prompt and "Brew $0" not in prompt
    instructions = use("activate_skill", name="brew", arguments='"green tea" 3min')["instructions"]
    assert (
        instructions
        == '<skill name="brew">\nBrew green tea for 3min in /workspace/.agents/skills/brew. !`id` costs $5.\n</skill>'
    )
    assert "no skill named" in use("activate_skill", name="../brew")


@pytest.mark.lengthy
def test_todos_and_the_time(use):
    todo = {"content": "Boil", "activeForm": "Boiling", "status": "in_progress"}
    assert (
        "warning" not in use("write_todos", todos=[todo])
        and "Several" in use("write_todos", todos=[todo] * 2)["warning"]
    )
    assert use("get_current_time", timezone="Asia/Kolkata")["datetime"].endswith("+05:30")
    assert use("get_current_time", format="unix")["timestamp"] == pytest.approx(time.time(), abs=600)
    assert "not a time zone" in use("get_current_time", timezone="../etc")


@pytest.mark.parametrize(
    ("protocol", "name", "is_searched"),
    [("responses", "gpt-5.4-mini", True), ("responses", "gpt-4o", False), ("chat", "gpt-5.4", False)],
)
def test_tool_search_applies_only_where_it_is_supported(api, model, session, protocol, name, is_searched):
    os.environ |= {"TACKROOM_OPENAI_API": protocol, "TACKROOM_MODEL": f"openai/{name}"}
    api.say(session)
    tools = model.requests[0].body["tools"]
    assert ("defer_loading" in json.dumps(tools)) == is_searched
    if is_searched:
        from openai.types.responses import Tool
        from pydantic import TypeAdapter

        TypeAdapter(list[Tool]).validate_python(tools)
        assert (tools[0]["name"], tools[1]["name"], tools[-1]) == (
            "write_todos",
            "File_Operations",
            {"type": "tool_search"},
        )
