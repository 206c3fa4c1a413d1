import json

import pytest
from pydantic import TypeAdapter

from harnesses_app.runtime.providers.base import Stop
from harnesses_app.runtime.providers.prices import Price
from tests.support import wire
from tests.support.model_server import Raw, Says, calls, chat, fails
from tests.support.turns import CHOICES, ask, take_turn

every_protocol = pytest.mark.parametrize("protocol", CHOICES)
TOOL_TURN = Says("Let me see.", [("call_a", "echo", {"word": "hé"}), ("call_b", "echo", {})])


def vendor_types(protocol):
    if protocol == "anthropic":
        from anthropic import types

        return (
            wire.anthropic_message,
            types.message_create_params.MessageCreateParamsNonStreaming,
            types.Message,
            types.RawMessageStreamEvent,
        )
    from openai.types import chat, responses

    if protocol == "chat":
        request = chat.completion_create_params.CompletionCreateParamsNonStreaming
        return wire.chat_completion, request, chat.ChatCompletion, chat.ChatCompletionChunk
    request = responses.response_create_params.ResponseCreateParamsNonStreaming
    return wire.response, request, responses.Response, responses.ResponseStreamEvent


def drained(value):
    """Pydantic checks an Iterable field only as it is read."""
    if isinstance(value, dict):
        return {key: drained(item) for key, item in value.items()}
    return (
        [drained(item) for item in value]
        if hasattr(value, "__iter__") and not isinstance(value, str)
        else value
    )


@every_protocol
@pytest.mark.lengthy
def test_requests_and_scripted_replies_fit_the_vendors_types(model, protocol):
    render, request_type, reply_type, event_type = vendor_types(protocol)
    whole, events = render(TOOL_TURN)
    TypeAdapter(reply_type).validate_python(whole)
    TypeAdapter(list[event_type]).validate_python(events)
    model.script = [TOOL_TURN, "done"]

    assert take_turn(protocol).result.text == "done"

    requests = TypeAdapter(request_type)
    for request in model.requests:
        assert drained(requests.validate_python(request.body)).keys() == request.body.keys()
    assert json.dumps(model.requests[1].messages).count("heard") == 2


@every_protocol
def test_a_streamed_reply_equals_the_whole_one(model, protocol):
    model.agent, heard = TOOL_TURN, []
    whole, streamed = ask(protocol).result, ask(protocol, heard.append).result
    assert (streamed.message.text, streamed.message.tool_calls, streamed.usage) == (
        whole.message.text,
        whole.message.tool_calls,
        whole.usage,
    )
    assert heard == ["Let me", "Let me see."]


@every_protocol
def test_a_stream_that_ends_early_is_no_answer(model, protocol):
    render = vendor_types(protocol)[0]
    model.agent = Raw(
        wire.event_stream(render(Says("Half of a reply"))[1][:3]),
        headers={"Content-Type": "text/event-stream"},
    )
    assert ask(protocol, lambda text: None).error.code == "bad_reply"


@every_protocol
def test_cached_tokens_are_counted_once(model, protocol):
    model.agent = Says("ok", input_tokens=100, cached_tokens=900)
    usage = take_turn(protocol, price=Price.flat(input=2, cached=1, output=10)).log.usage
    assert (usage.input_tokens, usage.cached_tokens, usage.output_tokens) == (100, 900, 10)
    assert usage.cost_usd == pytest.approx((200 + 900 + 100) / 1e6)


def test_cost_is_unknown_without_a_price_or_without_counts(model):
    assert take_turn().log.usage.cost_usd is None
    model.agent = chat(content="no usage")
    assert take_turn(price=Price.flat(1, 1)).log.usage.cost_usd is None


@every_protocol
def test_no_sampling_parameter_is_sent_unless_set(model, protocol):
    take_turn(protocol)
    taken = take_turn(protocol, parameters={"temperature": 0.5})
    assert not {"temperature", "top_p", "reasoning", "reasoning_effort"} & model.requests[0].body.keys()
    assert (
        model.requests[1].body["temperature"]
        == dict(taken.events)["output.message.completed"]["parameters"]["temperature"]
        == 0.5
    )


@pytest.mark.parametrize(
    ("protocol", "name"),
    [("chat", "max_tokens"), ("responses", "max_output_tokens"), ("anthropic", "max_tokens")],
)
def test_a_cut_off_reply_names_its_limit(model, protocol, name):
    model.agent = Says("It was", cut_off=True)
    result = take_turn(protocol, parameters={"max_tokens": 2}).result
    assert (result.stop, result.detail, model.requests[0].body[name]) == (Stop.TRUNCATED, f"{name}=2", 2)


def test_reasoning_effort_stays_on_beside_tools_in_responses(model):
    take_turn("responses", parameters={"reasoning_effort": "high"})
    assert model.requests[0].path == "/v1/responses"
    assert model.requests[0].body["reasoning"] == {"effort": "high"} and model.requests[0].body["tools"]


def test_a_refused_cap_is_renamed_once_and_recorded(model):
    def azure(request):
        refused = "max_tokens" in request.body
        return fails(400, code="unsupported_parameter", param="max_tokens") if refused else "ok"

    model.script, model.agent = [azure, calls("echo")], azure
    taken = take_turn(parameters={"max_tokens": 9})
    assert [request.body.get("max_completion_tokens") for request in model.requests] == [None, 9, 9]
    assert "max_completion_tokens is sent instead" in taken.log.warnings[0]


