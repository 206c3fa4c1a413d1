"""Who did what, in the server's log. Never a query, header or body: any of them may hold a secret."""

import logging
import time
from collections.abc import Callable
from typing import Any

from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.auth.signals import user_logged_in, user_login_failed
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse

from harnesses_app.core.activity_log import logger
from harnesses_app.lib.text import clip

Next = Callable[[HttpRequest], HttpResponse]


def log_requests(get_response: Next) -> Next:
    def middleware(request: HttpRequest) -> HttpResponse:
        started = time.monotonic()
        response = get_response(request)
        if logger.isEnabledFor(level := _level(request, status := response.status_code)):
            actor = vars(request).get("actor")
            is_form = actor and status < 400 and not request.path.startswith("/api/")
            action = request.POST.get("action") if is_form else None
            logger.log(
                level,
                "%s %s%s %d in %d ms, by %s from %s",
                request.method,
                clip(request.path, 300),
                f" ({clip(action, 40)})" if action else "",
                status,
                1000 * (time.monotonic() - started),
                f"{actor.name} in {actor.org_id}" if actor else "nobody known",
                _address(request),
            )
        return response

    return middleware


def _level(request: HttpRequest, status: int) -> int:
    if status >= 500:
        return logging.WARNING
    # The editor asks for a preview at every pause in typing.
    only_reads = request.method in ("GET", "HEAD", "OPTIONS") or request.path.endswith("/preview")
    return logging.DEBUG if only_reads and status not in (401, 403) else logging.INFO


def _address(request: HttpRequest | None) -> str:
    return str((request and request.META.get("REMOTE_ADDR")) or "an unknown address")


@receiver(user_logged_in)
def _log_login(request: HttpRequest, user: AbstractBaseUser, **unused: Any) -> None:
    logger.info("%s logged in from %s", user.get_username(), _address(request))


@receiver(user_login_failed)
def _log_failed_login(request: HttpRequest | None = None, **unused: Any) -> None:
    # Not the name: people type their password there.
    logger.warning("A login from %s failed", _address(request))
