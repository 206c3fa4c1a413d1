"""Replies that were cut off or refused, and the output cap that cuts them off."""

import json
import os

import pytest

from harnesses_app.runtime.providers.base import Stop
from tests.support.model_server import Raw, Says, chat, fails, replies
from tests.support.turns import CHOICES, take_turn

streamed_or_not = pytest.mark.parametrize("streamed", [False, True])
CHAT_CALL = {"id": "c", "function": {"name": "echo", "arguments": "{}"}}
RESPONSES_CALL = {"type": "function_call", "call_id": "c", "name": "echo", "arguments": "{}"}
RESPONSES_REFUSAL = {"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}
ANTHROPIC_CALL = {"type": "tool_use", "id": "c", "name": "echo", "input": {}}


def chat_call(finish, refusal=None, **fields):
    message = {"tool_calls": [CHAT_CALL], "refusal": refusal}
    return {"choices": [{"message": message, "finish_reason": finish} | fields]}


def anthropic_call(stop_reason):
    return {"content": [ANTHROPIC_CALL], "stop_reason": stop_reason}


def use_protocol(protocol):
    os.environ["TACKROOM_MODEL"] = CHOICES[protocol].label
    os.environ["TACKROOM_OPENAI_API"] = CHOICES[protocol].api or "chat"


@streamed_or_not
@pytest.mark.parametrize(
    ("protocol", "whole", "stop"),
    [
        ("chat", chat_call("length"), Stop.TRUNCATED),
        ("chat", chat_call("model_context_window_exceeded"), Stop.TRUNCATED),
        ("chat", chat_call("tool_calls", native_finish_reason="MAX_TOKENS"), Stop.TRUNCATED),
        ("chat", chat_call("tool_calls", refusal="No."), Stop.REFUSED),
        ("chat", chat_call("refusal"), Stop.REFUSED),
        ("chat", {"choices": [{"finish_reason": "length"}]}, Stop.TRUNCATED),
        ("responses", {"status": "incomplete", "output": [RESPONSES_CALL]}, Stop.TRUNCATED),
        ("responses", {"output": [RESPONSES_CALL | {"status": "incomplete"}]}, Stop.TRUNCATED),
        ("responses", {"output": [RESPONSES_REFUSAL, RESPONSES_CALL]}, Stop.REFUSED),
        ("anthropic", anthropic_call("max_tokens"), Stop.TRUNCATED),
        ("anthropic", anthropic_call("model_context_window_exceeded"), Stop.TRUNCATED),
        ("anthropic", anthropic_call("server_timeout"), Stop.TRUNCATED),
        ("anthropic", anthropic_call("refusal"), Stop.REFUSED),
        ("anthropic", anthropic_call("schema_enforcement_failed"), Stop.REFUSED),
    ],
)
def test_an_unfinished_reply_ends_the_turn_and_its_calls_are_not_run(model, protocol, whole, stop, streamed):
    model.script = [replies(whole)]
    taken = take_turn(protocol, streamed=streamed)
    assert (taken.result.stop, len(model.requests)) == (stop, 1)
    assert taken.result.detail and "tool.started" not in dict(taken.events)


def test_a_broken_call_that_used_the_whole_cap_was_cut_off_whatever_the_server_says(model):
    model.script = [Says(None, [("c", "echo", '{"word": "ha')])] * 2
    assert take_turn(parameters={"max_tokens": 10}).result.detail == "max_tokens=10"
    assert take_turn(parameters={"max_tokens": 11}).result.text == "yes"


@streamed_or_not
def test_a_call_is_not_run_after_an_unknown_finish_reason(model, streamed):
    model.script = [replies(chat_call("insufficient_system_resource"))]
    assert take_turn(streamed=streamed).error.code == "bad_reply"


@pytest.mark.parametrize("protocol", CHOICES)
def test_a_cut_off_call_does_not_satisfy_tool_called_but_is_still_an_attempt(project, model, protocol):
    use_protocol(protocol)
    model.script = [Says("I will refund it.", [("c", "refund", {})], cut_off=True)] * 2
    tool = {"name": "refund", "description": "Refunds an order.", "cases": [{"returns": "done"}]}
    for check in ("tool_called", "tool_not_called"):
        project.scenario(tools=[tool], allow_truncated=True, assertions=[{"type": check, "name": "refund"}])
        outcome = project.run("--model", CHOICES[protocol].label)
        assert outcome.endings == [("fail", None)] and "refund (not run)" in outcome.result["error"]


@pytest.mark.parametrize("protocol", CHOICES)
def test_a_session_goes_on_after_a_cut_off_call(api, model, protocol):
    use_protocol(protocol)
    session = api.session()
    model.script = [Says(None, [("call_cut", "write_file", '{"path": "/a", "content": "ha')], cut_off=True)]
    assert api.say(session)["data"]["stop_reason"] == "truncated"
    assert api.say(session)["data"]["stop_reason"] == "complete"
    history = json.dumps(model.requests[1].messages)
    assert history.count('"call_cut"') == 2 and "The call was not run" in history
    assert not api.events(session, "tool.started")


def test_thinking_that_was_cut_off_is_not_sent_back(api, model):
    use_protocol("anthropic")
    session = api.session()
    thinking = {"type": "thinking", "thinking": "Let me", "signature": ""}
    model.script = [replies({"content": [thinking], "stop_reason": "max_tokens"})]
    api.say(session)
    api.say(session)
    assert [message["role"] for message in model.requests[1].messages] == ["user"]


def caps(model):
    return [request.body["max_tokens"] for request in model.requests]


def test_the_default_cap_leaves_claude_room_to_think(model):
    take_turn("anthropic")
    take_turn("anthropic", parameters={"thinking": {"type": "enabled", "budget_tokens": 20_000}})
    assert caps(model) == [16_000, 36_000]


OVER_THE_LIMIT = fails(
    400, message="max_tokens: 16000 > 8192, which is the maximum allowed number of output tokens"
)


def test_the_default_cap_is_lowered_to_the_models_limit_once(model):
    model.script = [OVER_THE_LIMIT, Says(None, [("c", "echo", {})]), Says("It was", cut_off=True)]
    assert take_turn("anthropic").result.detail == "max_tokens=8192"
    assert caps(model) == [16_000, 8192, 8192]


def test_the_default_cap_is_lowered_only_for_a_prompt_that_leaves_no_room(model):
    crowded = fails(
        400, message="input length and `max_tokens` exceed context limit: 190000 + 16000 > 200000"
    )
    model.script = [crowded, Says(None, [("c", "echo", {})]), "done"]
    assert take_turn("anthropic").result.text == "done"
    assert caps(model) == [16_000, 4096, 16_000]


def test_a_cap_that_the_user_set_is_not_lowered(model):
    model.script = [OVER_THE_LIMIT]
    assert take_turn("anthropic", parameters={"max_tokens": 16_000}).error.code == "bad_request"


@streamed_or_not
@pytest.mark.parametrize(
    "reason", ["content_filter: PROHIBITED_CONTENT", "content_filter: OTHER", "BLOCKLIST", "SPII"]
)
def test_a_reply_that_gemini_filtered_is_not_tried_again(model, reason, streamed):
    model.agent = replies({"choices": [{"finish_reason": reason, "index": 0}]})
    assert take_turn(retries=3, streamed=streamed).error.code == "content_filtered"
    assert len(model.requests) == 1


def test_a_reply_without_a_message_names_its_finish_reason(model):
    model.script = [Raw({"choices": [{"finish_reason": "function_call_filter: MALFORMED_FUNCTION_CALL"}]})]
    assert "malformed_function_call" in str(take_turn().error)
    model.script = [chat("tool_calls", content="No call came.")]
    assert take_turn().error.code == "bad_reply"
