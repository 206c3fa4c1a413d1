"""What the backends that give each step a process of its own share."""

import asyncio
import time
from abc import abstractmethod
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from cryptography.fernet import Fernet

from evals_app.trials.backends.base import Backend
from evals_app.trials.backends.messages import Reply, Secrets, Spec
from evals_app.trials.backends.run_store import (
    RESULT,
    SPEC,
    STARTED,
    TrialFolder,
    new_folder_name,
    remove_abandoned_folders,
)
from evals_app.trials.results import Answer
from evals_app.trials.step import Step
from harnesses_app.lib.errors import UserError
from harnesses_app.runtime.providers.base import CallLog, ProviderError
from harnesses_app.runtime.providers.calls import send_until_answered
from harnesses_app.runtime.providers.client import ClientPool
from harnesses_app.runtime.providers.outage import Call

SECRETS_VARIABLE = "TACKROOM_STEP_SECRETS"
# Set where the child's stdin is a pipe that closes when its parent dies.
LIFELINE_VARIABLE = "TACKROOM_STEP_LIFELINE"
# For Python to start, and a local model to load. It is not taken from the trial's own limit.
START_LIMIT_S = 300
# A step keeps its own limit. It then has this long to close its MCP servers and write its transcript.
GRACE_S = 10.0
EXCERPT_CHARACTERS = 400

T = TypeVar("T")


class BackendError(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass
class RemoteStep:
    """A step that has been written to a folder for a child process to run."""

    step: Step
    folder: TrialFolder
    secrets: Secrets
    started_at: float | None = None

    def enforce_limit(self) -> None:
        """Raises BackendError once the child is too late. Its time runs from when it says that it is ready."""
        if self.started_at is None:
            self.started_at = time.monotonic() if self.folder.has(STARTED) else None
        elif time.monotonic() - self.started_at > self.step.timeout_s + GRACE_S:
            raise BackendError(
                "timeout",
                f"the agent did not finish within the trial's limit of {self.step.timeout_s:g} s. "
                "Its process no longer responded, and was killed",
            )

    def output_excerpt(self, output: str) -> str:
        """The end of a child's output, to follow a sentence."""
        words = " ".join(self.secrets.masked(output).split())
        if len(words) > EXCERPT_CHARACTERS:
            words = f"…{words[-EXCERPT_CHARACTERS:]}"
        return f". It said: {words}" if words else ""


class RemoteBackend(Backend):
    folder_mode = 0o700

    def __init__(self, pool: ClientPool, retries: int, store: Path, longest_start_s: float) -> None:
        super().__init__(pool, retries)
        self._store = store
        self._longest_start_s = longest_start_s
        remove_abandoned_folders(store)

    @abstractmethod
    async def execute(self, remote_step: RemoteStep) -> None:
        """Has `tackroom --execute-step` write the result, and leaves nothing running. Raises BackendError."""

    async def run(self, step: Step) -> Answer:
        """A step retries its own calls. Here whole steps are paced, and one that the provider held up starts again."""
        throttle = (await self.pool.client(step.model)).throttle
        answers: list[Answer] = []

        async def send() -> None:
            reply = await self._reply(step)
            answers.append(reply.answer)
            if reply.provider_stop:
                throttle.stopped_by = ProviderError(*reply.provider_stop)
            if reply.answer.stop is None:
                raise _failure_in(reply)

        label = step.model.label
        call = Call(content=hash((label, step.task.digest)), kind=hash((label, False)), failures=self.retries)
        try:
            await send_until_answered(
                throttle, call, send, self.retries, CallLog(), retries_used=self.retries
            )
        except ProviderError as error:
            if not answers:
                return Answer(error_code=error.code, detail=str(error), task_digest=step.task.digest)
        *abandoned, answer = answers
        answer.usage = sum((each.usage for each in abandoned), answer.usage)
        return answer

    async def _reply(self, step: Step) -> Reply:
        started = time.monotonic()
        try:
            return await self._exchange(step)
        except BackendError as error:
            answer = Answer(error_code=error.code, detail=str(error), task_digest=step.task.digest)
            answer.duration_ms = round((time.monotonic() - started) * 1000)
            return Reply(answer=answer)

    async def _exchange(self, step: Step) -> Reply:
        key = Fernet.generate_key().decode()
        folder = TrialFolder(self._store / new_folder_name(self._longest_start_s + step.timeout_s), key)
        try:
            await self.execute(self._write_step(step, folder, key))
            return _reply_in(folder)
        finally:
            folder.remove()

    def _write_step(self, step: Step, folder: TrialFolder, key: str) -> RemoteStep:
        spec = Spec.of(step, self.pool, self.retries)
        try:
            folder.path.mkdir()
            folder.path.chmod(self.folder_mode)
            folder.write(SPEC, spec)
            return RemoteStep(step, folder, Secrets.of(step, spec, self.pool, key))
        except OSError as error:
            message = f"the run store {self._store} cannot be written to: {error.strerror}"
            raise BackendError("backend_unavailable", message) from None
        except UserError as error:
            raise BackendError("misconfigured", str(error)) from None


def _failure_in(reply: Reply) -> ProviderError:
    code, detail, passing = reply.answer.error_code, reply.answer.detail, reply.passing_failure
    if passing is None:
        # The code is left out, so that a refused key is not reported to the throttle a second time.
        return ProviderError("step_failed", detail)
    return ProviderError(
        code, detail, retryable=True, wait_s=passing.wait_s, is_unavailable=passing.is_unavailable
    )


def _reply_in(folder: TrialFolder) -> Reply:
    try:
        return folder.read(RESULT, Reply)
    except (OSError, ValueError) as error:
        raise BackendError("no_result", f"the step's result cannot be read: {error}") from None


async def uninterrupted(work: Awaitable[T]) -> T:
    """Holds a cancellation back until the work is done, so that it cannot leave a child behind."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        while not task.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([task])
        if not task.cancelled():
            task.exception()  # Marks it as seen: the cancellation matters more.
        raise
