"""A cache for the threads of one process, which is bounded by the size of what it holds."""

from collections.abc import Hashable
from threading import Lock
from typing import Generic, TypeVar

Value = TypeVar("Value")


class SizedCache(Generic[Value]):
    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        # Each value with its size. The one that was used longest ago is first.
        self._entries: dict[Hashable, tuple[Value, int]] = {}
        self._lock = Lock()

    def get(self, key: Hashable) -> Value | None:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries[key] = self._entries.pop(key)
            return self._entries[key][0]

    def put(self, key: Hashable, value: Value, size: int) -> None:
        with self._lock:
            self._entries[key] = (value, size)
            held = sum(size for _, size in self._entries.values())
            while held > self._capacity and len(self._entries) > 1:
                _, freed = self._entries.pop(next(iter(self._entries)))
                held -= freed
