"""The ASGI application. Served by anything but `tackroom serve` on a loopback address, it is in team mode."""

import os
from io import BytesIO
from typing import Any

from django.conf import settings
from django.core.asgi import get_asgi_application
from django.core.handlers.asgi import ASGIRequest
from django.db import connection

from console.celery_app import connect_to_queue
from console.dotenv import load_env_file
from console.logs import log_as_service
from console.request_queue import Application, with_request_queue
from harnesses_app.core.activity_log import logger
from harnesses_app.core.outages import UNAVAILABLE, is_outage

load_env_file()
os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
_django: Application = get_asgi_application()
if connection.vendor == "sqlite":
    _django = with_request_queue(_django)
log_as_service()
connect_to_queue()
MAX_BODY_BYTES = settings.DATA_UPLOAD_MAX_MEMORY_SIZE or 0


async def application(scope: Any, receive: Any, send: Any) -> None:
    """Django spools a whole body to disk before any view sees it, so the limit has to be here."""
    declared = dict(scope.get("headers", ())).get(b"content-length", b"")
    size = 0
    if declared.isdigit() and int(declared[:20]) > MAX_BODY_BYTES:
        return await _refuse(scope, send)

    async def limited() -> Any:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size <= MAX_BODY_BYTES:
            return message
        await _refuse(scope, send)
        return {"type": "http.disconnect"}

    try:
        return await _django(scope, limited, send)
    except OSError as error:
        if not is_outage(error):
            raise
        logger.exception("A request's body could not be kept in the temporary folder")
        return await _answer(scope, send, 503, UNAVAILABLE, UNAVAILABLE)


async def _refuse(scope: Any, send: Any) -> None:
    limit = f"the limit of {MAX_BODY_BYTES // 2**20} MiB"
    on_page = (
        f"What you sent is over {limit}, so nothing was saved. Choose a smaller file, or send less text."
    )
    await _answer(scope, send, 413, f"The body is over {limit}.", on_page)


async def _answer(scope: Any, send: Any, status: int, in_api: str, on_page: str) -> None:
    # It needs the settings, which are chosen after this module's imports.
    from harnesses_app.pages.refusals import is_for_page, refusal

    request = ASGIRequest(scope, BytesIO())
    response = refusal(request, status, on_page if is_for_page(request) else in_api)
    headers = [(name.lower().encode(), value.encode()) for name, value in response.items()]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": response.content})
