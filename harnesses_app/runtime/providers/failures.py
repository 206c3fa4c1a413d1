"""Turning a provider's error reply into a code, and deciding whether another try can help."""

import re
from collections.abc import Mapping
from typing import Any

from harnesses_app.lib.text import clip
from harnesses_app.runtime.providers.base import ProviderError
from harnesses_app.runtime.providers.error_reply import ErrorReply, read_error
from harnesses_app.runtime.providers.waits import wait_hint, wait_in_body, wait_until_reset

_SPENT = re.compile(
    r"insufficient_quota|credit_balance_exhausted|(spend|usage)_limit_(exceeded|reached)|billing_error"
)
_SPENT_WORDS = re.compile(r"credit balance is too low|reached your specified .*usage limits", re.IGNORECASE)
_FILTERED = re.compile(
    r"content_filter|content_policy|policy_violation|\b(bio_policy|cyber_policy|refusal)\b"
)
_FILTERED_WORDS = re.compile(r"flagged|Request blocked: |violates usage guidelines")
_TOO_LARGE = re.compile(
    r"context_length_exceeded|exceed_context_size|(request|payload)_too_large|maximum context length"
    r"|(prompt|input) is too long|context window|exceed context limit|exceeds the maximum number of tokens",
    re.IGNORECASE,
)
_REFUSED_REASONING = re.compile(
    r"Invalid \W?(signature|data)\W? in \W?(redacted_)?thinking|bound to a different conversation"
    r"|thinking\W? blocks .{0,60}cannot be modified|invalid_encrypted_content"
)
# An error inside a 200 reply or a stream has no status of its own.
_STATUS_BY_TYPE = {
    "authentication": 401,
    "authentication_error": 401,
    "invalid_api_key": 401,
    "payment_required": 402,
    "permission_error": 403,
    "data_residency_mismatch": 400,
    "invalid_prompt": 400,
    "invalid_request": 400,
    "invalid_request_error": 400,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "provider_overloaded": 503,
    "server_is_overloaded": 503,
    "overloaded_error": 529,
}


def classify(provider: str, status: int, body: Any, headers: Mapping[str, str]) -> ProviderError:
    error = read_error(body, headers)
    all_codes = " ".join(error.codes + error.upstream_codes)
    codes_and_message = f"{all_codes} {error.message}"
    if status == 200:
        status = _inner_status(error)

    def failure(code: str, summary: str, **options: Any) -> ProviderError:
        message = f"{provider} {summary} (HTTP {status}): {clip(error.message, 400)}"
        return ProviderError(code, message, **options)

    if _is_spent(status, error):
        return failure("quota_exhausted", "has no quota left")
    # These concern one request, so they are ruled out before a 403 is blamed on the key.
    if _FILTERED.search(all_codes) or _is_filtered_in_words(status, error):
        return failure("content_filtered", "filtered the prompt")
    if status == 413 or (status not in (401, 402, 429) and _TOO_LARGE.search(codes_and_message)):
        return failure("context_too_large", "found the request too large")
    if _is_key_refused(status, error):
        return failure("auth_refused", "refused the key")
    if _REFUSED_REASONING.search(codes_and_message):
        return failure("bad_request", "refused the request", refuses_reasoning=True)
    override = error.headers.get("x-should-retry")
    if override == "true" or status in (402, 408, 409, 429) or status >= 500:
        if status in (402, 429):
            code, summary = "rate_limited", "limited the rate"
        else:
            code, summary = "provider_error", "failed"
        return failure(
            code,
            summary,
            retryable=override != "false",
            wait_s=_asked_wait(status, error),
            is_unavailable=status in (503, 529),
        )
    if 300 <= status < 400:
        return ProviderError("bad_request", f"{provider} answered with a redirect. Check its base URL.")
    unsupported = str(error.fields.get("param")) if "unsupported_parameter" in error.codes else None
    summary = "does not know this model or address" if status == 404 else "refused the request"
    return failure("bad_request", summary, parameter=unsupported)


def _is_spent(status: int, error: ErrorReply) -> bool:
    if _SPENT.search(" ".join(error.codes)) or _SPENT_WORDS.search(error.message):
        return True
    # With a wait, OpenRouter's 402 means that requests under way have reserved the credit for now.
    return status == 402 and wait_hint(error.headers) is None


def _is_filtered_in_words(status: int, error: ErrorReply) -> bool:
    may_be_filtered = status == 403 or "invalid_prompt" in error.codes
    return may_be_filtered and bool(_FILTERED_WORDS.search(error.message))


def _is_key_refused(status: int, error: ErrorReply) -> bool:
    if status == 400:
        return bool(re.search("API key (not valid|expired)", error.message))
    # A key that may not use one model still works for the others.
    return status in (401, 403) and "model_not_found" not in error.codes


def _asked_wait(status: int, error: ErrorReply) -> float | None:
    wait = wait_hint(error.headers)
    if wait is None and status in (429, 503, 529):
        wait = wait_in_body(error.details, error.message)
    if wait is None and status == 429:
        wait = wait_until_reset(error.headers)
    return wait


def _inner_status(error: ErrorReply) -> int:
    """The HTTP status that best fits an error inside a 200 reply or a stream."""
    for code in error.codes:
        if re.fullmatch(r"[45]\d\d", code):
            return int(code)
    for code in error.codes:
        if code in _STATUS_BY_TYPE:
            return _STATUS_BY_TYPE[code]
        # The Responses API has a dozen codes for an image that it cannot use.
        if "image" in code.split("_"):
            return 400
    return 502
