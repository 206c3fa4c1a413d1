import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar, TypeVarTuple

from django.db import InterfaceError, OperationalError, connection, connections

logger = logging.getLogger(__name__)
MAX_OUTAGE_S = 60

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class DatabaseThread:
    """Runs an event loop's ORM calls on one separate thread, since Django forbids them on the loop."""

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(1, "database")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._executor.submit(connections.close_all)
        self._executor.shutdown()

    async def __call__(self, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._executor, function, *arguments)

    async def retry_on_outage(self, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Call `function`, and call it again if the database is down. It must be safe to repeat."""
        return await self(retry_on_outage, lambda: function(*arguments))


def retry_on_outage(work: Callable[[], T]) -> T:
    """Run `work`, retrying for up to MAX_OUTAGE_S while the database server is down.

    A SQLite error is raised at once, because SQLite has already waited for its lock.
    """
    give_up_at = time.monotonic() + MAX_OUTAGE_S
    is_first = True
    while True:
        try:
            return work()
        except (OperationalError, InterfaceError):
            if connection.vendor == "sqlite" or time.monotonic() > give_up_at:
                raise
            if is_first:
                logger.warning("Waiting up to %d s", MAX_OUTAGE_S, exc_info=True)
            is_first = False
            connection.close()
            time.sleep(0.5)
