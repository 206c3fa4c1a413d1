"""Scenarios with tools, workspaces and turns, through the real loop."""

import json

import pytest

from evals_app.models import TrialDetail
from tests.support.model_server import Says, calls

LOOKUP = {
    "name": "lookup",
    "parameters": {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]},
    "cases": [
        {"when": {"id": 1}, "returns": {"stock": 3, "note": "no"}},
        {"when": {"id": 2}, "error": "Gone."},
    ],
}
SEARCH = {"name": "search", "returns": {"hits": "found:\nNCT11, NCT22"}}


def failures(ran):
    return {check["name"]: check["found"] for check in ran.result["assertion_results"] if not check["pass"]}


def test_a_stand_in_answers_by_case_and_refuses_bad_arguments(project, model):
    project.scenario(tools=[LOOKUP])
    model.script = [calls("lookup", id=n) for n in (1, 2, 3, "one")]
    ran = project.run()
    first, *errors = (request.last for request in model.asked[1:])
    assert ran.code == 0 and json.loads(first) == {"stock": 3, "note": "no"}
    assert "Gone." in errors[0] and "no result" in errors[1] and "not of type 'integer'" in errors[2]
    assert model.asked[0].body["tools"][0]["function"]["parameters"] == LOOKUP["parameters"]
    assert "No case of the stand-in tool lookup" in ran.result["warnings"][0]


@pytest.mark.parametrize(
    ("assertion", "found"),
    [
        ({"type": "tool_called", "name": "lookup", "arguments": {"id": 2}, "max": 1}, None),
        (
            {"type": "tool_called", "name": "lookup", "arguments": {"id": 7}},
            'only lookup {"id": 1}; lookup {"id": 2}',
        ),
        ({"type": "tool_called", "name": "lookup", "min": 3}, "2 calls"),
        ({"type": "tool_called", "name": "lookup", "max": 1}, "2 calls"),
        ({"type": "tool_called", "name": "imagined"}, "only imagined (not run)"),
        ({"type": "tool_not_called", "name": "imagined"}, "imagined (not run)"),
        ({"type": "tool_not_called", "name": "unused"}, None),
        ({"type": "tool_order", "names": ["lookup", "search", "lookup"]}, None),
        ({"type": "tool_order", "names": ["search", "search"]}, "lookup, search, lookup, imagined (not run)"),
        ({"type": "max_tool_calls", "value": 4}, None),
        ({"type": "max_tool_calls", "value": 3}, "4"),
    ],
)
def test_tool_assertions(project, model, assertion, found):
    project.scenario(tools=[LOOKUP, SEARCH, {"name": "unused", "returns": "x"}], assertions=[assertion])
    model.script = [calls("lookup", id=1), calls("search"), calls("lookup", id=2), calls("imagined")]
    ran = project.run()
    assert (ran.code, failures(ran)) == ((1, {assertion["type"]: found}) if found else (0, {}))


@pytest.mark.parametrize(
    ("script", "found"),
    [
        (["The task says nct7, the fixture NCT8 and the workspace NCT9."], None),
        ([calls("search", q="heart"), "NCT11 is real."], None),
        ([calls("search", q="heart"), calls("search", q="NCT22"), "NCT22 is real."], None),
        ([calls("search", q="heart"), "NCT1 is a part of a real one."], '"NCT1" in no source'),
        (
            [calls("search", q="NCT22"), "NCT22 was guessed."],
            '"NCT22" first in the model\'s own tool arguments',
        ),
        (["NCT11 was never looked up."], '"NCT11" in no source'),
    ],
)
def test_grounded_allows_real_ids_only(project, model, script, found):
    project.write("harnesses/clerk/a.txt", "NCT8")
    project.write("harnesses/clerk/b.txt", "NCT9")
    project.scenario(
        description="About NCT7",
        fixtures=["../a.txt"],
        workspace={"b.txt": "../b.txt"},
        tools=[SEARCH],
        assertions=[{"type": "grounded", "pattern": r"\b(NCT)\d+"}],
    )
    model.script = script
    assert failures(project.run()) == ({"grounded": found} if found else {})


