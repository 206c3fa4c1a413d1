"""Reading an error reply, in any of the shapes that providers and gateways give it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from harnesses_app.lib.text import Json, parse_reply_json


@dataclass(frozen=True, slots=True)
class ErrorReply:
    # The error object itself, without what was wrapped around it.
    fields: Json
    # What the error says on one line, followed by what the provider behind a gateway said.
    message: str
    # The error's codes and types, the most specific first.
    codes: list[str]
    # Those of the provider behind a gateway. They say nothing about our account with the gateway.
    upstream_codes: list[str]
    # Google's list of details, which may hold a wait.
    details: object
    # The reply's headers and those that a gateway quotes in the body, with names in lower case.
    headers: dict[str, str]


def read_error(body: Any, headers: Mapping[str, str]) -> ErrorReply:
    error = _error_object(body)
    # OpenRouter's own message is often only "Provider returned error". The cause is in `metadata`.
    metadata = _object(error.get("metadata"))
    upstream = _error_object(_parsed(metadata.get("raw")))
    codes = _texts(
        _object(error.get("details")).get("error_code"),
        metadata.get("error_type"),
        error.get("error_type"),
        _object(body).get("error_type"),
        error.get("code"),
        error.get("type"),
    )
    upstream_codes = _texts(metadata.get("provider_code"), upstream.get("code"), upstream.get("type"))
    message = str(error.get("message") or " ".join(codes) or "no explanation")
    if cause := upstream.get("message") or " ".join(upstream_codes):
        message += f" ({metadata.get('provider_name') or 'upstream'}: {cause})"
    all_headers = {**_object(metadata.get("headers")), **headers}
    return ErrorReply(
        fields=error,
        message=" ".join(message.split()),
        codes=codes,
        upstream_codes=upstream_codes,
        details=error.get("details") or upstream.get("details"),
        headers={name.lower(): str(value) for name, value in all_headers.items()},
    )


def _error_object(body: Any) -> Json:
    if isinstance(body, list) and body:  # Gemini
        body = body[0]
    if isinstance(body, dict):
        body = body.get("error") or body.get("detail") or body
    return body if isinstance(body, dict) else {"message": body}


def _parsed(raw: Any) -> Any:
    if isinstance(raw, str):
        with suppress(ValueError):
            return parse_reply_json(raw.strip())
    return raw


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _texts(*values: Any) -> list[str]:
    return [str(value) for value in values if value]
