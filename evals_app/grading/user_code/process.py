"""A process that runs a check's code, with a group and a copy of the files of its own, and with bounded output."""

import asyncio
import os
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self, cast

from evals_app.grading.user_code.errors import CodeError, storable
from evals_app.grading.user_code.sources import write_files

MAX_REPLY_BYTES = 2**20
_STDERR_KEPT = 20_000
_STOP_WAIT_S = 5.0


def _environment() -> dict[str, str]:
    """Ours, without Tackroom's own settings and without the variable that turns `assert` off."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("TACKROOM_") and name != "PYTHONOPTIMIZE"
    }


class CheckProcess(asyncio.SubprocessProtocol):
    """asyncio's own `Process` would wait for any child of the process that keeps a pipe open."""

    def __init__(self) -> None:
        # Checks that run at once would otherwise read the files that each other write.
        self._copy = TemporaryDirectory(prefix="tackroom-check-", ignore_cleanup_errors=True)
        self._folder = Path(self._copy.name).resolve()
        self.stdout = bytearray()
        # Only its end is kept.
        self.stderr = bytearray()
        self.has_exited = False
        self._open_pipes = {1, 2}
        self._changed = asyncio.Event()

    @classmethod
    async def start(cls, command: Sequence[str], source: str, texts: Mapping[str, str]) -> Self:
        """Start a command in a copy of the files that `source` lists."""
        if os.name != "posix":
            raise CodeError("check_error", "needs process groups, which Windows lacks. Use WSL")
        try:
            process = cls()
            await process._start(command, source, texts)
        except OSError as error:
            raise CodeError("check_error", f"could not be started: {error.strerror}") from None
        return process

    async def _start(self, command: Sequence[str], source: str, texts: Mapping[str, str]) -> None:
        try:
            write_files(source, texts, self._folder)
            await asyncio.get_running_loop().subprocess_exec(
                lambda: self, *command, cwd=self._folder, env=_environment(), start_new_session=True
            )
        except BaseException:
            self._copy.cleanup()
            raise

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self.stdin = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self.stderr += data
            del self.stderr[:-_STDERR_KEPT]
        elif not self.has_said_too_much:
            self.stdout += data
        self._changed.set()

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self._open_pipes.discard(fd)
        self._changed.set()

    def process_exited(self) -> None:
        # This ends whatever it left running. Later, the group's id could be another's.
        self.signal_group(signal.SIGKILL)
        self.has_exited = True
        self._changed.set()

    @property
    def has_said_too_much(self) -> bool:
        return len(self.stdout) > MAX_REPLY_BYTES

    @property
    def is_over(self) -> bool:
        """Whether it has exited, and all that it wrote has been read."""
        return self.has_exited and not self._open_pipes

    @property
    def exit_code(self) -> int | None:
        return self._transport.get_returncode()

    @property
    def ending(self) -> str:
        code = self.exit_code or 0
        if code >= 0:
            return f"exited with code {code}"
        return f"was ended by signal {-code} ({signal.strsignal(-code)})"

    @property
    def said(self) -> str:
        """The end of its stderr, with paths as they are in the user's own folder."""
        return self.stderr.decode(errors="replace").replace(f"{self._folder}/", "")

    @property
    def last_words(self) -> str:
        """A clause that quotes the end of its stderr, or nothing if that is empty."""
        said = storable(self.said, _STDERR_KEPT)
        if len(said) > 600:
            # Some programs name the place of an error first, and others last.
            said = f"{said[:300]} … {said[-300:]}"
        return f". It said: {said}" if said else ""

    async def wait_until(self, condition: Callable[[], bool], timeout_s: float) -> bool:
        """Return whether the condition came true in time."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                while not condition():
                    self._changed.clear()
                    await self._changed.wait()
        return condition()

    def signal_group(self, number: int) -> None:
        if not self.has_exited:
            # macOS refuses a signal for a group that holds only zombies.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._transport.get_pid(), number)

    async def stop(self) -> None:
        self.signal_group(signal.SIGKILL)
        try:
            await self.wait_until(lambda: self.has_exited, _STOP_WAIT_S)
        finally:
            self._transport.close()
            self._copy.cleanup()
