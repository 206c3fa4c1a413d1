"""Helpers for tests of OpenTelemetry spans."""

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
