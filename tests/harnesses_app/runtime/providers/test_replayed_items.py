"""What goes back to a model from its own earlier replies: reasoning, phases and streamed calls."""

import hashlib
import json
import os

import pytest

from tests.support import wire
from tests.support.model_server import fails, replies, streams
from tests.support.turns import take_turn

streamed_or_not = pytest.mark.parametrize("streamed", [False, True])
BOUND = "messages.1.content.0: Invalid `signature` in `thinking` block. The block is bound to a different conversation."


class BindingClaude:
    """Signs each thinking block with all that came before it, and refuses a block whose prefix has changed."""

    def __init__(self, *calls):
        self.calls, self.refusals = list(calls), 0

    def __call__(self, request):
        for index, message in enumerate(request.messages):
            first = message["content"][0]
            if first["type"] == "thinking" and first["signature"] != self.signature(request, index):
                self.refusals += 1
                return fails(400, type="invalid_request_error", message=BOUND)
        thinking = {"type": "thinking", "thinking": "Hm.", "signature": self.signature(request, None)}
        said = self.calls.pop(0) if self.calls else {"type": "text", "text": "yes"}
        stop_reason = "tool_use" if said["type"] == "tool_use" else "end_turn"
        return replies({"content": [thinking, said], "stop_reason": stop_reason})(request)

    def signature(self, request, end):
        return hashlib.sha256(json.dumps([request.system, request.messages[:end]]).encode()).hexdigest()


def thinking_blocks(request):
    return json.dumps(request.messages).count('"type": "thinking"')


def test_a_session_drops_stale_thinking_once_and_keeps_newer_thinking(api, model):
    os.environ["TACKROOM_MODEL"] = "anthropic/tested"
    instructions = {"path": "/AGENTS.md", "content": "Be kind."}
    model.agent = claude = BindingClaude(
        {"type": "tool_use", "id": "c", "name": "write_file", "input": instructions}
    )
    session = api.session()
    endings = [api.say(session) for _ in range(4)]
    assert [ending["type"] for ending in endings] == ["turn.completed"] * 4
    assert "earlier reasoning" in endings[1]["data"]["warnings"][0]
    assert claude.refusals == 1
    assert [thinking_blocks(request) for request in model.requests] == [0, 1, 2, 0, 1, 2]


@pytest.mark.lengthy
def test_a_session_whose_history_keeps_being_trimmed_is_refused_once(api, model):
    os.environ["TACKROOM_MODEL"] = "anthropic/tested"
    model.agent = claude = BindingClaude()
    window = {"ref": "infinity_context", "config": {"max_recent_messages": 3}}
    session = api.session(harness_name="base", capabilities=[window])
    assert [api.say(session)["type"] for _ in range(6)] == ["turn.completed"] * 6
    assert claude.refusals == 1


def chat_turn(call_id):
    call = {"id": call_id, "function": {"name": "echo", "arguments": "{}"}}
    details = [{"type": "reasoning.text", "text": "Hm.", "signature": f"signed_{call_id}"}]
    return {
        "choices": [
            {"message": {"tool_calls": [call], "reasoning_details": details}, "finish_reason": "stop"}
        ]
    }


def responses_turn(call_id):
    call = {
        "type": "function_call",
        "id": f"fc_{call_id}",
        "call_id": call_id,
        "name": "echo",
        "arguments": "{}",
    }
    return {"output": [{"type": "reasoning", "encrypted_content": f"signed_{call_id}"}, call]}


def anthropic_turn(call_id):
    call = {"type": "tool_use", "id": call_id, "name": "echo", "input": {}}
    return {
        "content": [{"type": "redacted_thinking", "data": f"signed_{call_id}"}, call],
        "stop_reason": "tool_use",
    }


