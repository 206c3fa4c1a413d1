"""What every backend takes and gives."""

from abc import ABC, abstractmethod

from evals_app.trials.results import Answer
from evals_app.trials.step import Step
from harnesses_app.runtime.providers.client import ClientPool


class Backend(ABC):
    """Where the agent is run. One instance serves all the trials of a run, on one event loop."""

    # True if a step may have API keys that this process lacks, as a Pod can. A missing key is then the step's to report.
    has_own_keys = False

    def __init__(self, pool: ClientPool, retries: int) -> None:
        """Raises UserError where `check` would."""
        self.pool = pool
        self.retries = retries

    @classmethod  # noqa: B027 (most backends need nothing)
    def check(cls) -> None:
        """Raises UserError if this process lacks something that the backend needs."""

    @abstractmethod
    async def run(self, step: Step) -> Answer:
        """A failure is an answer with an error code. Cancelling this ends whatever it started."""
