"""The ways in which providers count calls.

`wait(now)` gives 0 and counts the call, or else the time until it may be made.
"""

from collections import deque


class SlidingWindow:
    def __init__(self, calls, seconds=1):
        self.calls, self.seconds, self.accepted = calls, seconds, deque()

    def wait(self, now):
        while self.accepted and self.accepted[0] <= now - self.seconds:
            self.accepted.popleft()
        if len(self.accepted) >= self.calls:
            return self.accepted[0] + self.seconds - now
        self.accepted.append(now)
        return 0


class FixedWindow:
    def __init__(self, calls, seconds=1, offset=0.3):
        self.calls, self.seconds, self.offset, self.window, self.count = calls, seconds, offset, None, 0

    def wait(self, now):
        window, elapsed = divmod(now + self.offset, self.seconds)
        if window != self.window:
            self.window, self.count = window, 0
        if self.count >= self.calls:
            return self.seconds - elapsed
        self.count += 1
        return 0


class TokenBucket:
    def __init__(self, rate, size):
        self.rate, self.size, self.tokens, self.filled_at = rate, size, size, 0

    def wait(self, now):
        self.tokens = min(self.tokens + (now - self.filled_at) * self.rate, self.size)
        self.filled_at = now
        if self.tokens < 1:
            return (1 - self.tokens) / self.rate
        self.tokens -= 1
        return 0
