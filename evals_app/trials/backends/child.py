"""`tackroom --execute-step SPEC`: one step in this process, with no Django and no database."""

import asyncio
import faulthandler
import json
import logging
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from evals_app.trials.backends.messages import PassingFailure, Reply, Secrets, Spec, this_release
from evals_app.trials.backends.remote import GRACE_S, LIFELINE_VARIABLE, SECRETS_VARIABLE, START_LIMIT_S
from evals_app.trials.backends.run_store import RESULT, STARTED, TrialFolder
from evals_app.trials.results import Answer
from evals_app.trials.step import run_step
from harnesses_app.lib.environment import hidden_by_shell, variable
from harnesses_app.lib.errors import UserError
from harnesses_app.runtime.providers.base import ProviderError
from harnesses_app.runtime.providers.throttle import Throttle


def execute_step(arguments: Sequence[str]) -> int:
    """0 once a result is written, whatever it says."""
    if len(arguments) != 1:
        raise UserError("--execute-step takes one argument, the path of a step's spec.")
    path = Path(arguments[0])
    secrets = _take_secrets()
    folder = TrialFolder(path.parent, secrets.file_key)
    try:
        spec = folder.read(path.name, Spec)
    except (OSError, ValueError) as error:
        raise UserError(
            f"The spec {path} cannot be read: {getattr(error, 'strerror', error)}. "
            "This process must see the same run store as the one that started it."
        ) from None
    # What a Pod was given by its operator wins.
    os.environ.update({name: value for name, value in secrets.variables.items() if not variable(name)})
    hidden_by_shell.update(secrets.hidden_variables)
    # The MCP client logs addresses that may hold a key.
    logging.getLogger("mcp").setLevel(logging.CRITICAL)
    child = _Child(spec, secrets, folder)
    try:
        folder.write(RESULT, asyncio.run(child.reply()))
    except asyncio.CancelledError:
        return 128 + signal.SIGTERM
    except OSError as error:
        raise UserError(f"The run store cannot be written to at {folder.path}: {error.strerror}.") from None
    finally:
        if child.is_orphaned:
            folder.remove()
            os.killpg(os.getpid(), signal.SIGKILL)
    return 0


def _take_secrets() -> Secrets:
    """Out of the environment, where a program that the step starts might find them."""
    text = os.environ.pop(SECRETS_VARIABLE, "")
    try:
        release = json.loads(text)["release"]
        if release != this_release():
            raise UserError(
                f"This is Tackroom {this_release()}, and the step comes from {release}. "
                "Set AGENTIC_K8S_WORKER_IMAGE to an image of that release."
            )
        return Secrets.model_validate_json(text)
    except (ValueError, LookupError, TypeError):
        raise UserError(
            f"{SECRETS_VARIABLE} is missing or unreadable. --execute-step is started by a backend: "
            "use `tackroom run --harness-backend subprocess`."
        ) from None


class _Child:
    def __init__(self, spec: Spec, secrets: Secrets, folder: TrialFolder) -> None:
        self._step, self._pool, self._folder = spec.step(secrets), spec.pool(secrets), folder
        self.is_orphaned = False

    async def reply(self) -> Reply:
        work = asyncio.create_task(self._work())
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGTERM, work.cancel)

        def parent_died() -> None:
            loop.remove_reader(sys.stdin)
            self.is_orphaned = True
            work.cancel()

        if os.environ.pop(LIFELINE_VARIABLE, None):
            loop.add_reader(sys.stdin, parent_died)
        return await work

    async def _work(self) -> Reply:
        throttle = None
        async with self._pool:
            _exit_after(START_LIMIT_S)
            with suppress(ProviderError):  # The step reports it.
                throttle = (await self._pool.client(self._step.model)).throttle
            (self._folder.path / STARTED).touch()
            _exit_after(self._step.timeout_s)
            try:
                answer = await run_step(self._step, self._pool)
            except Exception as error:
                logging.getLogger(__name__).exception("The step failed unexpectedly")
                answer = Answer(
                    error_code="internal_error", detail=f"Tackroom failed unexpectedly: {error!r}"
                )
        return _reply(answer, throttle) if throttle else Reply(answer=answer)


def _reply(answer: Answer, throttle: Throttle) -> Reply:
    """The answer, with what the parent's other steps should know about the provider."""
    if stop := throttle.stopped_by:
        return Reply(answer=answer, provider_stop=(stop.code, str(stop)))
    failure = throttle.last_failure
    if failure and failure.code == answer.error_code:
        passing = PassingFailure(wait_s=failure.wait_s, is_unavailable=failure.is_unavailable)
        return Reply(answer=answer, passing_failure=passing)
    return Reply(answer=answer)


def _exit_after(limit_s: float) -> None:
    """For when the parent is gone and this process is stuck. The watchdog needs neither the loop nor the GIL."""
    faulthandler.dump_traceback_later(limit_s + 3 * GRACE_S, exit=True)
