"""The one shape of every API error."""

from typing import Any

from django.core.exceptions import SuspiciousOperation
from django.http import HttpResponse, JsonResponse
from pydantic import BaseModel
from rest_framework.exceptions import APIException, UnsupportedMediaType

from harnesses_app.core.activity_log import logger
from harnesses_app.core.outages import UNAVAILABLE, is_outage
from harnesses_app.lib.errors import Conflict, Forbidden, NotFound, Stale, UserError

CODES = {
    400: "invalid_input",
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    409: "conflict",
    412: "stale_revision",
    413: "too_large",
    415: "unsupported_media_type",
    422: "unusable_reply",
    429: "too_many_requests",
    502: "provider_failed",
    503: "unavailable",
}
_STATUSES = {NotFound: 404, Conflict: 409, Forbidden: 403, Stale: 412}


class ErrorDetail(BaseModel):
    code: str
    message: str
    field: str | None


class ErrorBody(BaseModel):
    error: ErrorDetail


def error_response(status: int, message: str, field: str | None = None) -> JsonResponse:
    return JsonResponse(
        {"error": {"code": CODES.get(status, "error"), "message": message, "field": field}}, status=status
    )


def status_of(error: UserError) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 400)


def handle_exception(error: Exception, context: Any) -> HttpResponse | None:
    if isinstance(error, UserError):
        is_named = not error.field or error.field in str(error)
        return error_response(
            status_of(error), str(error) if is_named else f"{error.field}: {error}", error.field
        )
    if isinstance(error, UnsupportedMediaType):
        return error_response(415, 'Send JSON, with the header "Content-Type: application/json".')
    if isinstance(error, APIException):
        return error_response(error.status_code, str(error.detail))
    if isinstance(error, SuspiciousOperation):
        return error_response(400, str(error))
    if is_outage(error):
        logger.error("A request failed", exc_info=error)
        return error_response(503, UNAVAILABLE)
    return None
