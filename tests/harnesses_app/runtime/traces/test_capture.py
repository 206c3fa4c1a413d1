from opentelemetry.sdk.trace import ReadableSpan

from harnesses_app.runtime.traces.capture import plain_span


def test_a_lone_surrogate_in_a_span_is_replaced():
    span = plain_span(ReadableSpan("find \ud800", attributes={"id": "\ud800", "tags": ("a\udfff", 1)}))
    assert (span.name, span.attributes) == ("find \ufffd", {"id": "\ufffd", "tags": ["a\ufffd", 1]})
