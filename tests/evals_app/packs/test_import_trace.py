"""`tackroom import trace`, and the `todo` check that it leaves."""

import asyncio
import json

import pytest
import yaml

from evals_app.grading.todo import TODO_CODE
from tests.support import framework_agents as agents
from tests.support.model_server import calls
from tests.support.spans import as_otlp, exporting

OUT = "harnesses/clerk/scenarios/ask.yaml"


def said(text, role="user"):
    return {"role": role, "content": text}


def exchange(name, result, call_id="c1", **arguments):
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return [{"role": "assistant", "tool_calls": [call]}, said(result, "tool") | {"tool_call_id": call_id}]


def imported(project, content, *flags):
    """Import into a pack, and check that the unwritten check is all that `validate` has to say."""
    project.scenario().unlink()
    project.write("trace.json", (content if isinstance(content, str) else json.dumps(content)).encode())
    outcome = project.tackroom("import", "trace", "trace.json", "--out", OUT, *flags)
    assert outcome.code == 0 and "personal data" in outcome.err, outcome.err
    checked = project.tackroom("validate")
    warnings = [line for line in (checked.out + checked.err).splitlines() if "ask.yaml" in line]
    assert checked.code == 0 and len(warnings) == 1 and "not been written" in warnings[0], checked
    return yaml.safe_load((project.folder / OUT).read_text()), outcome.err


def fill_in(project):
    path = project.folder / OUT
    path.write_text(path.read_text().replace("- type: todo", "- {type: equals, value: 'yes'}"))


def test_a_list_of_messages_is_replayed_from_its_last_user_message(project, model):
    earlier = [said("Find A1."), *exchange("find", "packed", order="A1"), said("It is packed.", "assistant")]
    turn = [said("And now?"), *exchange("find", '{"state": "sent"}', order="A1"), said("Lost.", "assistant")]
    scenario, notes = imported(project, [said("SECRET PROMPT", "system"), *earlier, *turn])
    assert scenario["history"] == earlier and "1 system message" in notes
    unfilled = project.run()
    assert unfilled.code != 0 and unfilled.endings == [("error", TODO_CODE)] and not model.requests
    fill_in(project)
    model.reset()
    model.script = [calls("find", order="A1")]
    assert project.run("--strict").code == 0
    first, second = model.asked
    assert [each["content"] or None for each in first.messages[1:]] == [
        each.get("content") for each in [*earlier, turn[0]]
    ]
    assert json.loads(second.last) == {"state": "sent"} and "SECRET" not in json.dumps(first.body)


@pytest.mark.parametrize(
    "text",
    [
        "Hi {name}, {topic}, {{topic}}, { id } and {open_brace}",
        'Is {"a": {"b": 1}} right? {x: 1} {}',
        "  two\n\tlines \n\n",
        "1e5",
        "null",
        "a\x85b\u2028c\x1b[0m \u00e9 ::set",
    ],
)
def test_recorded_text_reaches_the_model_unchanged(project, model, text):
    result = json.dumps({"text": text})
    imported(project, [said(text), said(text, "assistant"), said(text), *exchange("find", result, q=text)])
    fill_in(project)
    model.script = [calls("find", q=text)]
    assert project.run("--strict").code == 0
    assert [each["content"] for each in model.asked[0].messages[1:]] == [text] * 3
    assert json.loads(model.asked[1].last) == {"text": text}


def test_a_logged_request_gives_the_tools_their_definitions(project):
    schema = {"type": "object", "properties": {"order": {"type": "string"}}}
    definitions = [
        {"name": "find", "description": "Finds.", "parameters": schema},
        {"name": "refund", "parameters": {"type": "list"}},
        {"name": "no.dots"},
    ]
    messages = [
        said("Go."),
        *exchange("find", "all"),
        *exchange("find", "one", order="A1"),
        *exchange("typo", "?"),
    ]
    tools = [{"type": "function", "function": each} for each in definitions]
    scenario, notes = imported(project, {"messages": messages, "tools": tools})
    find, refund = scenario["tools"]
    cases = [{"when": {"order": "A1"}, "returns": "one"}, {"when": {}, "returns": "all"}]
    assert find == definitions[0] | {"cases": cases} and "error" in refund["cases"][0]
    assert all(f'"{name}"' in notes for name in ("refund", "no.dots", "typo"))