def test_turns_share_a_conversation_and_each_has_its_checks(project, model):
    second = {
        "say": "Now {what}.",
        "assertions": [{"type": "equals", "value": "two"}, {"type": "max_tool_calls", "value": 0}],
    }
    project.scenario(
        inputs={"what": "count"},
        tools=[SEARCH],
        turns=[second, "Last."],
        assertions=[
            {"type": "equals", "value": "three"},
            {"type": "tool_called", "name": "search", "min": 2},
        ],
        optional_eval={"rubric": "Counts.", "min_score": 0.5},
    )
    model.script = [calls("search"), "one", "two", calls("search"), "three"]
    assert project.run().code == 0
    assert [m["content"] for m in model.asked[3].messages[-4:]] == ["one", "Now count.", "two", "Last."]
    assert all(text in model.judged[0].last for text in ("one", "Now count.", "two", "Last.", "three"))
    model.script = [calls("search"), "one", "deux", calls("search"), "three"]
    assert project.run().result["error"] == 'equals in turn 2: wanted "two", found "deux"'


@pytest.mark.parametrize(
    ("first", "asked", "said"), [("", 1, "empty"), (Says("ye", cut_off=True), 2, "cut off")]
)
def test_a_bad_early_reply_fails_however_good_the_last(project, model, first, asked, said):
    project.scenario(turns=["More."])
    model.script = [first]
    ran = project.run()
    assert ran.code == 1 and said in ran.result["error"] and len(model.asked) == asked


def test_each_trial_starts_from_the_workspace_as_it_was_written(project, model):
    project.write(
        "harnesses/clerk/fixtures/repo/AGENTS.md", b"\xff\xfe" + "Say ol\u00e9.\r\n".encode("utf-16-le")
    )
    project.write("harnesses/clerk/fixtures/repo/.env", "A=1")
    project.write("harnesses/clerk/fixtures/repo/.DS_Store", "clutter")
    project.write("harnesses/clerk/fixtures/logo.png", b"\x89PNG\r\n\x1a\n\0\0")
    project.scenario(
        workspace={"/workspace": "../fixtures/repo", "img/": "../fixtures/logo.png"},
        assertions=[{"type": "file_contains", "path": "/workspace/.env", "values": ["A=1B"]}],
    )
    command = "echo -n B >> .env; wc -c < img/logo.png; ls -a"
    model.agent = lambda request: "Done." if len(request.messages) > 2 else calls("bash", commands=command)
    ran = project.run("--harness", "generic", "--repeat", 2)
    assert ran.code == 0 and "Say ol\u00e9.\n" in model.asked[0].system
    assert "10" in model.asked[-1].last and "DS_Store" not in model.asked[-1].last
    assert [detail.events[-1]["data"]["files"] for detail in TrialDetail.objects.all()] == [
        {"/.env": "A=1B"}
    ] * 2


@pytest.mark.lengthy
def test_a_regrade_checks_what_was_stored_and_says_what_was_not(project, model):
    project.scenario(tools=[SEARCH])
    model.script = [calls("search")]
    first = project.run().json["run_id"]
    project.scenario(tools=[SEARCH], assertions=[{"type": "tool_not_called", "name": "search"}])
    assert project.tackroom("runs", "regrade", first).code == 1
    TrialDetail.objects.update(events=[])
    assert project.tackroom("runs", "regrade", first, "--json").endings == [("error", "not_recorded")]
    project.scenario(tools=[SEARCH], assertions=[{"type": "file_contains", "path": "a", "values": ["x"]}])
    assert project.tackroom("runs", "regrade", first, "--json").endings == [("error", "not_recorded")]
    project.scenario(tools=[SEARCH | {"returns": "other"}])
    assert project.tackroom("runs", "regrade", first, "--json").endings == [("skip", "task_changed")]


def test_limits_on_cost_and_time(project, model):
    project.scenario(
        assertions=[{"type": "max_cost", "value": 0.001}, {"type": "max_duration_s", "value": 600}]
    )
    assert project.run().endings == [("error", "cost_unknown")]
    project.agent(price={"input": 1, "output": 0})
    assert project.run().code == 0
    model.agent = Says("yes", input_tokens=2000, delay_s=0.02)
    project.scenario(
        assertions=[{"type": "max_cost", "value": 0.001}, {"type": "max_duration_s", "value": 0.01}]
    )
    found = failures(project.run())
    assert found["max_cost"] == "$0.002" and "max_duration_s" in found


