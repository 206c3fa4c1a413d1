"""The ASGI application. Served by anything but `tackroom serve` on a loopback address, it is in team mode."""

import json
import os
from typing import Any

from django.conf import settings
from django.core.asgi import get_asgi_application

from console.celery_app import connect_to_queue
from console.dotenv import load_env_file
from console.logs import log_as_service
from harnesses_app.core.activity_log import logger
from harnesses_app.core.outages import UNAVAILABLE, is_outage

load_env_file()
os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
_django = get_asgi_application()
log_as_service()
connect_to_queue()
MAX_BODY_BYTES = settings.DATA_UPLOAD_MAX_MEMORY_SIZE or 0


async def application(scope: Any, receive: Any, send: Any) -> None:
    """Django spools a whole body to disk before any view sees it, so the limit has to be here."""
    declared = dict(scope.get("headers", ())).get(b"content-length", b"")
    size = 0
    if declared.isdigit() and int(declared[:20]) > MAX_BODY_BYTES:
        return await _refuse(send)

    async def limited() -> Any:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size <= MAX_BODY_BYTES:
            return message
        await _refuse(send)
        return {"type": "http.disconnect"}

    try:
        return await _django(scope, limited, send)
    except OSError as error:
        if not is_outage(error):
            raise
        logger.exception("A request's body could not be kept in the temporary folder")
        return await _answer(send, 503, "unavailable", UNAVAILABLE)


async def _refuse(send: Any) -> None:
    await _answer(send, 413, "too_large", f"The body is over the limit of {MAX_BODY_BYTES // 2**20} MiB.")


async def _answer(send: Any, status: int, code: str, message: str) -> None:
    error = {"code": code, "message": message, "field": None}
    await send(
        {"type": "http.response.start", "status": status, "headers": [(b"content-type", b"application/json")]}
    )
    await send({"type": "http.response.body", "body": json.dumps({"error": error}).encode()})
