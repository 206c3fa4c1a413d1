"""The processes that the code checks and tools of one run share."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, nullcontext

from evals_app.grading.state import State
from evals_app.grading.user_code.functions import Interpreter

# How many checks run at once, and how many interpreters wait for another call.
MAX_PROCESSES = 8
# A parsed state takes several times the memory of its text, so fewer processes get a large one.
LARGE_STATE = 2**20
MAX_CALLS_WITH_LARGE_STATE = 2
MAX_IDLE_WITH_LARGE_STATE = 4


def _is_large(state: State | None) -> bool:
    return state is not None and len(state.text) > LARGE_STATE


class CodeRunner:
    """Each set of files has its own interpreters, so no check sees another's modules."""

    def __init__(self) -> None:
        self._slots = asyncio.Semaphore(MAX_PROCESSES)
        self._large_state_slots = asyncio.Semaphore(MAX_CALLS_WITH_LARGE_STATE)
        # The one that was used last is at the end.
        self._idle: list[Interpreter] = []
        self._slow_imports: set[tuple[str, str]] = set()

    @asynccontextmanager
    async def slot(self, state: State | None) -> AsyncIterator[None]:
        """Code runs only while it holds a slot. `state` is the one that it may be given."""
        async with self._large_state_slots if _is_large(state) else nullcontext(), self._slots:
            yield

    @asynccontextmanager
    async def interpreter(
        self, source: str, texts: Mapping[str, str], state: State | None
    ) -> AsyncIterator[Interpreter]:
        """Lend an interpreter for these files. One that timed out, crashed or was cancelled is not lent again."""
        async with self.slot(state):
            interpreter = self._take_idle(source, state) or await Interpreter.start(
                source, texts, self._slow_imports
            )
            try:
                yield interpreter
            finally:
                await self._take_back(interpreter)

    async def aclose(self) -> None:
        await asyncio.gather(*(interpreter.process.stop() for interpreter in self._idle))

    def _take_idle(self, source: str, state: State | None) -> Interpreter | None:
        fitting = [each for each in self._idle if each.source == source and each.is_reusable]
        loaded = [each for each in fitting if state and each.state and each.state.key == state.key]
        if not fitting:
            return None
        interpreter = (loaded or fitting)[-1]
        self._idle.remove(interpreter)
        return interpreter

    async def _take_back(self, interpreter: Interpreter) -> None:
        if not interpreter.is_reusable:
            await interpreter.process.stop()
            return
        self._idle.append(interpreter)
        large = [each for each in self._idle if _is_large(each.state)]
        if len(large) > MAX_IDLE_WITH_LARGE_STATE:
            self._idle.remove(large[0])
            await large[0].process.stop()
        elif len(self._idle) > MAX_PROCESSES:
            await self._idle.pop(0).process.stop()