@streamed_or_not
@pytest.mark.parametrize(
    ("protocol", "turn", "refusal"),
    [
        ("anthropic", anthropic_turn, fails(400, message=BOUND)),
        ("chat", chat_turn, fails(400, metadata={"raw": json.dumps({"error": {"message": BOUND}})})),
        ("responses", responses_turn, fails(400, code="invalid_encrypted_content")),
    ],
)
def test_refused_reasoning_is_left_out_from_then_on(model, protocol, turn, refusal, streamed):
    model.script = [replies(turn("a")), refusal, replies(turn("b")), "done"]
    assert take_turn(protocol, streamed=streamed).result.text == "done"
    history = json.dumps(model.requests[-1].messages)
    assert "signed_b" in history and "signed_a" not in history and "fc_a" not in history
    assert history.count('"a"') == 2


def test_a_refusal_that_dropping_reasoning_does_not_cure_is_an_error(model):
    model.script, model.agent = [replies(anthropic_turn("a"))], fails(400, message=BOUND)
    assert take_turn("anthropic", retries=3).error.code == "bad_request"
    assert len(model.requests) == 3


def test_the_phase_of_each_message_goes_back(api, model):
    os.environ["TACKROOM_OPENAI_API"] = "responses"
    output = [
        {
            "type": "message",
            "role": "assistant",
            "phase": phase,
            "content": [{"type": "output_text", "text": "Hi"}],
        }
        for phase in ("commentary", "final_answer")
    ]
    model.script = [replies({"output": output})]
    session = api.session()
    api.say(session)
    api.say(session)
    assert model.requests[1].messages[1:3] == output


def piece(name=None, arguments=None, **fields):
    return {"function": {"name": name, "arguments": arguments}} | fields


A, B = '{"word": "a"}', '{"word": "b"}'


@pytest.mark.parametrize(
    "pieces",
    [
        pytest.param([piece("echo", A, id="1", index=0), piece("echo", B, id="2", index=0)], id="one index"),
        pytest.param([piece("echo", A, id="", index=0), piece("echo", B, id="", index=0)], id="blank ids"),
        pytest.param([piece("echo", A), piece("echo", B)], id="neither id nor index"),
        pytest.param(
            [
                piece("echo", id="1", index=0),
                piece(None, A, index=0),
                piece("echo", id="2", index=0),
                piece(None, B, index=0),
            ],
            id="one index, in pieces",
        ),
        pytest.param(
            [piece("echo", id="1"), piece(None, A), piece("echo", id="2"), piece(None, B)],
            id="no index, in pieces",
        ),
        pytest.param(
            [
                piece("echo", id="1", index=0),
                piece("echo", id="2", index=1),
                piece(None, A, index=0),
                piece(None, B, index=1),
            ],
            id="interleaved",
        ),
        pytest.param(
            [
                piece("echo", A[:5], id="1", index=0),
                piece(None, A[5:], id="2", index=0),
                piece("echo", B, id="3", index=1),
            ],
            id="an id for each piece",
        ),
    ],
)
def test_streamed_parallel_calls_stay_apart(model, pieces):
    model.script = [streams(wire.chat_stream([{"tool_calls": [each]} for each in pieces])), "done"]
    take_turn(streamed=True)
    results = [json.loads(m["content"]) for m in model.requests[1].messages if m["role"] == "tool"]
    assert results == [{"heard": {"word": "a"}}, {"heard": {"word": "b"}}]


def test_streamed_reasoning_details_go_back_as_whole_blocks(model):
    text = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
    summary = {"type": "reasoning.summary", "index": 0}
    encrypted = [{"type": "reasoning.encrypted", "index": 0, "data": data} for data in ("e1", "e2")]
    pieces = [
        text | {"text": "Let", "signature": ""},
        text | {"text": " me see."},
        text | {"signature": "s1"},
        text | {"index": 1, "text": "Then", "signature": "s2"},
        summary | {"summary": "In "},
        summary | {"summary": "short"},
        *encrypted,
    ]
    deltas = [*({"reasoning_details": [each]} for each in pieces), {"tool_calls": [piece("echo", A, id="1")]}]
    model.script = [streams(wire.chat_stream(deltas)), "done"]
    take_turn(streamed=True)
    assert model.requests[1].messages[-2]["reasoning_details"] == [
        text | {"text": "Let me see.", "signature": "s1"},
        text | {"index": 1, "text": "Then", "signature": "s2"},
        summary | {"summary": "In short"},
        *encrypted,
    ]
