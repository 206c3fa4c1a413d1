"""What all the calls to one provider share: their number at once, their pace, and the wait during an outage."""

import asyncio
import hashlib
import random
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from typing import TypedDict, TypeVar

from harnesses_app.lib.text import clip
from harnesses_app.runtime.providers.base import CallLog, ProviderError
from harnesses_app.runtime.providers.outage import Call, OutageEvidence
from harnesses_app.runtime.providers.pace import Pace, Send
from harnesses_app.runtime.providers.retries import backoff_s, stops_provider
from harnesses_app.runtime.providers.table import Endpoint

# How long a run waits for a provider that had been answering.
RUN_PATIENCE_S = 300.0
LONGEST_PROBE_GAP_S = 5.0
# A request that is refused more often than this, each time right after an answer to another, slows no other down.
MOST_LONE_REFUSALS = 3
# It ends the error of a call that was stopped by the failure of another.
NOT_SENT = "That was the answer to an earlier call, so this one was not sent."
# Other processes hear of a 429 within this time, so it may be one that they have met themselves.
NEWS_DELAY_S = 1.0
RECHECK_S = 0.25
_NEVER = -float("inf")

Reply = TypeVar("Reply")
SharedSlots = Callable[[str, int], AbstractAsyncContextManager[None]]


class News(TypedDict):
    """What one process tells the others about a provider."""

    slowdowns: int
    pause_s: float
    is_down: bool


def _now() -> float:
    return asyncio.get_running_loop().time()


