"""Reading a recorded conversation from OTLP JSON, chat messages or plain text."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from evals_app.packs.files import read_text
from evals_app.packs.limits import MIB
from evals_app.packs.problems import Problems, shown
from evals_app.packs.recordings.plain_chats import read_plain_chat
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import MAX_JSON_VALUES, Json, has_too_many_values, parse_reply_json, quoted
from harnesses_app.runtime.chat_format import ChatFormatError, read_chat
from harnesses_app.runtime.messages import Message
from harnesses_app.runtime.traces.otlp import is_otlp, read_otlp
from harnesses_app.runtime.traces.span_messages import input_messages, offered_tools, output_messages
from harnesses_app.runtime.traces.spans import MAX_SPANS, Span
from harnesses_app.runtime.traces.steps import kind_of, steps_of
from harnesses_app.runtime.traces.work import IncompleteTrace, work_of

MAX_TRACE_BYTES = 64 * MIB
# Of plain text or JSON Lines, or items of a JSON list.
MAX_TRACE_LINES = 100_000
_VALUE_START = re.compile(r"\S")
_ITEM_START = re.compile(r"[^\s,\]]")
_JSON_START = re.compile(r'\s*(\{|\[\s*[]{"])')
_FENCED = re.compile(r"\s*```\w*(\n.*\n)```\s*", re.DOTALL)
_FORMATS = (
    "Give OTLP JSON, a list of messages in OpenAI's chat format, "
    'or text with "User:" and "Assistant:" before the messages.'
)


@dataclass(frozen=True, slots=True)
class RecordedConversation:
    messages: list[Message]
    # The definitions of the tools that the model was offered, as they were written.
    tools: list[Any]
    # Results that the tools' own spans show. Unlike those in `messages`, they say which are errors.
    results: list[Message] = field(default_factory=list)
    # What the person should know about how it was read.
    notes: list[str] = field(default_factory=list)
    # What the model answered to all the messages. Only a span records that apart from them.
    replies: list[Message] = field(default_factory=list)

    @property
    def last_answer(self) -> str:
        """The agent's answer to the last user message, if the record ends with one."""
        ending = (self.replies or self.messages)[-1:]
        return "".join(each.text for each in ending if each.role == "agent" and not each.tool_calls)


class UnchosenTrace(UserError):
    """No trace fits, or several do. `choices` are ids, each with the trace's last user message."""

    def __init__(self, message: str, choices: list[tuple[str, str]]) -> None:
        super().__init__(message)
        self.choices = choices


def read_trace_file(path: Path, trace_id: str | None = None) -> RecordedConversation:
    """Raises UserError."""
    name, problems = shown(path), Problems()
    text = read_text(path, MAX_TRACE_BYTES, problems) or ""
    problems.check()
    recorded = read_record(text, name, trace_id)
    recorded.notes.extend(problem.message for problem in problems.all)
    return recorded


def read_record(text: str, name: str, trace_id: str | None = None) -> RecordedConversation:
    """Messages call the text by `name`. Raises UserError."""
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1]
    notes: list[str] = []
    if not _JSON_START.match(text):
        if text.count("\n") > MAX_TRACE_LINES:
            raise _over_limit(name, f"{MAX_TRACE_LINES:,} lines")
        if messages := read_plain_chat(text, notes):
            _refuse_trace_id(trace_id, name)
            return RecordedConversation(messages, [], notes=notes)
    if has_too_many_values(text):
        raise _over_limit(name, f"{MAX_JSON_VALUES:,} JSON values")
    values = _counted(_json_values(text, name, _VALUE_START), name)
    if not values:
        raise UserError(f"{name}: the file is empty. {_FORMATS}")
    if len(values) == 1 and isinstance(values[0][1], list):
        # The list is read again item by item, so that each has its own line.
        values = _counted(_json_values(text.replace("[", " ", 1), name, _ITEM_START), name)
    if any(is_otlp(value) for _, value in values):
        return _from_spans(_chosen_trace(_traces(values, name), trace_id, name), name)
    _refuse_trace_id(trace_id, name)
    return _from_messages(values, name)


def _over_limit(name: str, limit: str) -> UserError:
    return UserError(f"{name}: it is over the limit of {limit}. Keep only the conversation that you need.")


def _counted(found: Iterator[tuple[int, Any]], name: str) -> list[tuple[int, Any]]:
    values = list(islice(found, MAX_TRACE_LINES + 1))
    if len(values) > MAX_TRACE_LINES:
        raise _over_limit(name, f"{MAX_TRACE_LINES:,} lines or list items")
    return values


def _refuse_trace_id(trace_id: str | None, name: str) -> None:
    if trace_id:
        raise UserError(f"{name}: the file has no spans for --trace to choose from. Leave that flag out.")


