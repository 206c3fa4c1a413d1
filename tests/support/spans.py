"""Helpers for tests of OpenTelemetry spans."""

from base64 import b64decode

from google.protobuf.json_format import MessageToDict
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter


def exporting(**options):
    """A provider such as a user sets up, and the exporter that gets its spans."""
    provider, exporter = TracerProvider(shutdown_on_exit=False, **options), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider, exporter


def outline(work):
    """Each text, each call as (name, arguments), and each result as (name, text, is_error)."""
    items = []
    for message in work.messages:
        if message.answers:
            items.append((message.answers.name, message.text, message.is_error))
        elif message.text:
            items.append(message.text)
        items += [(call.name, call.arguments) for call in message.tool_calls]
    return items


def as_otlp(spans):
    """The SDK's spans as one OTLP JSON export, with ids in hex as the protocol asks."""
    export = MessageToDict(encode_spans(spans), use_integers_for_enums=True)
    for resource in export["resourceSpans"]:
        for scoped in resource["scopeSpans"]:
            for span in scoped["spans"]:
                for key in span.keys() & {"traceId", "spanId", "parentSpanId"}:
                    span[key] = b64decode(span[key]).hex()
    return export
