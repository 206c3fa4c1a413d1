"""Turning a provider's error reply into a code, and deciding whether another try can help."""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from harnesses_app.lib.text import Json, clip
from harnesses_app.runtime.providers.base import ProviderError

_SPENT = re.compile(
    r"insufficient_quota|credit_balance_exhausted|(spend|usage)_limit_(exceeded|reached)|billing_error"
)
_SPENT_WORDS = re.compile(r"credit balance is too low|reached your specified .*usage limits", re.IGNORECASE)
_TOO_LARGE = re.compile(
    r"context_length_exceeded|exceed_context_size|request_too_large|maximum context length"
    r"|prompt is too long|context window|exceeds the maximum number of tokens",
    re.IGNORECASE,
)
# An error inside a 200 reply or a stream has no status of its own.
_STATUS_BY_TYPE = {
    "authentication_error": 401,
    "invalid_api_key": 401,
    "permission_error": 403,
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
}


def classify(provider: str, status: int, body: Any, headers: Mapping[str, str]) -> ProviderError:
    error = _error_object(body)
    details = error.get("details")
    labels = [error.get("code"), error.get("type"), isinstance(details, dict) and details.get("error_code")]
    codes = " ".join(str(label) for label in labels if label)
    said = clip(" ".join(str(error.get("message") or codes or "no explanation").split()), 400)
    if status == 200:
        status = _inner_status(error)

    def failure(code: str, summary: str, **options: Any) -> ProviderError:
        return ProviderError(code, f"{provider} {summary} (HTTP {status}): {said}", **options)

    if status == 402 or _SPENT.search(codes) or _SPENT_WORDS.search(said):
        return failure("quota_exhausted", "has no quota left")
    if "content_filter" in codes or "content_policy" in codes or (status == 403 and "flagged" in said):
        return failure("content_filtered", "filtered the prompt")
    if status in (401, 403) or (status == 400 and re.search("API key (not valid|expired)", said)):
        return failure("auth_refused", "refused the key")
    if status == 413 or (status != 429 and _TOO_LARGE.search(f"{codes} {said}")):
        return failure("context_too_large", "found the request too large")
    override = headers.get("x-should-retry")
    if override == "true" or status in (408, 409, 429) or status >= 500:
        if status == 429:
            code, summary = "rate_limited", "limited the rate"
        else:
            code, summary = "provider_error", "failed"
        return failure(
            code,
            summary,
            retryable=override != "false",
            wait_s=wait_hint(headers),
            is_unavailable=status in (503, 529),
        )
    if 300 <= status < 400:
        return ProviderError("bad_request", f"{provider} answered with a redirect. Check its base URL.")
    unsupported = str(error.get("param")) if "unsupported_parameter" in codes else None
    summary = "does not know this model or address" if status == 404 else "refused the request"
    return failure("bad_request", summary, parameter=unsupported)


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


def _error_object(body: Any) -> Json:
    if isinstance(body, list) and body:  # Gemini
        body = body[0]
    if isinstance(body, dict):
        body = body.get("error") or body.get("detail") or body
    return body if isinstance(body, dict) else {"message": body}


def _inner_status(error: Json) -> int:
    """The HTTP status that best fits an error inside a 200 reply or a stream."""
    code = str(error.get("code"))
    if re.fullmatch(r"[45]\d\d", code):
        return int(code)
    return _STATUS_BY_TYPE.get(code) or _STATUS_BY_TYPE.get(str(error.get("type")), 502)
