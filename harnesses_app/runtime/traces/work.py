"""What an agent did in one turn, read from the spans of that turn."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from harnesses_app.lib.text import quoted
from harnesses_app.runtime.messages import Message, ToolCall
from harnesses_app.runtime.traces.span_messages import input_messages
from harnesses_app.runtime.traces.spans import Span
from harnesses_app.runtime.traces.steps import ModelCall, ModelStep, ToolStep, steps_of

__all__ = ["IncompleteTrace", "ModelCall", "TracedWork", "read_work", "work_of"]


class IncompleteTrace(Exception):
    """The spans could be hiding a tool call. The message says what to do."""


@dataclass(frozen=True, slots=True)
class TracedWork:
    # The agent's messages and the tools' results, without the history that was sent in.
    messages: list[Message]
    calls: list[ModelCall]


@dataclass(slots=True)
class _Request:
    """A tool call, and what has been found out about it."""

    call: ToolCall
    asked_in: Span
    asked_ns: int
    run: ToolStep | None = None
    # The result as the model was given it, and when.
    given: tuple[int, str] | None = None


def read_work(spans: Sequence[Span]) -> TracedWork | None:
    """None if no span is a model's or a tool's. Raises IncompleteTrace."""
    return work_of(*steps_of(spans))


def work_of(models: Sequence[ModelStep], tools: Sequence[ToolStep]) -> TracedWork | None:
    if not models and not tools:
        return None
    timed: list[tuple[int, Message]] = []
    requests: list[_Request] = []
    for step in models:
        if step.reply is None and step.span.error is None:
            raise IncompleteTrace(_no_reply(step.span))
        if any(request.given is None for request in requests):
            # Only the results that end the input are new. Older ones may have the same ids.
            sent = reversed(input_messages(step.span) or [])
            newest = list(takewhile(lambda message: message.role != "agent", sent))
            for message in reversed(newest):
                _note_result(requests, message, step.span.start_ns)
        for message in step.reply or ():
            if message.answers:
                _note_result(requests, message, step.span.end_ns)
            elif message.text or message.tool_calls:
                timed.append((step.span.end_ns, Message("agent", message.text, message.tool_calls)))
                requests += [_Request(call, step.span, step.span.end_ns) for call in message.tool_calls]
    # Runs that name their call go first, so that the others cannot take it.
    for run in sorted(tools, key=lambda run: not run.call_id):
        request = _request_for(run, requests)
        if request is None:
            request = _Request(_call_of(run), run.span, run.span.start_ns)
            requests.append(request)
            timed.append((run.span.start_ns, Message("agent", "", (request.call,))))
        request.run = run
    timed += filter(None, map(_result, requests))
    timed.sort(key=lambda entry: entry[0])
    return TracedWork([message for _, message in timed], [step.call for step in models])


def _no_reply(span: Span) -> str:
    if span.dropped_attributes or span.dropped_events:
        return (
            f"The span {quoted(span.name)} lost attributes or events at the SDK's limit, so its tool calls are unknown. "
            "Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT or OTEL_SPAN_EVENT_COUNT_LIMIT."
        )
    return (
        f"The span {quoted(span.name)} does not hold the model's whole reply, so its tool calls are unknown. "
        "Let the instrumentation put message content on its spans, and set no limit on the length of attributes."
    )


def _note_result(requests: list[_Request], message: Message, time_ns: int) -> None:
    if not (written := message.answers):
        return
    waiting = [request for request in requests if request.given is None and request.asked_ns <= time_ns]
    matches = [request for request in reversed(waiting) if request.call.id == written.id]
    if not written.id:
        matches = [request for request in waiting if written.name in ("", request.call.name)]
    if matches:
        matches[0].given = (time_ns, message.text)


def _request_for(run: ToolStep, requests: list[_Request]) -> _Request | None:
    waiting = [
        request
        for request in requests
        if request.run is None
        and request.call.name == run.name
        and request.asked_in.start_ns <= run.span.start_ns
        and (request.given is None or run.span.start_ns <= request.given[0])
    ]
    by_id = [request for request in waiting if request.call.id == run.call_id]
    by_arguments = [
        request
        for request in waiting
        if request.call.arguments == run.arguments or list(request.call.arguments.values()) == [run.arguments]
    ]
    # A framework may fill in defaults or convert values, so the arguments need not be the model's.
    return next(iter(by_id or by_arguments or waiting), None)


def _call_of(run: ToolStep) -> ToolCall:
    """The call of a tool that the agent's code ran without a model asking for it."""
    if run.arguments is None:
        raise IncompleteTrace(
            f"The span of the tool {quoted(run.name)} does not hold its arguments, and no model's span does. "
            "Let the instrumentation put content on its spans."
        )
    arguments = run.arguments if isinstance(run.arguments, dict) else {"input": run.arguments}
    return ToolCall.from_wire(run.call_id, run.name, arguments)


def _result(request: _Request) -> tuple[int, Message] | None:
    if run := request.run:
        time_ns, is_error = max(run.span.end_ns, request.asked_ns), run.is_error
        text = request.given[1] if request.given else run.result or ""
    elif request.given:
        time_ns, text = request.given
        # pydantic-ai has a span for every tool that it runs, so a call without one was refused.
        was_refused = request.asked_in.scope == "pydantic-ai" and time_ns != request.asked_ns
        is_error = was_refused or text.startswith("Error: ")
    else:
        return None
    text = text.removeprefix("Error: ") if is_error else text
    return time_ns, Message("tool_result", text, answers=request.call, is_error=is_error)
