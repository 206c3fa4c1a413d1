"""The headers with which a request to start something can safely be sent twice."""

from rest_framework.request import Request


def idempotency_key(request: Request) -> str:
    """Blank if the caller sent none."""
    return request.headers.get("Idempotency-Key", "").strip()


def replay_headers(*, is_new: bool) -> dict[str, str]:
    return {} if is_new else {"Idempotent-Replayed": "true"}
