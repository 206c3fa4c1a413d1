"""How fast to call a provider that has answered 429. Every time here is in seconds on the event loop's clock.

After a 429, calls stop for a moment. They then go out evenly, a little slower than the provider was accepting them.
That rate holds for a while, and then climbs ever faster, until the next 429 or until it no longer holds anything back.
"""

from collections import deque
from dataclasses import dataclass
from math import isclose

# In calls a second. A provider that allows fewer is served by the pauses alone.
SLOWEST_RATE = 1.0
# The share of the accepted rate at which calls start again.
HEADROOM = 0.97
# Each try at a higher rate may cost a pause, so a rate holds for this many times the length of the last pause.
HOLD_PER_PAUSE = 10
# A rate that a second 429 has borne out holds twice as long.
SHORTEST_HOLD_S, LONGEST_HOLD_S = 1.0, 10.0
ENOUGH_TO_MEASURE = 5
# The power of time with which the rate climbs: it doubles after 1.7 holds, and is 37 times as high after 3.
CLIMB = 6
HOLDS_UNTIL_FREE = 5
# A timer that fires late may be made up for by this much.
CATCH_UP_S = 0.005
# The provider sees a request about this much earlier or later than its neighbours would suggest.
JITTER_S = 0.02
REMEMBERED_S = 3


@dataclass(slots=True, eq=False)
class Send:
    """One request that went out."""

    at: float
    was_refused: bool = False


class Pace:
    def __init__(self) -> None:
        self.slowed_at = self.resumes_at = -float("inf")
        self._recent: deque[Send] = deque()
        # The second of requests before the latest slowdown. They are counted later, once their 429s have arrived.
        self._uncounted: list[Send] | None = None
        self._accepted_rate: float | None = None
        self._hold_s = SHORTEST_HOLD_S
        self._next_at = 0.0

    def delay(self, now: float) -> float:
        """How long the next request has to wait."""
        return max(self.resumes_at - now, self._next_at - now, 0)

    def send(self, now: float) -> Send:
        """Record that a request goes out now."""
        if self._uncounted is not None:
            self._estimate_rate(self._uncounted)
            self._uncounted = None
        if rate := self._rate(now):
            self._next_at = max(self._next_at, now - CATCH_UP_S) + 1 / rate
        while self._recent and self._recent[0].at < now - REMEMBERED_S:
            self._recent.popleft()
        self._recent.append(Send(now))
        return self._recent[-1]

    def slow_down(self, now: float, pause_s: float, refused_at: float) -> None:
        """`refused_at` is when the refused request was sent."""
        if self._uncounted is None:
            self._uncounted = [send for send in self._recent if send.at > refused_at - 1 - JITTER_S]
        self.slowed_at = now
        self.pause(now, pause_s)

    def pause(self, now: float, pause_s: float) -> None:
        self.resumes_at = max(self.resumes_at, now + pause_s)

    def _estimate_rate(self, sends: list[Send]) -> None:
        accepted = sum(not send.was_refused for send in sends)
        earlier = self._accepted_rate
        self._hold_s = SHORTEST_HOLD_S
        if not accepted:
            # The pause was too short, which says nothing about the rate.
            self._accepted_rate = earlier or SLOWEST_RATE
            return
        self._accepted_rate = accepted
        is_confirmed = earlier is not None and isclose(accepted, earlier, rel_tol=0.25)
        # A few calls may be only the burst that the provider allows, so a higher rate is tried soon.
        if is_confirmed or accepted >= ENOUGH_TO_MEASURE:
            hold_s = min(HOLD_PER_PAUSE * (self.resumes_at - self.slowed_at), LONGEST_HOLD_S)
            self._hold_s = max(2 * hold_s if is_confirmed else hold_s, SHORTEST_HOLD_S)

    def _rate(self, now: float) -> float | None:
        """Calls a second, or None if they are not held back."""
        holds = max(now - self.resumes_at, 0) / self._hold_s
        if self._accepted_rate is None or holds > HOLDS_UNTIL_FREE:
            return None
        return self._accepted_rate * (HEADROOM + (1 - HEADROOM) * holds**CLIMB)
