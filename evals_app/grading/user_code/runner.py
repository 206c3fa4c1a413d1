"""The folders and processes that the code checks of one run share."""

import asyncio
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from evals_app.grading.user_code.errors import CodeError
from evals_app.grading.user_code.functions import Interpreter
from evals_app.grading.user_code.sources import write_files

# How many checks run at once, and how many interpreters wait for another call.
MAX_PROCESSES = 8


class CodeRunner:
    """Each set of files has its own folder and interpreters, so no check sees another's modules."""

    def __init__(self) -> None:
        self._slots = asyncio.Semaphore(MAX_PROCESSES)
        self._folders: dict[str, TemporaryDirectory[str]] = {}
        # The one that was used last is at the end.
        self._idle: list[Interpreter] = []
        self._slow_imports: set[tuple[Path, str]] = set()

    @asynccontextmanager
    async def folder(self, source: str, texts: Mapping[str, str]) -> AsyncIterator[Path]:
        """Wait until another check may run, and give the folder that holds its files."""
        if os.name != "posix":
            raise CodeError("check_error", "needs process groups, which Windows lacks. Use WSL")
        async with self._slots:
            yield self._written_folder(source, texts)

    @asynccontextmanager
    async def interpreter(self, source: str, texts: Mapping[str, str]) -> AsyncIterator[Interpreter]:
        """Lend an interpreter for these files. One that timed out, crashed or was cancelled is not lent again."""
        async with self.folder(source, texts) as folder:
            interpreter = self._take_idle(folder) or await Interpreter.start(folder, self._slow_imports)
            try:
                yield interpreter
            finally:
                await self._take_back(interpreter)

    async def aclose(self) -> None:
        await asyncio.gather(*(interpreter.process.stop() for interpreter in self._idle))
        for folder in self._folders.values():
            folder.cleanup()

    def _written_folder(self, source: str, texts: Mapping[str, str]) -> Path:
        if source not in self._folders:
            try:
                folder = TemporaryDirectory(prefix="tackroom-check-", ignore_cleanup_errors=True)
                write_files(source, texts, Path(folder.name))
            except OSError as error:
                message = f"could not be copied to the temporary folder: {error.strerror}"
                raise CodeError("check_error", message) from None
            self._folders[source] = folder
        return Path(self._folders[source].name).resolve()

    def _take_idle(self, folder: Path) -> Interpreter | None:
        for interpreter in reversed(self._idle):
            if interpreter.process.folder == folder and interpreter.is_reusable:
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
