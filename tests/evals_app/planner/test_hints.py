import os

import pytest

from tests.support.model_server import fails, plans


def hints(project, *flags):
    return project.tackroom("stats", "--hints", *flags).out


def lines(project):
    return hints(project).splitlines()[4:]


def prompt(project, model):
    model.script = [plans("clerk")]
    assert project.tackroom("plan", "Sell boots.", "--model", "openai/planner").code == 0
    return model.requests[-1].system


@pytest.mark.lengthy
def test_a_failing_pack_changes_the_prompt_and_the_variable_turns_that_off(project, model):
    project.scenario()
    project.run()
    plain, model.agent = prompt(project, model), "no"
    project.run()
    assert prompt(project, model) == plain + hints(project)
    assert hints(project).startswith("\n\n## User harness scenarios (local)\n")
    assert hints(project).endswith("\nRecent failures:\n- clerk/ask (last fail; 1/2 pass)\n")
    os.environ["AGENTIC_USER_HARNESS_FEED_PLANNER"] = "0"
    assert prompt(project, model) == plain


@pytest.mark.parametrize(
    ("off", "expected"),
    [
        ("AGENTIC_LEARNING_EVAL", [True, True]),
        ("AGENTIC_USER_HARNESS_FEED_PLANNER", [False, True]),
        ("AGENTIC_HARNESS_FEED_PLANNER", [True, False]),
        ("AGENTIC_LEARNING", [False, False]),
    ],
)
def test_prompt_command_and_api_have_the_same_text_under_each_switch(project, model, api, off, expected):
    project.scenario()
    model.agent, os.environ[off] = "no", "off"
    project.run()
    project.tackroom("health", "--harness-tier", "smoke")
    api.sync()
    text = api.get("/planner-hints")["hints"]
    assert [
        heading in text for heading in ("## User harness scenarios", "## Harness health (local)")
    ] == expected
    assert text == hints(project) and prompt(project, model).endswith('"Help."}' + text)


@pytest.mark.lengthy
def test_rates_come_from_the_rolling_window(project, model):
    project.scenario()

    def run(answer, times):
        model.agent = answer
        project.run("--repeat", times)

    run("no", 30)
    run("yes", 9)
    assert lines(project) == ["Low pass rate:", "- clerk/ask (9/20 pass rate)"]
    run("yes", 1)
    assert hints(project) == ""


def test_an_error_is_a_recent_failure_and_a_skip_does_not_hide_it(project, model):
    project.agent(type="anthropic")
    project.scenario()
    model.script = ["yes", fails(400)]
    project.run()
    project.run()
    del os.environ["ANTHROPIC_API_KEY"]
    assert project.run().endings == [("skip", "no_credentials")]
    assert lines(project) == ["Recent failures:", "- clerk/ask (last fail; 1/1 pass)"]


def test_only_the_agents_own_model_counts(project, model):
    project.scenario()
    model.agent = "no"
    project.run("--model", "openai/candidate")
    assert hints(project) == ""
    project.agent(model="candidate")
    assert "clerk/ask" in hints(project)


def test_a_removed_case_or_agent_is_no_longer_hinted_at(project, model, api):
    removed, model.agent = project.scenario("removed"), "no"
    project.scenario()
    project.run()
    removed.unlink()
    api.sync()
    assert lines(project) == ["Recent failures:", "- clerk/ask (last fail; 0/1 pass)"]
    (project.folder / "agent_providers/clerk.yaml").unlink()
    api.sync()
    assert hints(project) == ""


def test_a_group_has_eight_lines_and_agents_of_another_catalog_come_last(project, model):
    project.matrix(7)
    project.matrix(3, agent="away")
    model.agent = "no"
    project.run()
    (project.folder / "agent_providers/away.yaml").unlink()
    assert [line.split()[1] for line in lines(project)[1:]] == [
        "away/ask[v0]",
        *(f"clerk/ask[v{n}]" for n in range(7)),
    ]


@pytest.mark.lengthy
def test_failing_agents_share_the_lines_and_their_steps_are_marked(project, model, api):
    project.matrix(10)
    project.scenario(agent="writer")
    project.scenario(agent="sound", assertions=[{"type": "contains_any", "values": ["no"]}])
    model.agent = "no"
    project.run()
    assert [line.split()[1] for line in lines(project)[1:]] == [
        *(f"clerk/ask[v{n}]" for n in range(7)),
        "writer/ask",
    ]
    api.sync()
    model.script = [plans("sound", "clerk")]
    plan = api.create("/plans", goal="Sell boots.")
    (warning,) = plan["warnings"]
    assert '"clerk"' in warning and "10 cases of its pack" in warning
    steps = api.client.get(f"/plans/{plan['id']}").context["steps"]
    assert [fault for _, _, fault in steps] == [None, "10 cases of its pack"]
