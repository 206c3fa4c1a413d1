"""Seeing every span that the process starts, without changing what the user's exporters get.

A span processor would not do. It has to be added to each provider, and a provider need not be the global
one, or exist yet. It also never hears of a span that a sampler drops. So `start_span` itself is wrapped.
"""

import threading
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

from opentelemetry import trace
from opentelemetry.sdk import trace as sdk
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON, Decision, Sampler, StaticSampler

from harnesses_app.lib.text import Json, well_formed
from harnesses_app.runtime.traces.spans import Span, as_text


class _DroppedIds(RandomIdGenerator, threading.local):
    """Gives a copy the ids of the span that was dropped, so that a sampler treats its children as before."""

    dropped: trace.SpanContext

    def generate_span_id(self) -> int:
        return self.dropped.span_id

    def generate_trace_id(self) -> int:
        return self.dropped.trace_id


def watch_spans(is_wanted: Callable[[], bool], on_start: Callable[[sdk.ReadableSpan], None]) -> None:
    """Call `on_start` with each span that starts while `is_wanted`. To be called once in a process."""
    ids = _DroppedIds()
    # Neither provider exports. One stands in where the user has none, and one where theirs drops a span.
    for_unset = _provider(ALWAYS_ON, RandomIdGenerator())
    for_dropped = _provider(StaticSampler(Decision.RECORD_ONLY), ids)
    start_span = sdk.Tracer.start_span

    @wraps(start_span)
    def start_watched_span(tracer: sdk.Tracer, *args: Any, **kwargs: Any) -> trace.Span:
        span = start_span(tracer, *args, **kwargs)
        if not is_wanted():
            return span
        if not span.is_recording():
            scope = getattr(tracer, "_instrumentation_scope", None)
            own = for_dropped.get_tracer(scope.name if scope else __name__)
            context = span.get_span_context()
            # A tracer that is switched off returns its parent's ids, or none.
            if not context or not context.is_valid or context == trace.get_current_span().get_span_context():
                random = RandomIdGenerator()
                context = trace.SpanContext(random.generate_trace_id(), random.generate_span_id(), False)
            ids.dropped = context
            if isinstance(own, sdk.Tracer):
                span = start_span(own, *args, **kwargs)
        if isinstance(span, sdk.ReadableSpan):
            on_start(span)
        return span

    # Setting a global provider instead would make OpenTelemetry refuse the one that the user sets later.
    tracer_of = vars(trace.ProxyTracer)["_tracer"].fget

    def tracer_or_stand_in(proxy: trace.ProxyTracer) -> Any:
        tracer = tracer_of(proxy)
        if is_wanted() and isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
            return for_unset.get_tracer(proxy._instrumenting_module_name)
        return tracer

    sdk.Tracer.start_span = start_watched_span  # type: ignore[method-assign,assignment]
    trace.ProxyTracer._tracer = property(tracer_or_stand_in)  # type: ignore[method-assign,assignment]


def _provider(sampler: Sampler, ids: RandomIdGenerator) -> sdk.TracerProvider:
    unset = sdk.SpanLimits.UNSET
    limits = sdk.SpanLimits(
        max_span_attributes=unset,
        max_events=unset,
        max_attribute_length=unset,
        max_span_attribute_length=unset,
    )
    return sdk.TracerProvider(sampler, shutdown_on_exit=False, id_generator=ids, span_limits=limits)


def plain_span(span: sdk.ReadableSpan) -> Span:
    error = None
    if span.status.status_code is trace.StatusCode.ERROR:
        error = as_text(span.status.description)
    return Span(
        id=str(span.context.span_id if span.context else id(span)),
        parent_id=str(span.parent.span_id) if span.parent else None,
        name=as_text(span.name),
        scope=span.instrumentation_scope.name if span.instrumentation_scope else "",
        start_ns=span.start_time or 0,
        end_ns=span.end_time or 0,
        attributes=_plain_mapping(span.attributes),
        events=tuple((event.name, _plain_mapping(event.attributes)) for event in span.events),
        error=error,
        dropped_attributes=span.dropped_attributes,
        dropped_events=span.dropped_events,
        max_length=getattr(span._attributes, "max_value_len", None),
    )


def _plain_mapping(fields: Mapping[str, Any] | None) -> Json:
    return {well_formed(key): _plain(value) for key, value in (fields or {}).items()}


def _plain(value: Any) -> Any:
    if isinstance(value, str):
        return well_formed(value)
    if isinstance(value, Mapping):
        return _plain_mapping(value)
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
