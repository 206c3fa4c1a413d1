"""The forms that spans take, and spans that could be miscounted or missed."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import Context, copy_context

import pytest
from opentelemetry.trace import set_span_in_context

from harnesses_app.lib.errors import UserError
from harnesses_app.runtime.traces import recording as recordings
from harnesses_app.runtime.traces.recording import recording
from harnesses_app.runtime.traces.spans import Span
from harnesses_app.runtime.traces.work import IncompleteTrace, read_work
from tests.support.spans import exporting, outline

ARGUMENTS = '{"order": "A1"}'
CALL = ("find", {"order": "A1"})
CHAT = {"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 7, "gen_ai.usage.output_tokens": 2}
TOOL = {
    "gen_ai.tool.name": "find",
    "gen_ai.tool.call.arguments": ARGUMENTS,
    "gen_ai.tool.call.result": "sent",
}
PARTS = [
    {"role": "assistant", "parts": [{"type": "tool_call", "id": "c", "name": "find", "arguments": CALL[1]}]}
]
MESSAGE = {
    "role": "assistant",
    "tool_calls": [{"id": "c", "function": {"name": "find", "arguments": ARGUMENTS}}],
}
CURRENT = CHAT | {"gen_ai.output.messages": json.dumps(PARTS)}
OPENINFERENCE = {
    "openinference.span.kind": "LLM",
    "llm.output_messages.0.message.tool_calls.0.tool_call.function.name": "find",
    "llm.output_messages.0.message.tool_calls.0.tool_call.function.arguments": ARGUMENTS,
}
INDEXED = {
    "gen_ai.completion.0.tool_calls.0.name": "find",
    "gen_ai.completion.0.tool_calls.0.arguments": ARGUMENTS,
}


def span(start, end, attributes, parent=None, scope="one", **fields):
    """Its id is its start."""
    return Span(str(start), parent and str(parent), "step", scope, start, end, attributes, **fields)


@pytest.mark.parametrize(
    ("attributes", "events"),
    [
        (CURRENT, ()),
        (OPENINFERENCE, ()),
        (INDEXED, ()),
        (CHAT, (("gen_ai.client.inference.operation.details", {"gen_ai.output.messages": PARTS}),)),
        (CHAT, (("gen_ai.choice", {"message": json.dumps(MESSAGE)}),)),
        (CHAT, (("gen_ai.content.completion", {"gen_ai.completion": json.dumps([MESSAGE])}),)),
        (CHAT | {"events": json.dumps([{"event.name": "gen_ai.choice", "message": MESSAGE}])}, ()),
    ],
)
def test_every_form_shows_the_call_and_a_tools_span_does_not_repeat_it(attributes, events):
    asked = span(1, 2, attributes, events=events)
    assert outline(read_work([asked])) == [CALL]
    assert outline(read_work([span(3, 4, TOOL), asked])) == [CALL, ("find", "sent", False)]


@pytest.mark.parametrize("is_nested", [True, False])
def test_two_instrumentations_and_an_agents_totals_count_once(is_nested):
    work = read_work(
        [
            span(1, 20, CURRENT | {"gen_ai.operation.name": "invoke_agent"}),
            span(2, 5, OPENINFERENCE, 1),
            span(3, 4, CURRENT, 2 if is_nested else 1, "two"),
            span(6, 9, TOOL, 1),
            span(7, 8, TOOL, 6 if is_nested else 1, "two"),
        ]
    )
    assert outline(work) == [CALL, ("find", "sent", False)]
    assert [call.input_tokens for call in work.calls] == [7]


def test_the_same_call_made_twice_counts_twice_and_a_failed_request_not_at_all():
    spans = [span(1, 2, CURRENT), span(3, 4, TOOL, error="down"), span(7, 8, CURRENT), span(9, 10, TOOL)]
    work = read_work([*spans, span(5, 6, {"gen_ai.operation.name": "chat"}, error="429")])
    assert (
        outline(work) == [CALL, ("find", "sent", True), CALL, ("find", "sent", False)]
        and len(work.calls) == 2
    )


@pytest.mark.parametrize(
    "attributes",
    [
        CHAT,
        CHAT | {"gen_ai.output.messages": json.dumps(PARTS)[:50]},
        CHAT | {"gen_ai.completion.0.finish_reason": "tool_calls"},
        dict.fromkeys(OPENINFERENCE, "__REDACTED__") | {"openinference.span.kind": "LLM"},
        {"llm.input_messages.0.message.role": "user"},
        {"gen_ai.tool.name": "find"},
    ],
)
def test_a_span_without_its_content_is_not_taken_for_one_without_calls(attributes):
    with pytest.raises(IncompleteTrace):
        read_work([span(1, 2, attributes)])


@pytest.fixture
def tracer():
    return exporting()[0].get_tracer("test")


def use_tool(tracer, context=None):
    tracer.start_span("find", context, attributes=TOOL).end()


def test_a_thread_without_the_context_is_followed_by_its_spans_parent(tracer):
    with recording() as recorded, tracer.start_as_current_span("turn") as turn, ThreadPoolExecutor() as pool:
        pool.submit(use_tool, tracer, set_span_in_context(turn)).result()
    assert outline(recorded.work())[0] == CALL


def test_a_span_of_no_trial_makes_a_partial_record_unknown(tracer):
    with recording() as recorded:
        use_tool(tracer)
        Context().run(lambda: tracer.start_span("an HTTP request").end())
        assert recorded.work()
        Context().run(use_tool, tracer)
    assert recorded.work() is None and "outside every trial" in recorded.warnings[0]


@pytest.mark.parametrize("has_timed_out", [True, False])
def test_late_spans_of_a_trial_spoil_another_unless_it_timed_out(tracer, has_timed_out):
    with suppress(TimeoutError), recording():
        earlier = copy_context()
        if has_timed_out:
            raise TimeoutError
    with recording() as recorded:
        use_tool(tracer)
        earlier.run(use_tool, tracer)
    work = recorded.work()
    assert len(work.messages) == 2 if has_timed_out else work is None


def test_no_spans_unfinished_spans_and_too_many_are_each_explained(tracer, monkeypatch):
    with recording() as recorded:
        assert recorded.work() is None and "made no span" in recorded.warnings[0]
        tracer.start_span("find", attributes=TOOL)
        assert recorded.work() is None and "had not ended" in recorded.warnings[0]
        monkeypatch.setattr(recordings, "MAX_SPANS", 1)
        use_tool(tracer)
        assert recorded.work() is None and "More than 1 " in recorded.warnings[0]


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "opentelemetry.sdk.trace", None)
    with pytest.raises(UserError, match=r"\[traces\]"), recording():
        pass