def _json_values(text: str, name: str, value_start: re.Pattern[str]) -> Iterator[tuple[int, Any]]:
    """The one value of a JSON file or the many of JSON Lines, each after the line on which it starts."""
    decoder, line, previous, end = json.JSONDecoder(), 1, 0, 0
    while found := value_start.search(text, end):
        start = found.start()
        line, previous = line + text.count("\n", previous, start), start
        try:
            _, end = decoder.raw_decode(text, start)
            yield line, parse_reply_json(text[start:end])
        except json.JSONDecodeError as error:
            raise UserError(f"{name}:{error.lineno}: this is not JSON ({error.msg}). {_FORMATS}") from None
        except (ValueError, RecursionError) as error:
            fault = error if isinstance(error, ValueError) else "nested too deeply"
            raise UserError(f"{name}:{line}: the JSON cannot be read: {fault}. Correct it.") from None


def _from_messages(values: list[tuple[int, Any]], name: str) -> RecordedConversation:
    tools: Any = []
    # A logged request holds its messages under this key.
    if values and isinstance(request := values[0][1], dict) and isinstance(request.get("messages"), list):
        if len(values) > 1:
            raise UserError(
                f"{name}:{values[1][0]}: the file has more than one conversation. Keep one of them."
            )
        values, tools = [(values[0][0], item) for item in request["messages"]], request.get("tools")
    try:
        messages = read_chat([value for _, value in values])
    except ChatFormatError as error:
        raise UserError(f"{name}:{values[error.index or 0][0]}: {error}. {_FORMATS}") from None
    return RecordedConversation(messages, tools if isinstance(tools, list) else [])


def _traces(values: list[tuple[int, Json]], name: str) -> dict[str, list[Span]]:
    """The spans of each trace that has a model call. One trace may be spread over many exports."""
    traces: dict[str, list[Span]] = {}
    for line, value in values:
        try:
            if value != {} and not is_otlp(value):
                raise ValueError('it has no "resourceSpans"')
            for trace_id, span in read_otlp(value):
                traces.setdefault(trace_id, []).append(span)
        except ValueError as error:
            raise UserError(
                f"{name}:{line}: this is not OTLP JSON: {error}. Export the trace again."
            ) from None
    return {key: spans for key, spans in traces.items() if "model" in map(kind_of, spans)}


def _chosen_trace(traces: dict[str, list[Span]], wanted: str | None, name: str) -> list[Span]:
    if not traces:
        raise UserError(
            f"{name}: no span is a model call in the GenAI or OpenInference conventions. "
            "Export a trace of an agent that has such instrumentation."
        )
    matches = [key for key in traces if key.lower().startswith((wanted or "").lower())]
    if len(matches) == 1:
        return traces[matches[0]]
    fault = f"{len(matches):,} traces fit" if matches else "no trace with a model call has that id"
    lines = [f"{name}: {fault}. Choose one with --trace ID:"]
    listed = matches or list(traces)
    choices = []
    for key in listed[:20]:
        inputs = [input_messages(span) or [] for span in traces[key] if kind_of(span) == "model"]
        choices.append((key, quoted(_last_said(max(inputs, key=len)), 60)))
    lines += [f"  {key}  {said}" for key, said in choices]
    if len(listed) > 20:
        lines.append(f"  and {len(listed) - 20:,} more")
    raise UnchosenTrace("\n".join(lines), choices)


def _last_said(messages: list[Message]) -> str:
    return next((message.text for message in reversed(messages) if message.role == "user"), "")


def _from_spans(spans: list[Span], name: str) -> RecordedConversation:
    if len(spans) > MAX_SPANS:
        raise _over_limit(name, f"{MAX_SPANS:,} spans in one trace")
    by_id = {span.id: span for span in spans}
    models, tools = steps_of(spans)
    # A call that failed has no step, but its input is as good as any.
    failed = [span for span in spans if span.error is not None and kind_of(span) == "model"]
    asked = [
        (span, messages)
        for span in [*(step.span for step in models), *failed]
        if not _is_inside_tool(span, by_id) and (messages := input_messages(span))
    ]
    if not asked:
        raise UserError(
            f"{name}: no model span holds the messages that were sent. Switch on the capture of message "
            "content in the instrumentation, with no limit on its length, and record the trace again."
        )
    # Routers and guards also call models. The agent's own last call is the one with the most messages.
    span, messages = max(asked, key=lambda pair: (len(pair[1]), pair[0].start_ns))
    notes = []
    if any(_last_said(other) != _last_said(messages) for _, other in asked):
        notes.append("the trace has several conversations, and the longest was taken. Check the description.")
    if span.dropped_attributes or span.dropped_events:
        notes.append("the span lost attributes or events at the SDK's limit, so messages may be missing.")
    try:
        work = work_of(models, tools)
    except IncompleteTrace:
        work = None
        notes.append("some spans lack their content, so tool results may be missing.")
    results = [message for message in work.messages if message.answers] if work else []
    return RecordedConversation(messages, offered_tools(span), results, notes, output_messages(span) or [])


def _is_inside_tool(span: Span, by_id: dict[str, Span]) -> bool:
    # A damaged file may have a circle of parents.
    seen = set()
    while (parent := by_id.get(span.parent_id or "")) and parent.id not in seen:
        if kind_of(parent) == "tool":
            return True
        seen.add(parent.id)
        span = parent
    return False
