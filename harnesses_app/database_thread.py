import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar, TypeVarTuple

from django.db import connections

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class DatabaseThread:
    """The one thread, beside an event loop, on which that loop's ORM calls run."""

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(1, "database")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._executor.submit(connections.close_all)
        self._executor.shutdown()

    async def __call__(self, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._executor, function, *arguments)
