"""One trial while it is being run."""

from contextlib import AsyncExitStack
from dataclasses import dataclass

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
            await self._held.enter_async_context(throttle.slot())

    async def release(self) -> None:
        await self._held.aclose()


@dataclass(frozen=True, slots=True)
class Attempt:
    """What asking the agent and grading its answer both need, and the result that they fill in."""

    result: Result
    frozen: FrozenPack
    case: Case
    task: Task
    assertions: NamedAssertions
    slot: Slot
