"""What reaches the model."""

import os

import pytest


def test_inputs_layer_and_fill_the_task(project, model):
    project.scenario(
        "quote",
        text="""
        description: 'Quote a {bike} bike in {country}, v{version}, for {topic}. {unknown} {"a": 1}'
        expected_output: A {bike} quote.
        inputs:
          bike: city
          version: 1.10
          matrix:
            - label: city
            - {id: cargo, bike: cargo, description_append: "Mention {bike} limits."}
            - description: Just {bike}.
        assertions: [{type: contains_any, values: [yes]}]
        """,
    )
    project.write("harnesses/clerk/harness.yaml", "defaults: {bike: road, country: no}")
    outcome = project.run("--concurrency", 1)
    assert [entry["scenario_id"] for entry in outcome.results] == [
        "quote[city]",
        "quote[cargo]",
        "quote[variant_3]",
    ]
    rest = 'bike in no, v1.10, for User harness. {unknown} {"a": 1}\n\n'
    assert [request.last for request in model.requests] == [
        f"Quote a city {rest}Expected output: A city quote.",
        f"Quote a cargo {rest}Mention cargo limits.\n\nExpected output: A cargo quote.",
        "Just city.\n\nExpected output: A city quote.",
    ]


def test_fixtures_are_attached_as_text_with_only_the_topic_filled(project, model):
    project.agent(role="Expert on {topic}")
    project.write(
        "harnesses/clerk/fixtures/a.txt",
        '\ufeff {# x {{ user }} {% if {"a":1} {bike} {topic}\r\nŁódź\r\n'.encode(),
    )
    project.scenario(fixtures=["..\\fixtures\\a.txt"], inputs={"topic": "boats", "bike": "city"})
    assert project.run().code == 0
    attached = (
        '## Attached context (..\\fixtures\\a.txt)\n{# x {{ user }} {% if {"a":1} {bike} boats\nŁódź\n\n'
    )
    assert attached in model.requests[0].last
    assert model.requests[0].system.startswith(
        '<harness name="base">\n<system-prompt>\nYou are a helpful assistant.'
    )
    assert '<agent name="clerk">\n<system-prompt>\nYour role: Expert on boats' in model.requests[0].system


@pytest.mark.parametrize(
    ("entry", "flags", "label", "path"),
    [
        (
            {"type": "OpenAI", "model": "anthropic/claude"},
            [],
            "openai/anthropic/claude",
            "/v1/chat/completions",
        ),
        ({"type": "openai", "model": "openai/a", "api": "responses"}, [], "openai/a", "/v1/responses"),
        ({"type": None, "model": "anthropic/a"}, [], "anthropic/a", "/v1/messages"),
        ({"type": "anthropic"}, ["--model", "bare"], "anthropic/bare", "/v1/messages"),
        ({"type": "anthropic"}, ["--model", "openai/b"], "openai/b", "/v1/chat/completions"),
        (
            {"type": "ollama", "model": "llama3:8b", "ollama_host": "workflow"},
            [],
            "ollama/llama3:8b",
            "/v1/chat/completions",
        ),
    ],
)
def test_which_model_is_asked(project, model, entry, flags, label, path):
    os.environ |= {"OLLAMA_HOST": model.url, "TACKROOM_MODEL": "openai/unused"}
    project.agent(**entry)
    project.scenario()
    assert (project.run(*flags).result["model"], model.requests[0].path) == (label, path)


def test_an_agents_address_serves_its_own_provider_only(project, model):
    project.agent(type="vllm", base_url=f"{model.url}/own")
    project.scenario()
    project.run("--model", "Org/other")
    project.run("--model", "openai/other")
    assert [request.path for request in model.requests] == [
        "/own/v1/chat/completions",
        "/v1/chat/completions",
    ]


def test_flags_override_the_agents_parameters(project, model):
    project.agent(parameters={"temperature": 0.2, "seed": 7})
    project.scenario()
    project.run("--param", "seed=8", "--param", 'stop=["x"]', "--param", "user=ann", "--param", "tag=1e999")
    assert (
        model.requests[0].body.items()
        >= {"temperature": 0.2, "seed": 8, "stop": ["x"], "user": "ann", "tag": "1e999"}.items()
    )


def test_scenario_globs_take_brackets_literally(project):
    project.matrix(12)
    project.scenario("other")
    assert project.run("--scenario", "ask[v1]", "--scenario", "oth*").json["count"] == 2
    assert project.run("--scenario", "ask[v1*]").json["count"] == 3
    assert project.run("--scenario", "ask").json["count"] == 12
