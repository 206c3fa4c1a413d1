"""What a user's own agent, code check or MCP server sends is refused, or else can be stored."""

import asyncio
import json
from copy import deepcopy
from types import SimpleNamespace

import pytest
from mcp import types
from pydantic import ValidationError

from evals_app.grading.state_changes import WorkingCopy, with_changes
from evals_app.grading.user_code.commands import run_command
from evals_app.grading.user_code.errors import CodeError
from evals_app.grading.user_code.replies import as_check
from harnesses_app.runtime.capabilities.mcp_results import tool_output
from harnesses_app.runtime.capabilities.mcp_schemas import flatten_schema
from harnesses_app.runtime.events import message_json
from harnesses_app.runtime.messages import Message
from harnesses_app.runtime.providers.base import CallLog, ModelRequest, ProviderError
from harnesses_app.runtime.providers.choice import ExternalAgent
from harnesses_app.runtime.providers.http_agent import HttpAgent
from harnesses_app.runtime.providers.table import PROVIDERS
from tests.fuzz.mutations import as_file, as_json, mutated
from tests.fuzz.samples import SCHEMA, WORDS
from tests.fuzz.test_conversations import MESSAGES
from tests.fuzz.test_replies import session_that_answers, stored
from tests.support.turns import CHOICES

pytestmark = pytest.mark.slow
AGENT_REPLY = {
    "reply": {"text": "It has shipped.", "steps": MESSAGES},
    "model": "gpt-4o-mini",
    "usage": [
        {"prompt_tokens": 9, "completion_tokens": 3, "prompt_tokens_details": {"cached_tokens": 2}},
        {"input_tokens": 9, "output_tokens": 3, "cache_read_input_tokens": 2, "model": "openai/gpt-4o"},
    ],
}


def test_replies_of_an_own_agent(fuzz):
    paths = {"answer_path": "reply.text", "messages_path": "reply.steps", "usage_path": "usage"}
    # Nothing connects to the address, since the session is a stand-in.
    agent = ExternalAgent(url="http://127.0.0.1/chat", **paths)
    choice = CHOICES["chat"].model_copy(update={"provider": "http", "external": agent})

    async def attempt(chance):
        body = as_file(
            chance, as_json(mutated(chance, AGENT_REPLY, ("cost", "function_call", "tool", "user")))
        )
        session = session_that_answers(chance, chance.choice([200] * 9 + [429]), body, "application/json")
        service = HttpAgent(choice, choice.endpoint(PROVIDERS), session)
        await service.prepare()
        request = ModelRequest(
            "", [Message("user", chance.choice(["And 8?", "Where is {order} 7?", "Hello"]))]
        )
        try:
            reply = await service.send(request, CallLog())
        except ProviderError as error:
            stored(str(error))
            return False
        stored([*map(message_json, [reply.message, *(reply.earlier_steps or ())]), reply.usage.as_json()])
        return True

    with asyncio.Runner() as runner:
        fuzz(lambda chance: runner.run(attempt(chance)))


def process_that_wrote(stdout):
    async def at_once(*arguments):
        return True

    stdin = SimpleNamespace(write=len, close=lambda: None)
    ending = {"exit_code": 0, "has_said_too_much": False}
    return SimpleNamespace(stdin=stdin, stdout=stdout, wait_until=at_once, stop=at_once, **ending)


def test_replies_of_a_code_check(fuzz):
    async def attempt(chance):
        value = mutated(chance, chance.choice([True, 0.7, {"pass": True, "score": 0.7, "reason": "Fine."}]))
        min_score = chance.choice([None, 0.5])
        try:
            reply = await run_command(process_that_wrote(as_file(chance, as_json(value))), {}, 1)
            check = as_check(reply, "a pass", min_score)
        except CodeError as error:
            str(error).encode()
            return False
        assert stored(check.as_json())["pass"] in (True, False)
        assert check.score is None or 0 <= check.score <= 1
        assert not (check.passed and isinstance(value, dict) and value.get("pass", True) is not True)
        return True

    with asyncio.Runner() as runner:
        fuzz(lambda chance: runner.run(attempt(chance)))


def test_changes_to_a_state(fuzz):
    """The changes rebuild what a tool left, and the next trial starts afresh. An input counts if it changed anything."""
    initial = {
        "orders": {str(n): {"note": "x" * 900, "items": [n, {"a": 1.0}]} for n in range(10)},
        "log": [1, 2],
    }
    copy = WorkingCopy(json.dumps(initial))

    def attempt(chance):
        state = copy.lend([])
        assert state == initial
        key = str(chance.randrange(10))
        state["orders"][key] = (
            mutated(chance, state["orders"][key]) if chance.random() < 0.8 else state["orders"][key]
        )
        if chance.random() < 0.5:
            state["log"][:] = [mutated(chance, state["log"]), *state["log"][chance.randrange(3) :]]
        left = deepcopy(state)
        changes = copy.take_back()
        assert json.dumps(with_changes(initial, changes), sort_keys=True) == json.dumps(left, sort_keys=True)
        return bool(changes)

    fuzz(attempt)


def test_schemas_and_results_of_an_mcp_server(fuzz):
    schema = {
        "anyOf": [{"$ref": "#/$defs/b"}, {"allOf": [SCHEMA]}],
        "$defs": {"b": SCHEMA},
        "required": ["id"],
    }
    result = {
        "content": [
            {"type": "text", "text": '{"a": 1}'},
            {"type": "image", "data": "iVBORw0KGgo=", "mimeType": "image/png"},
            {"type": "resource", "resource": {"uri": "file:///a", "blob": "YQ=="}},
            {"type": "resource_link", "uri": "file:///b", "name": "b"},
        ],
        "structuredContent": {"result": [{"a": 1}]},
    }

    def attempt(chance):
        # The official client reads these first, and what it refuses never reaches Tackroom's code.
        try:
            tool = {"name": "a", "inputSchema": mutated(chance, schema, (*WORDS, "oneOf"))}
            listed = types.Tool.model_validate_json(as_json(tool))
            called = types.CallToolResult.model_validate_json(as_json(mutated(chance, result)))
        except ValidationError:
            return False
        flat, _ = flatten_schema(listed.input_schema)
        assert "properties" in flat and not flat.keys() & {"anyOf", "oneOf", "allOf"}
        assert tool_output(called).value.strip()
        return True

    fuzz(attempt)
