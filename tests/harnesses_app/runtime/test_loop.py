import json

import pytest

from harnesses_app.runtime.providers.base import Stop
from tests.support.model_server import Says, calls, chat
from tests.support.turns import take_turn


def tool_call(arguments, **fields):
    return {"id": "c", "function": {"name": "echo", "arguments": arguments}} | fields


@pytest.mark.parametrize(("arguments", "heard"), [("", {}), (None, {}), ({"path": "a"}, {"path": "a"})])
def test_blank_and_ready_parsed_arguments_are_accepted(model, arguments, heard):
    model.script = [chat("stop", tool_calls=[tool_call(arguments)]), "done"]
    assert take_turn().result.text == "done"
    assert json.loads(model.requests[1].last) == {"heard": heard}


@pytest.mark.parametrize("protocol", ["chat", "responses"])
@pytest.mark.parametrize("arguments", ["{} x", "[1]", '{"path": "a', '{"n": NaN}'])
def test_bad_arguments_become_a_tool_error_and_a_valid_history(model, protocol, arguments):
    model.script = [Says(None, [("c", "echo", arguments)]), "done"]
    taken = take_turn(protocol)
    replayed = model.requests[1].messages[-2]
    replayed = replayed["tool_calls"][0]["function"] if protocol == "chat" else replayed
    assert json.loads(replayed["arguments"]) == {"invalid_arguments": arguments}
    assert "must be one JSON object" in model.requests[1].last
    assert dict(taken.events)["tool.completed"]["success"] is False


def test_calls_without_distinct_ids_get_them(model):
    model.script = [chat(tool_calls=[tool_call("{}"), tool_call("{}"), tool_call("{}", id=None)]), "done"]
    take_turn()
    asked, *results = model.requests[1].messages[-4:]
    ids = [call["id"] for call in asked["tool_calls"]]
    assert len(set(ids)) == 3 and ids == [result["tool_call_id"] for result in results]


def test_an_unknown_tool_is_a_tool_error(model):
    model.script = [calls("ecko"), "done"]
    assert take_turn().result.text == "done" and 'Did you mean "echo"' in model.requests[1].last


def test_a_call_written_as_text_is_reported_and_not_run(model):
    model.agent = '{"name":"echo","parameters":{}}'
    taken = take_turn()
    assert "tool parser" in taken.log.warnings[0] and len(model.requests) == 1


def test_the_loop_gives_up_on_tools_that_do_not_exist(model):
    model.agent = calls("imaginary")
    assert (take_turn().result.stop, len(model.requests)) == (Stop.STEP_LIMIT, 11)


def test_the_loop_stops_at_its_step_limit(model):
    model.agent = calls("echo")
    taken = take_turn(max_iterations=3)
    assert (taken.result.stop, len(model.requests), taken.log.usage.output_tokens) == (Stop.STEP_LIMIT, 3, 30)
