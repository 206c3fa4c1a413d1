"""Deciding whether a failed model call is tried again, and after how long."""

import random

from harnesses_app.runtime.providers.base import CallLog, ProviderError

DEFAULT_RETRIES = 3
FIRST_WAIT_S = 0.5
LONGEST_BACKOFF_S = 8.0
LONGEST_ASKED_WAIT_S = 120.0


def stops_provider(error: ProviderError) -> bool:
    """Whether every further call would fail the same way, so that none should be made."""
    return error.code in ("auth_refused", "quota_exhausted") or (error.wait_s or 0) > LONGEST_ASKED_WAIT_S


def backoff_s(attempt: int) -> float:
    """The wait after the failed try with this index, if the provider asks for none."""
    return float(min(FIRST_WAIT_S * 2 ** min(attempt, 30), LONGEST_BACKOFF_S))


def wait_before_retry(error: ProviderError, attempt: int, retries: int, log: CallLog) -> float | None:
    """Seconds to wait after the failed try with this index, or None to give up."""
    if not error.retryable or attempt >= retries:
        return None
    wait = error.wait_s
    if wait is None:
        wait = backoff_s(attempt) * random.uniform(0.75, 1.0)
    return wait if log.has_time_for(wait) else None
