"""Finding the model calls and tool runs among spans, each once however many spans show it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from harnesses_app.runtime.messages import Message
from harnesses_app.runtime.traces.span_messages import REDACTED, output_messages
from harnesses_app.runtime.traces.spans import Span, as_text, decoded, first_of

_MODEL_OPERATIONS = ("chat", "text_completion", "generate_content", "completion")
_MESSAGE_KEYS = ("llm.input_messages.", "llm.output_messages.", "gen_ai.prompt.0", "gen_ai.completion")


@dataclass(frozen=True, slots=True)
class ModelCall:
    model: str | None
    provider: str | None
    # It includes `cached_tokens`, as in both conventions.
    input_tokens: int | None
    output_tokens: int | None
    cached_tokens: int = 0


@dataclass(frozen=True, slots=True)
class ModelStep:
    span: Span
    call: ModelCall
    # None if the span does not show it.
    reply: list[Message] | None


@dataclass(frozen=True, slots=True)
class ToolStep:
    span: Span
    name: str
    call_id: str
    # A mapping, a bare value, or None if the span does not show them.
    arguments: Any
    result: str | None
    is_error: bool


def kind_of(span: Span) -> Literal["model", "tool"] | None:
    """An agent's or a chain's span is neither, since it only sums up those inside it."""
    fields = span.attributes
    kind = str(fields.get("openinference.span.kind", "")).upper()
    operation = first_of(fields, "gen_ai.operation.name", "llm.request.type")
    if kind == "TOOL" or operation == "execute_tool" or (not operation and "gen_ai.tool.name" in fields):
        return "tool"
    if kind == "LLM" or operation in _MODEL_OPERATIONS:
        return "model"
    if kind or operation:
        return None
    # A span that reached the limit on attributes may have lost the one that names its kind.
    if span.dropped_attributes and span.scope.startswith("openinference"):
        return "model"
    has_messages = any(key.startswith(_MESSAGE_KEYS) for key in fields)
    return "model" if has_messages or "gen_ai.request.model" in fields else None


def steps_of(spans: Sequence[Span]) -> tuple[list[ModelStep], list[ToolStep]]:
    """Both lists are in the order in which the steps started."""
    by_id = {span.id: span for span in spans}
    kinds = {span.id: kind_of(span) for span in spans}
    # The nearest model or tool span above each one.
    outer: dict[str, str | None] = {}
    for span in by_id.values():
        above, seen = span.parent_id, set()
        while kinds[span.id] and above in by_id and not kinds[above] and above not in seen:
            seen.add(above)
            above = by_id[above].parent_id
        outer[span.id] = above
    # Shortest first, so that a span is looked at after all those inside it.
    ordered = sorted(by_id.values(), key=lambda span: span.end_ns - span.start_ns)
    models = _distinct_models([_model_step(span) for span in ordered if kinds[span.id] == "model"], outer)
    tools = _distinct_tools([_tool_step(span) for span in ordered if kinds[span.id] == "tool"], outer)
    return sorted(models, key=_start), sorted(tools, key=_start)


def _start(step: ModelStep | ToolStep) -> int:
    return step.span.start_ns


def _model_step(span: Span) -> ModelStep:
    fields = span.attributes
    model = first_of(fields, "gen_ai.response.model", "llm.model_name", "gen_ai.request.model")
    provider = first_of(fields, "gen_ai.provider.name", "llm.provider", "gen_ai.system", "llm.system")
    cached = _count(
        span,
        "gen_ai.usage.cache_read.input_tokens",
        "gen_ai.usage.cache_read_input_tokens",
        "gen_ai.usage.details.cache_read_tokens",
        "llm.token_count.prompt_details.cache_read",
    )
    call = ModelCall(
        as_text(model) or None,
        as_text(provider).lower() or None,
        _count(span, "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
        _count(
            span, "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"
        ),
        cached or 0,
    )
    return ModelStep(span, call, output_messages(span))


def _count(span: Span, *keys: str) -> int | None:
    value = decoded(first_of(span.attributes, *keys))
    return int(value) if isinstance(value, int | float) and 0 <= value < 2**31 else None


def _tool_step(span: Span) -> ToolStep:
    fields = {key: value for key, value in span.attributes.items() if value != REDACTED}
    name = first_of(fields, "gen_ai.tool.name", "tool.name") or span.name.removeprefix("execute_tool ")
    call_id = first_of(fields, "gen_ai.tool.call.id", "tool_call.id", "tool.id")
    arguments = first_of(fields, "gen_ai.tool.call.arguments", "tool_arguments", "input.value")
    result = first_of(fields, "gen_ai.tool.call.result", "tool_response", "output.value")
    is_error = span.error is not None or "error.type" in fields
    # LangChain's tools return a whole message.
    match decoded(result):
        case {"type": "tool", "data": {"tool_call_id": _, "content": _} as message} | (
            {"type": "tool", "tool_call_id": _, "content": _} as message
        ):
            call_id, result = message["tool_call_id"], message["content"]
            is_error = is_error or message.get("status") == "error"
    if result is None and is_error:
        exceptions = [event for name, event in span.events if name == "exception"]
        result = (exceptions[-1].get("exception.message") if exceptions else None) or span.error
    text = None if result is None else as_text(result)
    return ToolStep(
        span, as_text(name), as_text(call_id), decoded(as_text(arguments) or None), text, is_error
    )


def _surrounds(span: Span, other: Span) -> bool:
    """Two instrumentations of one call need not be parent and child, but one lasts as long as the other."""
    return span.scope != other.scope and span.start_ns <= other.start_ns and other.end_ns <= span.end_ns


def _distinct_models(steps: list[ModelStep], outer: dict[str, str | None]) -> list[ModelStep]:
    kept: list[ModelStep] = []
    for step in steps:
        # A request that failed and was tried again has neither a reply nor a cost.
        if step.span.error is not None and step.reply is None and step.call.input_tokens is None:
            continue
        inner = [other for other in kept if outer[other.span.id] == step.span.id]
        inner = inner or [other for other in kept if _is_same_call(step, other)][:1]
        for other in inner:
            outer[other.span.id] = outer[step.span.id]
        if not inner:
            kept.append(step)
        elif len(inner) == 1:
            [other] = inner
            shown = step if step.reply is not None else other
            kept.remove(other)
            kept.append(replace(shown, call=step.call if other.call.input_tokens is None else other.call))
        elif _calls(step) and not any(map(_calls, inner)):
            # It sums up the tokens of those inside it, but only it shows the calls.
            kept.append(
                replace(step, call=replace(step.call, input_tokens=0, output_tokens=0, cached_tokens=0))
            )
    return kept


def _calls(step: ModelStep) -> list[tuple[str, Any]]:
    return [(call.name, call.arguments) for message in step.reply or () for call in message.tool_calls]


def _is_same_call(step: ModelStep, other: ModelStep) -> bool:
    if not _surrounds(step.span, other.span):
        return False
    counts = [(one.call.input_tokens, one.call.output_tokens) for one in (step, other)]
    if step.reply is None or other.reply is None:
        return counts[0] == counts[1] != (None, None)
    return _calls(step) == _calls(other) and (counts[0] == counts[1] or (None, None) in counts)


def _distinct_tools(steps: list[ToolStep], outer: dict[str, str | None]) -> list[ToolStep]:
    kept: list[ToolStep] = []
    for step in steps:
        for other in kept:
            if _is_same_run(step, other, is_parent=outer[other.span.id] == step.span.id):
                kept.remove(other)
                step = replace(
                    step,
                    call_id=step.call_id or other.call_id,
                    arguments=step.arguments if isinstance(step.arguments, dict) else other.arguments,
                    result=other.result if step.result is None else step.result,
                    is_error=step.is_error or other.is_error,
                )
                break
        kept.append(step)
    return kept


def _is_same_run(step: ToolStep, other: ToolStep, *, is_parent: bool) -> bool:
    if step.name != other.name or not (is_parent or _surrounds(step.span, other.span)):
        return False
    if step.call_id and other.call_id:
        return step.call_id == other.call_id
    if isinstance(step.arguments, dict) and isinstance(other.arguments, dict):
        return step.arguments == other.arguments
    return True