def test_what_a_provider_would_refuse_is_left_out_and_named(project):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}
    messages = [said([image]), said("Hi."), exchange("find", "")[0], said("", "assistant"), said("Hello?")]
    scenario, notes = imported(project, "\n".join(map(json.dumps, messages)))
    assert scenario["history"] == [said("Hi.")] and "1 image" in notes and "1 tool call" in notes


@pytest.mark.system
@pytest.mark.parametrize("framework", ["pydantic-ai", "langgraph"])
def test_a_real_frameworks_spans_become_a_scenario(project, model, framework):
    provider, exporter = exporting()
    model.agent = agents.model

    async def converse(ask):
        await ask("And B2?", await ask("Where is A1?"))

    with agents.asking(framework, model.url, provider) as ask:
        asyncio.run(converse(ask))
    spans = exporter.get_finished_spans()
    # As the collector's file exporter writes them: a line for each batch.
    lines = "\n".join(json.dumps(as_otlp([span])) for span in spans)
    project.write("both.jsonl", lines)
    refused = project.tackroom("import", "trace", "both.jsonl")
    assert refused.code == 2 and "--trace" in refused.err and '"And B2?"' in refused.err
    scenario, _ = imported(project, lines, "--trace", f"{spans[-1].context.trace_id:032x}"[:8])
    assert [each["role"] for each in scenario["history"]] == ["user", "assistant", "tool", "assistant"]
    assert (scenario["description"], scenario["verbatim"]) == ("And B2?", True)
    [tool] = scenario["tools"]
    assert (tool["description"], tool["parameters"]["required"]) == ("Look up an order.", ["order"])
    assert tool["cases"] == [{"when": {"order": o}, "returns": agents.order_status(o)} for o in ("B2", "A1")]


def one_span(**attributes):
    pairs = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
    span = {"traceId": "a1", "spanId": "b1", "parentSpanId": "b1", "attributes": pairs}
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ('[\n{"role": "user"},\n[1]]', "trace.json:3: message 2 is not a mapping"),
        ("[]", "no last user message"),
        ('[\n{"role": "user",\n', "trace.json:3: this is not JSON"),
        ('{"role": "user", "content": "a"}\n{"role": "robot"}', "trace.json:2: message 2 has the role"),
        ('{"messages": []}\n{"messages": []}', "trace.json:2: the file has more than one"),
        ('{"resourceSpans": []}\n{"resourceSpans": [{"scopeSpans": 3}]}', "trace.json:2: this is not OTLP"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        pytest.param(json.dumps([said("x" * 5_000_000)]), "4 MiB", id="large"),
        pytest.param("Me:a\n" * 100_001, "100,000 lines", id="lines"),
        pytest.param("Me:a\n" * 5001, "5,000 messages", id="messages"),
        pytest.param("[" + "{}," * 1_000_001, "2,000,000 JSON values", id="values"),
        (one_span(), "no span is a model call"),
        (one_span(**{"gen_ai.operation.name": "chat"}), "Switch on the capture"),
    ],
)
def test_a_file_that_cannot_be_imported_is_explained(files, content, message):
    files.write("trace.json", content.encode())
    outcome = files.tackroom("import", "trace", "trace.json")
    assert (outcome.code, outcome.out) == (2, "") and message in outcome.err


def test_the_scenario_is_printed_and_no_file_is_overwritten(files):
    path = files.write("trace.json", json.dumps([said("Hi.")]))
    assert yaml.safe_load(files.tackroom("import", "trace", path).out)["description"] == "Hi."
    outcome = files.tackroom("import", "trace", path, "--out", path)
    assert outcome.code == 2 and "already exists" in outcome.err and json.loads(path.read_text())


TODO, PASSES = {"type": "todo"}, {"type": "min_chars", "value": 1}


def any_of(*assertions):
    return {"type": "any_of", "assertions": list(assertions)}


@pytest.mark.parametrize(
    "assertion",
    [
        TODO | {"not": True},
        any_of(PASSES, TODO),
        any_of(PASSES, any_of(PASSES, TODO)),
        any_of(PASSES | {"not": True}, TODO) | {"not": True},
    ],
)
def test_an_unwritten_check_is_an_error_wherever_it_stands(project, assertion):
    project.scenario(assertions=[PASSES, assertion])
    outcome = project.run()
    assert outcome.code != 0 and outcome.endings == [("error", TODO_CODE)]