class Throttle:
    def __init__(self, endpoint: Endpoint, shared_slots: SharedSlots | None, patience_s: float) -> None:
        """With a `patience_s` of 0, calls are paced, but nobody waits for a provider that answers nothing."""
        # Set by a failure after which every call would fail, such as a refused key.
        self.stopped_by: ProviderError | None = None
        self.last_failure: ProviderError | None = None
        # Limits belong to a key, so processes with different keys do not share theirs.
        self.key = hashlib.sha256(f"{endpoint.url} {endpoint.key}".encode()).hexdigest()[:16]
        self._endpoint, self._patience_s = endpoint, patience_s
        self._slots = asyncio.Semaphore(endpoint.concurrency or 1)
        # A local model belongs to one process, so there is nothing to share.
        self._shared_slots = shared_slots if endpoint.url else None
        self._queue = asyncio.Lock()
        self._pace, self._evidence = Pace(), OutageEvidence()
        self._in_flight: list[Send] = []
        self._is_serial = True
        # The call that got the latest 429, unless one has been answered since.
        self._last_refused: Call | None = None
        self._last_sent_at = self._answered_at = self._asked_pause_until = self._held_back_at = _NEVER
        # Slowdowns and probes since the last answer. Each makes the next wait longer.
        self._setbacks = 0
        self._down_since: float | None = None
        self._next_probe_at = _NEVER
        self._has_given_up = False
        self._slowdowns = self._others_down = 0
        self._slowdowns_heard: dict[str, int] = {}
        # Another process tells of a slowdown only while it gets answers, so news shows that the provider is up.
        self._heard_at = _NEVER

    @property
    def has_slots(self) -> bool:
        """Whether there is a limit to how many may use the provider at once."""
        return bool(self._endpoint.concurrency)

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        """A place among the trials and turns that may use the provider at once."""
        limit, name = self._endpoint.concurrency, f"{self._endpoint.provider.name} {self._endpoint.url}"
        if not limit:
            yield
            return
        async with self._slots, self._shared_slots(name, limit) if self._shared_slots else nullcontext():
            yield

    async def try_once(self, call: Call, send: Callable[[], Awaitable[Reply]], log: CallLog) -> Reply:
        """Send the request when its turn comes, and learn from how it ends. Raises ProviderError."""
        await self._wait_for_turn(log)
        if self.stopped_by:
            raise ProviderError(self.stopped_by.code, f"{self.stopped_by} {NOT_SENT}")
        sent = self._pace.send(_now())
        call.last_sent_at = self._last_sent_at = sent.at
        if call.first_sent_at is None:
            call.first_sent_at = sent.at
        self._is_serial &= not self._in_flight
        self._in_flight.append(sent)
        try:
            reply = await send()
        except ProviderError as error:
            if stops_provider(error):
                raise self._stop(error) from None
            if error.retryable:
                self._failed(call, sent, error)
            raise
        finally:
            self._in_flight.remove(sent)
        self._answered(call)
        return reply

    def is_providers_fault(self, call: Call, error: ProviderError) -> bool:
        """Whether the call may be tried again without using up a retry. The throttle then does its waiting."""
        if self._down_since is not None:
            return True
        if error.code != "rate_limited" or self._is_singled_out(call):
            return False
        if self._has_call_in_flight_since(call.first_sent_at or 0):
            return True
        answered_at = self._answered_at if self._evidence.has_answered_kind(call) else _NEVER
        return _now() - max(answered_at, self._heard_at) < self._patience_s

    def is_serving_others(self, call: Call) -> bool:
        """Whether other calls have got through since this one was refused, or are taking their turns."""
        return self._answered_at > call.last_sent_at or (self._is_singled_out(call) and self._queue.locked())

    @property
    def waiting_reason(self) -> str | None:
        """A sentence for the user, while calls are being held back."""
        name = self._endpoint.provider.name
        if self._down_since is not None:
            return (
                f"{name} is down: {clip(str(self.last_failure), 200).rstrip('.')}. One call at a time checks whether "
                f"it is back, for up to {self._patience_s / 60:.0f} minutes."
            )
        if self._queue.locked() or _now() - self._held_back_at < NEWS_DELAY_S:
            return f"{name} is limiting the rate of calls, so they go out only as fast as it allows."
        return None

    def news(self) -> News | None:
        """What other processes should hear, or None if the provider has given no trouble."""
        if not self._slowdowns and self._down_since is None:
            return None
        pause_s = round(max(self._asked_pause_until - _now(), 0), 2)
        return News(slowdowns=self._slowdowns, pause_s=pause_s, is_down=self._down_since is not None)

    def hear(self, others: Mapping[str, News]) -> None:
        """Take in the news of the other processes that call this provider, by their ids."""
        now = _now()
        self._others_down = sum(news["is_down"] for news in others.values())
        for process, news in others.items():
            if news["slowdowns"] <= self._slowdowns_heard.get(process, 0):
                continue
            self._slowdowns_heard[process] = news["slowdowns"]
            if now - self._pace.slowed_at > NEWS_DELAY_S:
                self._pace.slow_down(now, news["pause_s"], self._last_sent_at)
            # A little apart, so that the processes do not all start again in the same instant.
            self._pace.pause(now, news["pause_s"] + random.uniform(0, RECHECK_S))
            self._heard_at = now

    async def _wait_for_turn(self, log: CallLog) -> None:
        if not self._queue.locked() and not self._delay():
            return
        pause_left = self._asked_pause_until - _now()
        if not self._is_answering and self.last_failure and not log.has_time_for(pause_left):
            raise ProviderError(self.last_failure.code, str(self.last_failure))
        with log.waiting(stops_clock=self._is_answering):
            async with self._queue:
                while delay := self._delay():  # noqa: ASYNC110 (the wait changes with every reply)
                    await asyncio.sleep(min(delay, RECHECK_S))
                self._held_back_at = _now()
                if self._down_since is not None:
                    self._plan_next_probe()

    def _delay(self) -> float:
        """How long the next request has to wait."""
        now = _now()
        if self.stopped_by:
            return 0
        if self._down_since is not None and now - self._down_since > self._patience_s:
            self._give_up()
        asked = max(self._asked_pause_until - now, 0)
        if self._down_since is not None:
            return max(self._next_probe_at - now, asked)
        paced = self._pace.delay(now)
        # Spacing out the calls to a provider that answers none would only make them fail slowly.
        return paced if paced > asked and self._is_answering else asked

    @property
    def _is_answering(self) -> bool:
        """Whether there is reason to think that waiting will help."""
        has_news = _now() - self._heard_at < RUN_PATIENCE_S
        return self._down_since is not None or has_news or self._gets_answers

    @property
    def _gets_answers(self) -> bool:
        has_answered = not self._has_given_up and _now() - self._answered_at < RUN_PATIENCE_S
        return has_answered or self._has_call_in_flight_since(self._pace.slowed_at)

    def _has_call_in_flight_since(self, time: float) -> bool:
        """A slow model's first answer may be minutes away. Until then, calls that it has not refused show it is up."""
        return bool(self._in_flight) and self._in_flight[0].at <= time

    def _answered(self, call: Call) -> None:
        self._evidence.answered(call)
        self._last_refused = None
        self._answered_at, self._setbacks, self._has_given_up = _now(), 0, False
        self._down_since = None

    def _failed(self, call: Call, sent: Send, error: ProviderError) -> None:
        call.failures += 1
        if error.code == "rate_limited":
            sent.was_refused = True
            if self._last_refused is None:
                call.lone_refusals += 1
            elif self._last_refused is not call:
                call.lone_refusals = 0
            self._last_refused = call
            if not self._is_singled_out(call):
                self._slow_down(sent, error)
        elif self._down_since is None:
            self._evidence.failed(call)
            self._notice_outage(call, error)
        if self._down_since is not None and error.wait_s:
            self._next_probe_at = max(self._next_probe_at, _now() + error.wait_s)
        self.last_failure = error

    def _slow_down(self, sent: Send, error: ProviderError) -> None:
        now = _now()
        if error.wait_s is not None:
            self._asked_pause_until = max(self._asked_pause_until, now + error.wait_s)
            self._pace.pause(now, error.wait_s)
        # A request that was already on its way when calls slowed down tells nothing new.
        if sent.at > self._pace.slowed_at:
            pause_s = backoff_s(self._setbacks) / 2 if error.wait_s is None else error.wait_s
            self._pace.slow_down(now, pause_s, sent.at)
            self._setbacks += 1
            self._slowdowns += self._gets_answers

    def _is_singled_out(self, call: Call) -> bool:
        """Whether only this request is refused, as one that is too large for a limit on tokens is."""
        return call.lone_refusals > MOST_LONE_REFUSALS

    def _notice_outage(self, call: Call, error: ProviderError) -> None:
        if not self._patience_s or self._has_given_up:
            return
        if self._others_down or self._evidence.shows_outage(call, error, is_serial=self._is_serial):
            self._down_since, self._setbacks = _now(), 0
            self._plan_next_probe()

    def _plan_next_probe(self) -> None:
        # Every process that waits probes in turn, so together they probe as often as one would.
        gap_s = min(backoff_s(self._setbacks), LONGEST_PROBE_GAP_S) * (1 + self._others_down)
        self._next_probe_at = _now() + gap_s
        self._setbacks += 1

    def _give_up(self) -> None:
        """From here on, each call has only its own retries, until one is answered."""
        self._down_since, self._has_given_up = None, True
        self._evidence = OutageEvidence()

    def _stop(self, error: ProviderError) -> ProviderError:
        message = str(error)
        if error.wait_s:
            message += f" It asks for a wait of {error.wait_s:,.0f} s."
        if error.code == "auth_refused" and (origin := self._endpoint.key_origin):
            message = " ".join([message.rstrip(".") + ".", *origin])
        self.stopped_by = ProviderError(error.code, message)
        self._down_since = None
        return self.stopped_by
