import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar, TypeVarTuple

from django.db import InterfaceError, OperationalError, connection, connections

from harnesses_app.core.connections import release_connection

logger = logging.getLogger(__name__)
MAX_OUTAGE_S = 60

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class DatabaseThread:
    """Runs an event loop's ORM calls on one separate thread, since Django forbids them on the loop.

    It holds a connection to PostgreSQL only during a call, so a few connections serve many turns and runs.
    """

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(1, "database")

    def __enter__(self) -> Self:
        # If the loop's thread kept its connection, enough such threads would leave none for their own calls.
        release_connection()
        return self

    def __exit__(self, *exception: object) -> None:
        self._executor.submit(connections.close_all)
        self._executor.shutdown()

    async def __call__(self, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        def call() -> T:
            try:
                return function(*arguments)
            finally:
                release_connection()

        return await asyncio.get_running_loop().run_in_executor(self._executor, call)

    async def retry_on_outage(self, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Call `function`, and call it again if the database is down. It must be safe to repeat."""
        return await self(retry_on_outage, lambda: function(*arguments))


def retry_on_outage(work: Callable[[], T]) -> T:
    """Run `work`, retrying for up to MAX_OUTAGE_S while the database server is down.

    A SQLite error is raised at once, because SQLite has already waited for its lock.
    """
    give_up_at = None
    while True:
        started_at = time.monotonic()
        try:
            return work()
        except (OperationalError, InterfaceError):
            if connection.vendor == "sqlite":
                raise
            if give_up_at is None:
                # Counted from the first error, since this process may have been frozen during the first try.
                give_up_at = time.monotonic() + MAX_OUTAGE_S
                logger.warning("Waiting up to %d s", MAX_OUTAGE_S, exc_info=True)
            elif started_at > give_up_at:
                raise
            connection.close()
            time.sleep(0.5)
