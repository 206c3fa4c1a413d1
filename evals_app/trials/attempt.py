"""One trial while it is being run."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NamedTuple

from evals_app.grading.grader import NamedAssertions
from evals_app.packs.pack import Case, Task
from evals_app.trials.frozen_pack import FrozenPack
from evals_app.trials.results import Result
from harnesses_app.runtime.providers.throttle import Throttle


class Slot:
    """A trial's place among the calls that a provider allows at once.

    If the agent and the judge share a provider, the trial keeps its place from one to the other.
    """

    def __init__(self) -> None:
        self._throttle: Throttle | None = None
        self._held = AsyncExitStack()

    async def move_to(self, throttle: Throttle) -> None:
        if throttle is not self._throttle:
            await self.release()
            self._throttle = throttle
            if throttle.has_slots:
                await self._held.enter_async_context(throttle.slot())

    @asynccontextmanager
    async def visit(self, throttle: Throttle) -> AsyncIterator[None]:
        """Hold a place at this provider during the block. A place that the trial had there already is kept.

        Any other place is given up first, because two trials that each waited for the other's would never go on.
        """
        was_held = throttle is self._throttle
        await self.move_to(throttle)
        try:
            yield
        finally:
            if not was_held:
                await self.release()

    async def release(self) -> None:
        throttle, self._throttle = self._throttle, None
        if throttle and throttle.has_slots:
            await self._held.aclose()


class Attempt(NamedTuple):
    """What asking the agent and grading its answer both need, and the result that they fill in."""

    result: Result
    frozen: FrozenPack
    case: Case
    task: Task
    assertions: NamedAssertions
    slot: Slot
