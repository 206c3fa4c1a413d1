"""Public ids: a prefix and the 32 hex digits of a UUIDv7, so that they sort by creation time."""

import os
import re
import time

SLUG = "[a-z0-9]+(-[a-z0-9]+)*"


def new_id(prefix: str) -> str:
    milliseconds, nanoseconds = divmod(time.time_ns(), 1_000_000)
    fraction = nanoseconds * 4096 // 1_000_000
    random = int.from_bytes(os.urandom(8)) >> 2
    return f"{prefix}_{milliseconds:012x}7{fraction:03x}{0b10 << 62 | random:016x}"


def is_id(text: str, prefix: str) -> bool:
    return re.fullmatch(prefix + "_[0-9a-f]{32}", text) is not None


def is_slug(text: str) -> bool:
    return len(text) <= 64 and re.fullmatch(SLUG, text) is not None
