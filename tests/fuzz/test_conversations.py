"""A recorded conversation is refused, or else becomes a scenario that loads."""

import json
from dataclasses import replace

import pytest
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from pydantic_core import to_json

from evals_app.packs.recordings.from_trace import scenario_from_record
from evals_app.packs.recordings.trace_files import read_record
from harnesses_app.lib.errors import UserError
from harnesses_app.runtime.events import message_json
from harnesses_app.runtime.traces.capture import plain_span
from harnesses_app.runtime.traces.spans import Span
from harnesses_app.runtime.traces.work import IncompleteTrace, read_work
from tests.fuzz.mutations import as_json, as_typed, mutated, mutated_text

pytestmark = pytest.mark.slow
TOOL = {"name": "find", "parameters": {"type": "object", "properties": {"order": {"type": "integer"}}}}
CALL = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"order": 7}'}}
MESSAGES = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "Where is {order} 7?"}]},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": '{"status": "late"}'},
    {"role": "user", "content": "And 8?"},
    {"role": "assistant", "content": "It has shipped."},
]
PLAIN = "**User:** Where is order 7?\n[10:02] Assistant: Late.\n```\nUser: code\n```\nUser: And 8?\nAssistant: Sent."
ASKED = {"role": "user", "parts": [{"type": "text", "content": "Where is order 7?"}]}
CALLED = {
    "role": "assistant",
    "parts": [{"type": "tool_call", "id": "c1", "name": "find", "arguments": {"order": 7}}],
}
ANSWERED = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": {"late": True}}]}
# The attributes of each span of a trace, in each convention. Lists and mappings are sent as JSON text.
TRACES = (
    [
        {
            "gen_ai.operation.name": "chat",
            "gen_ai.input.messages": [ASKED],
            "gen_ai.output.messages": [CALLED],
            "gen_ai.usage.input_tokens": 9,
        },
        {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": "find",
            "gen_ai.tool.call.id": "c1",
            "gen_ai.tool.call.arguments": {"order": 7},
            "gen_ai.tool.call.result": {"type": "tool", "tool_call_id": "c1", "content": "Late."},
        },
        {
            "gen_ai.operation.name": "chat",
            "gen_ai.input.messages": [ASKED, CALLED, ANSWERED],
            "gen_ai.output.messages": MESSAGES[-1:],
            "gen_ai.tool.definitions": [TOOL],
        },
    ],
    [
        {
            "openinference.span.kind": "LLM",
            "llm.input_messages.0.message.role": "user",
            "llm.input_messages.0.message.contents.0.message_content.text": "Where is order 7?",
            "llm.output_messages.0.message.role": "assistant",
            "llm.output_messages.0.message.tool_calls.0.tool_call.id": "c1",
            "llm.output_messages.0.message.tool_calls.0.tool_call.function.name": "find",
            "llm.output_messages.0.message.tool_calls.0.tool_call.function.arguments": {"order": 7},
            "llm.tools.0.tool.json_schema": {"type": "function", "function": TOOL},
            "llm.token_count.prompt": 9,
        },
        {"openinference.span.kind": "TOOL", "tool.name": "find", "input.value": 7, "output.value": "Late."},
    ],
    [{"gen_ai.request.model": "m", "gen_ai.prompt": MESSAGES[:4], "gen_ai.completion.0.content": "Late."}],
    [
        {
            "gen_ai.request.model": "m",
            "events": [
                {"event.name": "gen_ai.user.message", "content": "Where is order 7?"},
                {"event.name": "gen_ai.choice", "message": MESSAGES[2]},
            ],
        }
    ],
)
WORDS = (
    "user",
    "assistant",
    "tool",
    "function",
    "function_call",
    "image_url",
    "input",
    "tool_use",
    "__REDACTED__",
)


def spans_of(chance, trace):
    spans = []
    for number, fields in enumerate(trace if isinstance(trace, list) else ()):
        attributes = {
            key: as_json(value) if isinstance(value, dict | list) else value
            for key, value in (fields.items() if isinstance(fields, dict) else ())
        }
        span = Span(str(number), None, "step", "one", 10 * number, 10 * number + 5, attributes)
        odd = [{"parent_id": str(chance.randrange(3))}, {"error": "No."}, {"scope": "two", "end_ns": 99}]
        spans.append(replace(span, **chance.choice([{}] * 9 + odd)))
    return spans


def as_export(spans):
    kinds = {str: "stringValue", bool: "boolValue", int: "intValue"}
    written = [
        {
            "traceId": "ab",
            "spanId": span.id,
            "parentSpanId": span.parent_id,
            "startTimeUnixNano": str(span.start_ns),
            "endTimeUnixNano": str(span.end_ns),
            "status": {"code": 2 if span.error else 0},
            "attributes": [
                {"key": key, "value": {kinds.get(type(value), "doubleValue"): value}}
                for key, value in span.attributes.items()
            ],
        }
        for span in spans
    ]
    return {"resourceSpans": [{"scopeSpans": [{"scope": {"name": "one"}, "spans": written}]}]}


def is_imported(chance, text, pack):
    try:
        recorded = read_record(as_typed(text), "Pasted text")
        scenario = scenario_from_record(recorded, "Pasted text", is_answer_right=chance.random() < 0.5)
    except UserError as error:
        str(error).encode()
        return False
    assert to_json(scenario.notes) and pack({"scenarios/ask.yaml": scenario.text.encode()}), pack.problems
    return True


def test_trace_files(fuzz, pack):
    def attempt(chance):
        trace = chance.choice(TRACES)
        if chance.random() < 0.7:
            export = as_export(spans_of(chance, mutated(chance, trace, WORDS)))
        else:
            export = mutated(
                chance, as_export(spans_of(chance, trace)), ("arrayValue", "kvlistValue", "values")
            )
        return is_imported(chance, as_json(export), pack)

    fuzz(attempt)


def test_pasted_messages(fuzz, pack):
    def attempt(chance):
        if chance.random() < 0.3:
            text = chance.choice([PLAIN, "\n".join(map(json.dumps, MESSAGES))])
            for _ in range(chance.randint(1, 4)):
                text = mutated_text(chance, text, ("\nUser:", "\nAI: ", "\nSystem:", "~~~"))
        else:
            logged = {"messages": MESSAGES, "tools": [{"type": "function", "function": TOOL}]}
            text = as_json(mutated(chance, chance.choice([MESSAGES, logged]), WORDS))
        return is_imported(chance, text, pack)

    fuzz(attempt)


def captured(attributes):
    return plain_span(ReadableSpan("step", attributes=attributes, resource=Resource.get_empty())).attributes


def test_spans_of_a_running_agent(fuzz):
    def attempt(chance):
        try:
            spans = spans_of(chance, mutated(chance, chance.choice(TRACES), WORDS))
            work = read_work([replace(span, attributes=captured(span.attributes)) for span in spans])
        except IncompleteTrace:
            return False
        if work:
            json.dumps(
                [message_json(message) for message in work.messages], ensure_ascii=False, allow_nan=False
            ).encode()
        return bool(work)

    fuzz(attempt)
