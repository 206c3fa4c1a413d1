"""The processes that the code checks of one run share."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from evals_app.grading.user_code.functions import Interpreter

# How many checks run at once, and how many interpreters wait for another call.
MAX_PROCESSES = 8


class CodeRunner:
    """Each set of files has its own interpreters, so no check sees another's modules."""

    def __init__(self) -> None:
        # A check holds one of these while it runs.
        self.slots = asyncio.Semaphore(MAX_PROCESSES)
        # The one that was used last is at the end.
        self._idle: list[Interpreter] = []
        self._slow_imports: set[tuple[str, str]] = set()

    @asynccontextmanager
    async def interpreter(self, source: str, texts: Mapping[str, str]) -> AsyncIterator[Interpreter]:
        """Lend an interpreter for these files. One that timed out, crashed or was cancelled is not lent again."""
        async with self.slots:
            interpreter = self._take_idle(source) or await Interpreter.start(
                source, texts, self._slow_imports
            )
            try:
                yield interpreter
            finally:
                await self._take_back(interpreter)

    async def aclose(self) -> None:
        await asyncio.gather(*(interpreter.process.stop() for interpreter in self._idle))

    def _take_idle(self, source: str) -> Interpreter | None:
        for interpreter in reversed(self._idle):
            if interpreter.source == source and interpreter.is_reusable:
                self._idle.remove(interpreter)
                return interpreter
        return None

    async def _take_back(self, interpreter: Interpreter) -> None:
        if not interpreter.is_reusable:
            await interpreter.process.stop()
            return
        self._idle.append(interpreter)
        if len(self._idle) > MAX_PROCESSES:
            await self._idle.pop(0).process.stop()
