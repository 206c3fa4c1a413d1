"""Collecting the spans of one call of the user's function, while many others run."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import quoted
from harnesses_app.runtime.traces.spans import MAX_SPANS, Span
from harnesses_app.runtime.traces.steps import kind_of
from harnesses_app.runtime.traces.work import IncompleteTrace, TracedWork, read_work

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import ReadableSpan


class Recording:
    def __init__(self) -> None:
        # Why `work` gave None, and what to do about it.
        self.warnings: list[str] = []
        self._spans: dict[int, ReadableSpan] = {}
        # Spans that started meanwhile and belong to no recording. Any of them could be this one's.
        self._strays: list[ReadableSpan] = []
        self._is_too_long = False
        self._was_abandoned = False

    def work(self) -> TracedWork | None:
        """None if nothing was recorded, or if a tool call could be missing. `warnings` then says why."""
        try:
            work = read_work(self._whole_spans())
        except IncompleteTrace as problem:
            self.warnings[:] = [str(problem)]
            return None
        if work is None:
            self.warnings[:] = [
                "The agent made no span of a model or a tool. Switch on its framework's OpenTelemetry "
                "instrumentation, and check that OTEL_SDK_DISABLED is not set."
            ]
        return work

    def _whole_spans(self) -> list[Span]:
        from harnesses_app.runtime.traces.capture import plain_span

        with _lock:
            own, strays = list(self._spans.values()), list(self._strays)
        if self._is_too_long:
            raise IncompleteTrace(
                f"More than {MAX_SPANS:,} spans started during one turn, so its tool calls are unknown. "
                "Switch off the instrumentation that the checks do not need."
            )
        for span in map(plain_span, strays):
            if kind_of(span):
                raise IncompleteTrace(
                    f"The span {quoted(span.name)} started outside every trial, so this one's tool calls are unknown. "
                    "Start threads with asyncio.to_thread or contextvars.copy_context().run, "
                    'and give "traces: true" to every instrumented agent in the run.'
                )
        spans = list(map(plain_span, own))
        for span in spans:
            # OpenInference says what a span is only as it ends.
            if not span.end_ns and (kind_of(span) or span.scope.startswith("openinference")):
                raise IncompleteTrace(
                    f"The span {quoted(span.name)} had not ended when the agent answered, so its tool calls are unknown. "
                    "Let the function wait for its tasks, and read its streams to the end."
                )
        return spans


_current: ContextVar[Recording | None] = ContextVar("recording", default=None)
_open: set[Recording] = set()
_lock = threading.Lock()
_is_watching = False


def prepare() -> None:
    """Start watching spans, if that has not been done. Raises UserError if the SDK is missing."""
    global _is_watching
    try:
        import opentelemetry.sdk.trace  # noqa: F401
    except ImportError:
        raise UserError(
            '"traces: true" needs the "traces" extra. In a Tackroom checkout, run: pip install ".[traces]"'
        ) from None
    from harnesses_app.runtime.traces.capture import watch_spans

    with _lock:
        if not _is_watching:
            watch_spans(lambda: bool(_open), _assign)
            _is_watching = True


@contextmanager
def recording() -> Iterator[Recording]:
    """Record the spans of the code that runs in this context, or in a copy of it."""
    prepare()
    recorded = Recording()
    token = _current.set(recorded)
    with _lock:
        _open.add(recorded)
    try:
        yield recorded
    except BaseException:
        recorded._was_abandoned = True
        raise
    finally:
        with _lock:
            _open.discard(recorded)
        _current.reset(token)


def _assign(span: "ReadableSpan") -> None:
    current = _current.get()
    with _lock:
        # The parent comes first. A thread that serves many trials has no context, or that of the first one.
        parent_id = span.parent.span_id if span.parent else None
        owner = next((recorded for recorded in _open if parent_id in recorded._spans), current)
        if owner in _open and owner and span.context:
            if len(owner._spans) < MAX_SPANS:
                owner._spans[span.context.span_id] = span
            else:
                owner._is_too_long = True
        # A function that timed out goes on running, and its spans are known to be no other trial's.
        elif not (owner and owner._was_abandoned):
            for recorded in _open:
                if len(recorded._strays) < MAX_SPANS:
                    recorded._strays.append(span)
                else:
                    recorded._is_too_long = True
