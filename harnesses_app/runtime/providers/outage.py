"""Telling a provider that is down from requests that it will never answer."""

from dataclasses import dataclass

from harnesses_app.runtime.providers.base import ProviderError

# How many different requests must be failing. A 500 may be the request's own fault, and a 503 seldom is.
REQUESTS_IF_UNAVAILABLE = 2
REQUESTS_IF_FAILING = 4


@dataclass(slots=True, eq=False)
class Call:
    """One request, over all its tries."""

    # Equal for requests with the same content.
    content: int
    # Equal for requests to one model in one role, such as the judge's.
    kind: int
    failures: int = 0
    first_sent_at: float | None = None
    last_sent_at: float = 0
    # How many of its tries got a 429 right after another call was answered, with no other call refused in between.
    lone_refusals: int = 0


class OutageEvidence:
    """What a provider has answered, and what has been failing since."""

    def __init__(self) -> None:
        self._answered_kinds: set[int] = set()
        self._answered_contents: set[int] = set()
        # When each failing request was first sent, by content.
        self._failing: dict[int, float] = {}
        # Requests that failed while the provider answered later ones. They say nothing about the provider.
        self._own_faults: set[int] = set()

    def answered(self, call: Call) -> None:
        self._answered_kinds.add(call.kind)
        self._answered_contents.add(call.content)
        for content, sent_at in list(self._failing.items()):
            if sent_at <= call.last_sent_at:
                del self._failing[content]
                self._own_faults.add(content)
        self._own_faults.discard(call.content)

    def failed(self, call: Call) -> None:
        if self.has_answered_kind(call) and call.content not in self._own_faults:
            self._failing.setdefault(call.content, call.last_sent_at)

    def has_answered_kind(self, call: Call) -> bool:
        return call.kind in self._answered_kinds

    def shows_outage(self, call: Call, error: ProviderError, *, is_serial: bool) -> bool:
        """Whether this failure is the provider's. If calls are made one at a time, no second request can show it."""
        if call.failures < 2 or call.content not in self._failing:
            return False
        if call.content in self._answered_contents or (error.is_unavailable and is_serial):
            return True
        return len(self._failing) >= (
            REQUESTS_IF_UNAVAILABLE if error.is_unavailable else REQUESTS_IF_FAILING
        )
