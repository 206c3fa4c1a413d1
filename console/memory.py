"""Keeping the memory of a process that runs for months close to what it really uses."""

import ctypes
import gc
import platform
from functools import cache

_M_ARENA_MAX = -8


def tune_memory_for_server() -> None:
    """Set up garbage collection and malloc for a long-running process. Call it before any thread starts."""
    # At a command's rate, it would keep hours of garbage.
    gc.set_threshold(2000, 10, 10)
    # Each request has a thread, and glibc would keep what a large report took once for each of its arenas.
    if library := _glibc():
        library.mallopt(_M_ARENA_MAX, 1)


def release_free_memory() -> None:
    """By itself, glibc returns only what is free at the very top of its heap."""
    if library := _glibc():
        library.malloc_trim(0)


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