def test_the_cap_is_not_renamed_back_and_forth(model):
    model.agent = lambda request: fails(400, code="unsupported_parameter", param=list(request.body)[-1])
    assert take_turn(parameters={"max_tokens": 9}, retries=3).error.code == "bad_request"
    assert len(model.requests) == 2


@pytest.mark.parametrize(
    ("protocol", "reply"),
    [
        ("chat", chat(content=None, refusal="I will not.")),
        (
            "responses",
            Raw(
                {"output": [{"type": "message", "content": [{"type": "refusal", "refusal": "I will not."}]}]}
            ),
        ),
        (
            "anthropic",
            Raw({"content": [], "stop_reason": "refusal", "stop_details": {"explanation": "I will not."}}),
        ),
    ],
)
def test_refusals_are_recognised(model, protocol, reply):
    model.agent = reply
    result = take_turn(protocol).result
    assert (result.stop, result.detail) == (Stop.REFUSED, "I will not.")


def test_null_content_is_an_empty_answer(model):
    model.agent = chat(content=None)
    result = take_turn().result
    assert (result.text, result.stop) == ("", Stop.COMPLETE)


def test_an_unknown_reason_for_an_incomplete_response_still_counts_as_cut_off(model):
    model.agent = Raw({"status": "incomplete", "incomplete_details": {"reason": "steered"}, "output": []})
    assert take_turn("responses").result.stop is Stop.TRUNCATED


def test_a_paused_turn_is_continued(model):
    model.script = [
        Raw({"content": [{"type": "text", "text": "So far"}], "stop_reason": "pause_turn"}),
        "done",
    ]
    assert take_turn("anthropic").result.text == "done"
    assert model.requests[1].messages[-1] == {
        "role": "assistant",
        "content": [{"type": "text", "text": "So far"}],
    }


CHAT_CALL = {
    "id": "c",
    "function": {"name": "echo", "arguments": "{}"},
    "extra_content": {"google": {"thought_signature": "s1"}},
}
RESPONSES_ITEMS = [
    {"type": "reasoning", "id": "r", "summary": [], "encrypted_content": "s1"},
    {"type": "function_call", "call_id": "c", "name": "echo", "arguments": "{}"},
]
ANTHROPIC_BLOCKS = [
    {"type": "thinking", "thinking": "hm", "signature": "s1"},
    {"type": "tool_use", "id": "c", "name": "echo", "input": {}},
]


@pytest.mark.parametrize(
    ("protocol", "reply"),
    [
        ("chat", chat(tool_calls=[CHAT_CALL])),
        ("responses", Raw({"output": RESPONSES_ITEMS})),
        ("anthropic", Raw({"content": ANTHROPIC_BLOCKS})),
    ],
)
def test_opaque_fields_go_back_to_the_provider(model, protocol, reply):
    model.script = [reply, "done"]
    assert take_turn(protocol).result.text == "done"
    assert '"s1"' in json.dumps(model.requests[1].messages)


@pytest.mark.parametrize(
    ("content", "answer"),
    [
        ('<think>maybe {"ok":false}</think>{"ok":true}', '{"ok":true}'),
        ("<think>never closed", ""),
        ("<think>a</think><think>b</think>done", "done"),
        ("maybe? no. </think> done", "done"),
        (
            "Use <b></think></b> or the tag </think>\nto close.",
            "Use <b></think></b> or the tag </think>\nto close.",
        ),
        ("opened by the template</think>done", "done"),
        ("thought.\n</think>\n\ndone", "done"),
        ("Models write <think>this</think> first.", "Models write <think>this</think> first."),
        ("End it with `</think>` always.", "End it with `</think>` always."),
    ],
)
def test_reasoning_is_kept_out_of_the_answer(model, content, answer):
    model.agent = content
    taken = take_turn()
    assert taken.result.text == answer
    assert ("reasoning" in dict(taken.events)["output.message.completed"]) == (answer != content)


def test_a_lone_surrogate_is_replaced_on_arrival(model):
    model.agent = "ok \ud83d"
    assert take_turn().result.text == "ok \ufffd"


def test_a_prompt_that_the_server_cut_short_is_reported(model):
    model.agent = Says("ok", input_tokens=2048)
    assert "may have cut the prompt" in take_turn(question="word " * 8000).log.warnings[0]
    assert not take_turn(question="word " * 1700).log.warnings


@every_protocol
@pytest.mark.parametrize(
    "body",
    [
        "<html>",
        [],
        {},
        {"choices": [7], "output": [7], "content": [7]},
        pytest.param("[" * 100_000, id="deep"),
    ],
)
def test_a_misshapen_reply_is_an_error(model, protocol, body):
    model.agent = Raw(body)
    assert take_turn(protocol).error.code == "bad_reply"


def test_a_parameter_that_ollama_ignores_gives_a_warning(model):
    parameters = {"num_ctx": 32768, "temperature": 0}
    (warning,) = take_turn(provider="ollama", base_url=model.url, parameters=parameters).log.warnings
    assert "ignores the parameter num_ctx" in warning and "Modelfile" in warning
    assert not take_turn(parameters=parameters).log.warnings
