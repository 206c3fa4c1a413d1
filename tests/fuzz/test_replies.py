"""A reply is a ProviderError or Unreadable, or else can be stored and sent back."""

import asyncio
import json
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from harnesses_app.models.fields import DocumentField
from harnesses_app.runtime.events import message_json
from harnesses_app.runtime.json_replies import Unreadable
from harnesses_app.runtime.messages import Message
from harnesses_app.runtime.providers.anthropic import AnthropicMessages
from harnesses_app.runtime.providers.base import CallLog, ModelRequest, ProviderError
from harnesses_app.runtime.providers.chat import ChatCompletions
from harnesses_app.runtime.providers.responses import Responses
from harnesses_app.runtime.providers.table import PROVIDERS
from tests.fuzz.mutations import TEXTS, as_json, mutated, mutated_bytes, mutated_text
from tests.support import wire
from tests.support.grading import read_verdict
from tests.support.model_server import Says
from tests.support.turns import CHOICES, ECHO

pytestmark = pytest.mark.slow
VERDICT = {
    "score": 0.7,
    "verdict": 'Fine, "mostly".',
    "strengths": ["short"],
    "weaknesses": [],
    "missing": None,
}
WRAPPINGS = ("@", "@", "```json\n@\n```", "My score is 0.7: @ That is all.", "@\n@", "<think>{</think>@")
PROTOCOLS = {
    "chat": (ChatCompletions, wire.chat_completion),
    "responses": (Responses, wire.response),
    "anthropic": (AnthropicMessages, wire.anthropic_message),
}
REPLIES = (
    Says("<think>a</think>Yes."),
    Says("Wait.", [("c1", "echo", {"word": "a"})]),
    Says("Ye", cut_off=True),
)
FAILURE = {
    "error": {
        "message": "No. Try again in 1m2.5s.",
        "details": [{"retryDelay": "3s"}],
        "type": "invalid_request_error",
        "code": "unsupported_parameter",
        "param": "max_tokens",
    }
}
WORDS = (
    *(
        "error",
        "detail",
        "details",
        "refusal",
        "reasoning",
        "reasoning_content",
        "thinking",
        "thinking_delta",
    ),
    *("summary", "phase", "stop_details", "pause_turn", "content_filter", "failed", "incomplete", "tool_use"),
)


def stored(value):
    return json.loads(DocumentField().get_db_prep_value(value, None))


def test_judge_replies(fuzz):
    def attempt(chance):
        reply = chance.choice(WRAPPINGS).replace("@", as_json(mutated(chance, VERDICT, ["reason"])))
        for _ in range(chance.choice((0, 0, 1, 3))):
            reply = mutated_text(chance, reply, ('{"', '"score": ', "score: 1", ",}", "\\u", "\\ud800"))
        try:
            verdict = stored(read_verdict(reply, chance.choice(["Yes.", "score: 0.7"])))
        except Unreadable:
            return False
        assert type(verdict["score"]) in (int, float) and 0 <= verdict["score"] <= 1
        return True

    fuzz(attempt)


def session_that_answers(chance, status, body, content_type):
    """In place of aiohttp's, so that no connection is made. The body arrives in pieces."""
    cuts = sorted(chance.randint(0, len(body)) for _ in range(3))
    pieces = [
        body[start:end] for start, end in zip([0, *cuts], [*cuts, len(body)], strict=True) if start < end
    ]

    async def readany():
        return pieces.pop(0) if pieces else b""

    headers = {
        chance.choice(["retry-after", "retry-after-ms", "x-ratelimit-reset-tokens"]): chance.choice(
            [*TEXTS, mutated_text(chance, "Wed, 21 Oct 2015 07:28:00 GMT")]
        )
    }
    content = SimpleNamespace(readany=readany)
    response = SimpleNamespace(
        status=status, content_type=content_type, headers=headers, content=content, charset=None
    )

    async def request(*arguments, **options):
        return nullcontext(response)

    return SimpleNamespace(request=request)


def provider_answer(chance, write):
    whole, events = write(chance.choice(REPLIES))
    if (kind := chance.random()) < 0.1:
        return (
            chance.choice([200, 302, 400, 401, 429, 500]),
            as_json(mutated(chance, FAILURE, WORDS)),
            "application/json",
        )
    if kind < 0.5:
        return 200, as_json(mutated(chance, whole, WORDS)), "application/json"
    events = mutated(chance, events, WORDS)
    return (
        200,
        "".join(
            f"data: {as_json(event)}\n\n" for event in (events if isinstance(events, list) else [events])
        ),
        "text/event-stream",
    )


def test_provider_replies(fuzz):
    def heard(text):
        assert isinstance(text, str)

    async def attempt(chance):
        kind, write = PROTOCOLS[protocol := chance.choice(list(PROTOCOLS))]
        status, text, content_type = provider_answer(chance, write)
        body = mutated_bytes(chance, text.encode()) if chance.random() < 0.1 else text.encode()
        choice = CHOICES[protocol].model_copy(update={"parameters": {"max_tokens": 9}})
        model = kind(
            choice, choice.endpoint(PROVIDERS), session_that_answers(chance, status, body, content_type)
        )
        request = ModelRequest(
            "", [Message("user", "Hello")], (ECHO,), on_text=heard if "stream" in content_type else None
        )
        try:
            reply = await model.send(request, CallLog())
        except ProviderError as error:
            stored([str(error), error.code, error.wait_s])
            return False
        message = reply.message
        assert (
            all(isinstance(text, str) for text in (message.text, reply.detail, reply.reasoning))
            and message.tokens
        )
        stored([message_json(message), message.native and message.native.items, reply.usage.as_json()])
        json.dumps(model.encode(ModelRequest("", [*request.messages, message])), allow_nan=False)
        return True

    with asyncio.Runner() as runner:
        fuzz(lambda chance: runner.run(attempt(chance)))
