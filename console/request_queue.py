"""Starting only a few requests at a time, so that a busy server on SQLite can still write.

SQLite's driver gives up Python's interpreter lock for every row, and then waits for it behind every other busy
thread. Django starts a thread for each request. With dozens of them, a write of a tenth of a second takes twenty
seconds, and all other writers wait for it.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

Application = Callable[[Any, Any, Any], Awaitable[None]]

REQUESTS_AT_ONCE = 3
# A request that takes longer is probably waiting, for instance for a model, so it stops holding up the others.
LONGEST_HOLD_S = 1.0


def with_request_queue(application: Application) -> Application:
    """A request has a place from when its whole body has come until its answer begins.

    So a slow client or an open event stream holds none.
    """
    places = asyncio.Semaphore(REQUESTS_AT_ONCE)

    async def queued(scope: Any, receive: Any, send: Any) -> None:
        place = _Place(places)

        async def receive_and_wait() -> Any:
            message = await receive()
            if message["type"] == "http.request" and not message.get("more_body"):
                await place.take()
            return message

        async def leave_and_send(message: Any) -> None:
            place.leave()
            await send(message)

        try:
            await application(scope, receive_and_wait, leave_and_send)
        finally:
            place.leave()

    return queued


class _Place:
    def __init__(self, places: asyncio.Semaphore) -> None:
        self._places = places
        # It is set only while the place is held.
        self._timer: asyncio.TimerHandle | None = None

    async def take(self) -> None:
        await self._places.acquire()
        self._timer = asyncio.get_running_loop().call_later(LONGEST_HOLD_S, self.leave)

    def leave(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
            self._places.release()
