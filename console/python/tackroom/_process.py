"""Running a command in a child process of this interpreter, and reading its JSON.

The child has Django, the event loop and the signal handlers to itself, so the caller's are left as they are.
"""

import asyncio
import codecs
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from tackroom import _child
from tackroom.errors import Error, UsageError

_POLL_S = 0.02
_USAGE_EXIT_CODE = 2
_ERROR_START = re.compile(r"^(?:tackroom \w+: )?error: ", re.MULTILINE)
# The end of the command's output is kept for the message of an exception.
_KEPT_CHARACTERS = 200_000
_QUOTED_CHARACTERS = 2000


def call(arguments: list[str], *, quiet: bool) -> dict[str, Any]:
    """Run the command to its end. If the caller is interrupted, the command is stopped cleanly first."""
    with _started(arguments, quiet=quiet) as command:
        try:
            while command.is_running():
                time.sleep(_POLL_S)
        finally:
            for pause_s in command.stopping():
                time.sleep(pause_s)
        return command.reply()


async def call_async(arguments: list[str], *, quiet: bool) -> dict[str, Any]:
    """As `call`. Cancelling the task stops the command cleanly."""
    with _started(arguments, quiet=quiet) as command:
        try:
            while command.is_running():  # noqa: ASYNC110 (no event to wait for)
                await asyncio.sleep(_POLL_S)
        finally:
            for pause_s in command.stopping():
                await asyncio.sleep(pause_s)
        return command.reply()


class _Command:
    """A command that was started. Its output goes through files, since a full pipe would block it."""

    def __init__(self, process: subprocess.Popen[bytes], folder: Path, log: BinaryIO, *, quiet: bool) -> None:
        self._process, self._folder, self._log, self._quiet = process, folder, log, quiet
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._output = ""

    def is_running(self) -> bool:
        """Also passes on what the command has printed since the last call."""
        is_running = self._process.poll() is None
        if text := self._decoder.decode(self._log.read(), final=not is_running):
            self._output = (self._output + text)[-_KEPT_CHARACTERS:]
            if not self._quiet:
                print(text, end="", file=sys.stderr, flush=True)
        return is_running

    def stopping(self) -> Iterator[float]:
        """Ask the command to stop if it is still running, and yield the pauses to make while it does."""
        if self._process.poll() is None:
            # Its last lines say how to resume.
            self._quiet = False
            self._process.terminate()
        give_up_at = time.monotonic() + _child.STOP_WAIT_S
        while self.is_running() and time.monotonic() < give_up_at:
            yield _POLL_S

    def reply(self) -> dict[str, Any]:
        code = self._process.returncode
        error = _ERROR_START.search(self._output)
        message = self._output[error.end() :].strip() if error else ""
        if code == _USAGE_EXIT_CODE and message:
            raise UsageError(message)
        try:
            reply: dict[str, Any] = json.loads((self._folder / _child.REPLY).read_bytes())
        except (OSError, ValueError):
            ending = f"exited with code {code}" if code >= 0 else f"was ended by signal {-code}"
            said = (message or self._output)[-_QUOTED_CHARACTERS:]
            raise Error(f"Tackroom {ending}, and gave no result. {said}".strip()) from None
        return reply


@contextmanager
def _started(arguments: list[str], *, quiet: bool) -> Iterator[_Command]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="tackroom-")))
        request = {"arguments": arguments, "caller": os.getpid(), **_search_paths()}
        (folder / _child.REQUEST).write_text(json.dumps(request))
        written = stack.enter_context((folder / "output.log").open("ab"))
        log = stack.enter_context((folder / "output.log").open("rb"))
        # In a session of its own, it does not also get the terminal's Ctrl-C. A second signal would end it at once.
        process = subprocess.Popen(
            [sys.executable, "-P", "-u", _child.__file__, folder],
            stdin=subprocess.DEVNULL,
            stdout=written,
            stderr=written,
            start_new_session=True,
        )
        stack.callback(process.wait)
        stack.callback(process.kill)
        yield _Command(process, folder, log, quiet=quiet)


def _search_paths() -> dict[str, list[str]]:
    """The caller's `sys.path`, so that the command imports the same agent code as the caller would.

    The working directory and the script's folder go last, where a file in them cannot hide one of our libraries.
    """
    script = getattr(sys.modules.get("__main__"), "__file__", None)
    loose_folders = {Path.cwd(), Path(script).resolve().parent} if script else {Path.cwd()}
    paths = [Path(entry).resolve() for entry in sys.path]
    return {
        "first_paths": [
            str(entry) for entry, path in zip(sys.path, paths, strict=True) if path not in loose_folders
        ],
        "last_paths": [str(path) for path in paths if path in loose_folders],
    }
