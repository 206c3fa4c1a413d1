"""Each step in a process group of its own, on this machine."""

import asyncio
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

from evals_app.trials.backends.remote import (
    LIFELINE_VARIABLE,
    SECRETS_VARIABLE,
    START_LIMIT_S,
    BackendError,
    RemoteBackend,
    RemoteStep,
    uninterrupted,
)
from evals_app.trials.backends.run_store import RESULT, SPEC, configured_store
from harnesses_app.lib.environment import path_list, variable
from harnesses_app.lib.errors import UserError
from harnesses_app.runtime.providers.client import ClientPool

# -P: the working directory is the user's, and may hold a `console` of its own.
COMMAND = (sys.executable, "-P", "-m", "console", "--execute-step")
POLL_S = 0.02
# MCP servers leave the process group, so the child is first asked to stop them itself.
STOP_WAIT_S = 5.0
_ROOT = Path(__file__).parents[3]
_OUTPUT_READ = 20_000


class Subprocess(RemoteBackend):
    def __init__(self, pool: ClientPool, retries: int) -> None:
        self.check()
        super().__init__(pool, retries, configured_store() or Path(tempfile.gettempdir()), START_LIMIT_S)

    @classmethod
    def check(cls) -> None:
        if os.name != "posix":
            raise UserError(
                "The subprocess backend needs process groups, which Windows lacks. "
                "Use WSL, or the inprocess backend."
            )
        configured_store()

    async def execute(self, remote_step: RemoteStep) -> None:
        with tempfile.TemporaryFile() as output:
            child = _start(remote_step, output)
            try:
                await _watch(child, remote_step)
            except BackendError:
                # A child that only hung on its way out has still answered.
                if not remote_step.folder.has(RESULT):
                    raise
            finally:
                await uninterrupted(_stop(child))
            if not remote_step.folder.has(RESULT):
                output.seek(max(output.seek(0, os.SEEK_END) - _OUTPUT_READ, 0))
                said = remote_step.output_excerpt(output.read().decode(errors="replace"))
                raise BackendError(
                    "no_result", f"the step's process {_ending(child)} and left no result{said}"
                )


def _start(remote_step: RemoteStep, output: IO[bytes]) -> subprocess.Popen[bytes]:
    environment = os.environ | {SECRETS_VARIABLE: remote_step.secrets.as_text(), LIFELINE_VARIABLE: "1"}
    if (_ROOT / "manage.py").exists():
        # A checkout runs without being installed.
        environment["PYTHONPATH"] = os.pathsep.join([str(_ROOT), *path_list(variable("PYTHONPATH"))])
    try:
        return subprocess.Popen(
            [*COMMAND, remote_step.folder.path / SPEC],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    except OSError as error:
        raise BackendError(
            "backend_unavailable", f"the step's process could not be started: {error}"
        ) from None


async def _watch(child: subprocess.Popen[bytes], remote_step: RemoteStep) -> None:
    must_start_by = time.monotonic() + START_LIMIT_S
    while child.poll() is None:
        remote_step.enforce_limit()
        if remote_step.started_at is None and time.monotonic() > must_start_by:
            raise BackendError("timeout", f"the step's process was not ready after {START_LIMIT_S} s")
        await asyncio.sleep(POLL_S)


async def _stop(child: subprocess.Popen[bytes]) -> None:
    """The group is killed even after a clean exit, for whatever the child left in it."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        # macOS refuses a signal for a group that holds only zombies.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, number)
        give_up_at = time.monotonic() + STOP_WAIT_S
        while child.poll() is None and time.monotonic() < give_up_at:  # noqa: ASYNC110 (no event to wait for)
            await asyncio.sleep(POLL_S)
    if child.stdin:
        child.stdin.close()


def _ending(child: subprocess.Popen[bytes]) -> str:
    if child.returncode >= 0:
        return f"exited with code {child.returncode}"
    return f"was ended by signal {-child.returncode} ({signal.strsignal(-child.returncode)})"
