"""The ASGI application. Served by anything but `tackroom serve` on a loopback address, it is in team mode."""

import json
import os
from typing import Any

from django.conf import settings
from django.core.asgi import get_asgi_application

from console.dotenv import load_env_file
from console.queue import connect_to_queue

load_env_file()
os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
_django = get_asgi_application()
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

    return await _django(scope, limited, send)


async def _refuse(send: Any) -> None:
    error = {
        "code": "too_large",
        "message": f"The body is over the limit of {MAX_BODY_BYTES // 2**20} MiB.",
        "field": None,
    }
    await send(
        {"type": "http.response.start", "status": 413, "headers": [(b"content-type", b"application/json")]}
    )
    await send({"type": "http.response.body", "body": json.dumps({"error": error}).encode()})
