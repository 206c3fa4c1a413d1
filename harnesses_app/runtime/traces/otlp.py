"""Spans in the JSON form of OpenTelemetry's protocol, OTLP."""

from collections.abc import Iterator
from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from harnesses_app.lib.text import Json
from harnesses_app.runtime.traces.spans import Span

# Grafana Tempo's exports use the last.
_SPAN_KEYS = ("resourceSpans", "resource_spans", "batches")
_OTHER_SIGNALS = ("resourceLogs", "resourceMetrics")


class _Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, defer_build=True)


class _Value(_Part):
    string_value: str | None = None
    bool_value: bool | None = None
    int_value: int | None = None
    double_value: float | None = None
    array_value: "_Array | None" = None
    kvlist_value: "_Pairs | None" = None

    def plain(self) -> Any:
        if self.array_value:
            return [value.plain() for value in self.array_value.values]
        if self.kvlist_value:
            return _mapping(self.kvlist_value.values)
        scalars = (self.string_value, self.bool_value, self.int_value, self.double_value)
        return next((scalar for scalar in scalars if scalar is not None), None)


class _Pair(_Part):
    key: str
    value: _Value | None = None


class _Array(_Part):
    values: list[_Value] = []


class _Pairs(_Part):
    values: list[_Pair] = []


class _Named(_Part):
    name: str = ""
    attributes: list[_Pair] = []


class _Status(_Part):
    code: int | str = 0
    message: str = ""


class _Span(_Named):
    trace_id: str
    span_id: str
    parent_span_id: str | None = None
    start_time_unix_nano: int = 0
    end_time_unix_nano: int = 0
    events: list[_Named] = []
    status: _Status | None = None
    dropped_attributes_count: int = 0
    dropped_events_count: int = 0


class _ScopeSpans(_Part):
    scope: _Named | None = None
    spans: list[_Span] = []


class _ResourceSpans(_Part):
    scope_spans: list[_ScopeSpans] = []


class _Export(_Part):
    resources: list[_ResourceSpans] = Field([], validation_alias=AliasChoices(*_SPAN_KEYS))


def is_otlp(value: Any) -> bool:
    return isinstance(value, dict) and not value.keys().isdisjoint((*_SPAN_KEYS, *_OTHER_SIGNALS))


def read_otlp(export: Any) -> Iterator[tuple[str, Span]]:
    """Each span of one export, after the id of its trace. Raises ValueError."""
    try:
        resources = _Export.model_validate(export).resources
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"][:12])) or "the top"
        raise ValueError(f"at {where}, {fault['msg'].lower()}") from None
    for resource in resources:
        for scoped in resource.scope_spans:
            for span in scoped.spans:
                yield span.trace_id, _plain_span(span, scoped.scope.name if scoped.scope else "")


def _plain_span(span: _Span, scope: str) -> Span:
    status = span.status or _Status()
    return Span(
        id=span.span_id,
        parent_id=span.parent_span_id or None,
        name=span.name,
        scope=scope,
        start_ns=span.start_time_unix_nano,
        end_ns=span.end_time_unix_nano,
        attributes=_mapping(span.attributes),
        events=tuple((event.name, _mapping(event.attributes)) for event in span.events),
        error=status.message if status.code in (2, "STATUS_CODE_ERROR") else None,
        dropped_attributes=span.dropped_attributes_count,
        dropped_events=span.dropped_events_count,
    )


def _mapping(pairs: list[_Pair]) -> Json:
    return {pair.key: pair.value.plain() if pair.value else None for pair in pairs}
