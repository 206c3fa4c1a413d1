"""A semaphore that serves threads in the order in which they asked."""

import threading
from collections import deque


class FairSemaphore:
    """With `threading.Semaphore`, a thread that releases and asks again goes first, and others can wait for ever."""

    def __init__(self, places: int) -> None:
        self._free = places
        self._lock = threading.Lock()
        self._line: deque[threading.Event] = deque()

    def acquire(self, timeout_s: float) -> bool:
        """Says whether the thread got a place in time."""
        with self._lock:
            if self._free:
                self._free -= 1
                return True
            has_place = threading.Event()
            self._line.append(has_place)
        try:
            has_place.wait(timeout_s)
        finally:
            with self._lock:
                if not has_place.is_set():
                    self._line.remove(has_place)
        return has_place.is_set()

    def release(self) -> None:
        with self._lock:
            if self._line:
                self._line.popleft().set()
            else:
                self._free += 1
