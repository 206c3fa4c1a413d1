"""Reading how long a provider asks us to wait. Providers say it in headers, in the body, or only in words."""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime

_SECONDS_BY_UNIT = {
    "millisecond": 0.001,
    "ms": 0.001,
    "second": 1,
    "sec": 1,
    "s": 1,
    "minute": 60,
    "min": 60,
    "m": 60,
    "hour": 3600,
    "h": 3600,
}
# One part of a duration such as "1m30.5s" or "20 seconds".
_PART = rf"(\d{{1,9}}(?:\.\d+)?) ?({'|'.join(_SECONDS_BY_UNIT)})s?(?![a-z]) ?"
_DURATION = rf"(?:{_PART})+"
_WAIT_IN_WORDS = re.compile(rf"(?:try again|retry) (?:in|after) ({_DURATION})")
# A reset time above these is a moment since 1970, in seconds or in milliseconds, and not a duration.
_SMALLEST_EPOCH_S = 1e9
_SMALLEST_EPOCH_MS = 1e12


def wait_hint(headers: Mapping[str, str]) -> float | None:
    """The seconds that a reply's Retry-After headers ask us to wait, or None."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with suppress(KeyError, ValueError):
            seconds = float(headers[name]) * unit
            if math.isfinite(seconds):
                return max(seconds, 0.0)
    with suppress(KeyError, ValueError, OverflowError):
        return max(parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(), 0.0)
    return None


def wait_in_body(details: object, message: str) -> float | None:
    """The seconds that an error asks for in Google's `RetryInfo` or in its message, or None."""
    durations = [match[1] for match in _WAIT_IN_WORDS.finditer(message.lower())]
    if isinstance(details, list):
        durations += [str(detail.get("retryDelay")) for detail in details if isinstance(detail, dict)]
    # Gemini gives both, and rounds the one in `RetryInfo` down.
    return _longest([_duration_s(duration) for duration in durations])


def wait_until_reset(headers: Mapping[str, str]) -> float | None:
    """The seconds until every rate limit that is used up is reset, or None. Header names are lower case."""
    waits = []
    for name, value in headers.items():
        if "ratelimit" not in name or "reset" not in name:
            continue
        remaining = headers.get(name.replace("reset", "remaining"), "0")
        if remaining == "0":
            waits.append(_reset_s(value))
    return _longest(waits)


def _reset_s(value: str) -> float | None:
    """Read a reset header, which holds seconds, a duration, or a moment in one of three forms."""
    if re.fullmatch(r"\d{1,14}(\.\d+)?", value):
        seconds = float(value)
        if seconds > _SMALLEST_EPOCH_MS:
            seconds /= 1000
        return _seconds_until(seconds) if seconds > _SMALLEST_EPOCH_S else seconds
    with suppress(ValueError, OverflowError):
        return _seconds_until(datetime.fromisoformat(value).timestamp())
    return _duration_s(value)


def _seconds_until(moment: float) -> float | None:
    # A moment in the past may only mean that the clocks differ, so it does not ask for a retry at once.
    seconds = moment - time.time()
    return seconds if seconds > 0 else None


def _duration_s(text: str) -> float | None:
    if not re.fullmatch(_DURATION, text):
        return None
    return sum(float(number) * _SECONDS_BY_UNIT[unit] for number, unit in re.findall(_PART, text))


def _longest(waits: list[float | None]) -> float | None:
    return max((wait for wait in waits if wait is not None), default=None)