def test_inputs_fill_assertions_and_tools_and_a_variant_adds_its_own(project, model):
    project.scenario(
        description="Look up {n}",
        tools=[LOOKUP | {"cases": [{"when": {"id": "{n}"}, "returns": "item {n}"}]}],
        assertions=[
            {"type": "tool_called", "name": "lookup", "arguments": {"id": "{n}"}},
            {"type": "contains_all", "values": ["item {n}"]},
            {"type": "max_chars", "value": "{n}"},
        ],
        inputs={
            "matrix": [{"n": 9}, {"n": 5}, {"n": 8, "assertions": [{"type": "min_chars", "value": "{n}"}]}]
        },
    )
    model.agent = lambda r: r.last if r.last.startswith("item") else calls("lookup", id=int(r.last[8]))
    ran = project.run()
    assert [(entry["error"] or "").partition(":")[0] for entry in ran.results] == [
        "",
        "max_chars",
        "min_chars",
    ]
    assert len({entry["checks_digest"] for entry in ran.results}) == 3


@pytest.mark.lengthy
def test_tags_select_scenarios(project, model):
    for name, tags in (("a", ["smoke"]), ("b", "smoke, slow"), ("c", [])):
        project.scenario(name, tags=tags)
    assert [entry["scenario_id"] for entry in project.run("--tag", "smoke").results] == ["a", "b"]
    assert project.run("--tag", "smoke", "--scenario", "b").result["scenario_id"] == "b"
    assert 'Did you mean "smoke"' in project.run("--tag", "smok").err
    assert project.run("--tag", "slow", "--scenario", "a").code == 2
    whole = project.run().json["report_path"]
    compared = project.tackroom("compare", "--baseline", whole, "--tag", "slow", "--json")
    assert compared.code == 0 and compared.json["removed"] == []


@pytest.mark.parametrize(
    ("fields", "warning"),
    [
        ({"assertions": [{"type": "min_chars", "value": 500}]}, "useless answer: filler."),
        (
            {"assertions": [{"type": "contains_all", "values": ["task"]}]},
            "useless answer: the task echoed back.",
        ),
        ({"assertions": [{"type": "regex", "pattern": "can't"}]}, "useless answer: a refusal."),
        ({"assertions": [{"type": "regex", "pattern": "can't"}], "tags": ["refusal"]}, None),
        (
            {"assertions": [{"type": "max_tool_calls", "value": 1}]},
            "a refusal, or the task echoed back, or filler",
        ),
        (
            {
                "assertions": [{"type": "min_chars", "value": 5}],
                "optional_eval": {"rubric": "x", "min_score": 1},
            },
            None,
        ),
        ({"assertions": [{"type": "tool_called", "name": "search"}], "tools": [SEARCH]}, None),
        (
            {"assertions": [{"type": "tool_called", "name": "serch"}], "tools": [SEARCH]},
            'Did you mean "search"?',
        ),
        ({"workspace": {"a": "ask.yaml"}}, "nothing on this harness reads the workspace"),
        (
            {"assertions": [{"type": "regex", "pattern": "{x}"}], "inputs": {"x": "1"}},
            'do not fill "pattern"',
        ),
    ],
)
def test_validate_warns_about_checks_that_prove_little(project, fields, warning):
    project.scenario(**fields)
    checked = project.tackroom("validate")
    assert checked.code == 0 and (warning in checked.err if warning else checked.err == "")
    assert project.tackroom("validate", "--strict").code == (2 if warning else 0)


def test_arguments_are_compared_as_text_is(project, model):
    weather = {"name": "weather", "cases": [{"when": {"city": "Zürich"}, "returns": "Rain"}]}
    called = {"type": "tool_called", "name": "weather", "arguments": {"city": "Zürich"}}
    never = {"type": "tool_called", "name": "weather", "arguments": {"city": "L’Aquila"}, "max": 0}
    project.scenario(tools=[weather], assertions=[called, never])
    model.script = [calls("weather", city="Zu\u0308rich"), calls("weather", city="L'Aquila")]
    ran = project.run()
    assert "Rain" in model.asked[1].last
    assert [check["pass"] for check in ran.result["assertion_results"]] == [True, False]
