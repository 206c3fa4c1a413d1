"""Deciding whether a failed model call is tried again, and after how long."""

import asyncio
import random

from harnesses_app.runtime.providers.base import CallLog, ProviderError

DEFAULT_RETRIES = 3
FIRST_WAIT_S = 0.5
LONGEST_BACKOFF_S = 8.0
LONGEST_ASKED_WAIT_S = 120.0


def stops_provider(error: ProviderError) -> bool:
    """Whether every further call would fail the same way, so that none should be made."""
    return error.code in ("auth_refused", "quota_exhausted") or (error.wait_s or 0) > LONGEST_ASKED_WAIT_S


def wait_before_retry(error: ProviderError, attempt: int, retries: int, log: CallLog) -> float | None:
    """Seconds to wait after the failed attempt with this index, or None to give up."""
    if not error.retryable or attempt >= retries:
        return None
    wait = error.wait_s
    if wait is None:
        wait = min(FIRST_WAIT_S * 2**attempt, LONGEST_BACKOFF_S) * random.uniform(0.75, 1.0)
    if log.deadline is not None and asyncio.get_running_loop().time() + wait >= log.deadline:
        return None
    return wait
