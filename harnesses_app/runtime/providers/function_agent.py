"""An agent that is the user's own Python function."""

import asyncio
import inspect
import json
import sys
import traceback
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future
from functools import cache, partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pydantic_core import to_jsonable_python

from harnesses_app.lib.text import clip, well_formed
from harnesses_app.lib.threads import in_daemon_thread
from harnesses_app.runtime.messages import Message
from harnesses_app.runtime.providers.base import CallLog, ModelReply, ModelRequest, ProviderError, Stop
from harnesses_app.runtime.providers.choice import ModelChoice
from harnesses_app.runtime.providers.table import Endpoint
from harnesses_app.runtime.providers.transport import MAX_REPLY_BYTES
from harnesses_app.runtime.usage import Usage

IMPORT_LIMIT_S = 120


class FunctionAgent:
    """Calls the user's function in place of a model.

    The function never runs on our event loop, so it cannot hold up a timeout or another trial.
    """

    def __init__(self, choice: ModelChoice, endpoint: Endpoint, session: object) -> None:
        assert choice.external
        self._name, self._folders = choice.external.entrypoint, choice.external.folders
        self._loading: Future[Callable[..., Any]] | None = None

    async def prepare(self) -> None:
        self._loading = self._loading or in_daemon_thread(self._load)
        try:
            self._function = await asyncio.wait_for(
                asyncio.shield(asyncio.wrap_future(self._loading)), IMPORT_LIMIT_S
            )
        except TimeoutError:
            raise ProviderError(
                "misconfigured", f"importing {self._name} took over {IMPORT_LIMIT_S} s"
            ) from None

    async def send(self, request: ModelRequest, log: CallLog) -> ModelReply:
        result = await asyncio.wrap_future(in_daemon_thread(partial(self._call, request)))
        if inspect.isawaitable(result):
            result = await asyncio.wrap_future(
                asyncio.run_coroutine_threadsafe(self._finish(result), _users_loop())
            )
        return ModelReply(Message("agent", self._as_text(result)), Stop.COMPLETE, Usage())

    def _load(self) -> Callable[..., Any]:
        sys.path += [folder for folder in (str(Path.cwd()), *self._folders) if folder not in sys.path]
        try:
            function: Callable[..., Any] = resolve_name(self._name)
        except BaseException as error:
            message = f"{self._name} cannot be imported: {_described(error)}"
            dotted_name = self._name.replace(":", ".")
            if isinstance(error, ModuleNotFoundError) and f"{dotted_name}.".startswith(f"{error.name}."):
                message += ". Modules are looked for in the working directory, the catalog's folder and the one above it"
            raise ProviderError("misconfigured", message) from None
        if not callable(function):
            raise ProviderError("misconfigured", f"{self._name} is not a function")
        return function

    def _call(self, request: ModelRequest) -> Any:
        positional, named = self._arguments(request)
        try:
            return self._function(*positional, **named)
        except BaseException as error:
            raise self._failed(error) from None

    async def _finish(self, pending: Awaitable[Any]) -> Any:
        try:
            return await pending
        except (Exception, SystemExit, KeyboardInterrupt) as error:
            raise self._failed(error) from None
        except asyncio.CancelledError as error:
            # Unless we asked for it, this must not pass for a cancel of the whole run.
            task = asyncio.current_task()
            if task and task.cancelling():
                raise
            raise self._failed(error) from None

    def _failed(self, error: BaseException) -> ProviderError:
        return ProviderError("agent_error", f"{self._name} raised {_described(error)}")

    def _arguments(self, request: ModelRequest) -> tuple[list[str], dict[str, Any]]:
        """Choose the positional and keyword arguments that the function's signature accepts.

        Calling it one way after another instead would hide a TypeError raised inside the function.
        """
        *earlier, last = request.chat_history
        try:
            signature = inspect.signature(self._function)
        except (TypeError, ValueError):
            return [last["content"]], {}
        context = "\n\n".join(f"{message['role']}: {message['content']}" for message in earlier)
        usual: dict[str, Any] = {"context": context, "mcp_tool_results_or_handles": []}
        on_request = {
            "messages": request.chat_history,
            "system_prompt": request.system_prompt,
            "conversation_id": request.conversation_id,
        }
        named = {name: value for name, value in (usual | on_request).items() if name in signature.parameters}
        text = {"text": last["content"]}
        ways: list[tuple[list[str], dict[str, Any]]] = [([], text | usual | named), ([], text | named)]
        if "messages" in named and "text" not in signature.parameters:
            ways.append(([], named))
        ways += [([last["content"]], named), ([last["content"]], {}), ([], {})]
        for positional, keywords in ways:
            try:
                signature.bind(*positional, **keywords)
            except TypeError:
                continue
            return positional, keywords
        raise ProviderError(
            "misconfigured",
            f'{self._name}{signature} needs arguments that it cannot be given. Let it take "text"',
        )

    def _as_text(self, result: Any) -> str:
        if inspect.isgenerator(result) or inspect.isasyncgen(result):
            raise ProviderError("agent_error", f"{self._name} yields. Return the whole answer instead")
        if isinstance(result, bytes):
            result = result.decode(errors="replace")
        if not (result is None or isinstance(result, str)):
            try:
                if isinstance(result, Mapping):
                    result = dict(result)
                plain = to_jsonable_python(result, fallback=str)
                result = plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)
            except Exception as error:
                raise ProviderError(
                    "agent_error", f"{self._name} returned something that is not JSON: {error}"
                ) from None
        if len(result or "") > MAX_REPLY_BYTES:
            raise ProviderError(
                "bad_reply", f"{self._name} returned more than {MAX_REPLY_BYTES // 2**20} MiB"
            )
        return well_formed(result or "")


@cache
def _users_loop() -> asyncio.AbstractEventLoop:
    """The event loop on which users' async functions run.

    The process has only one, because a client that a module keeps belongs to the loop that first used it.
    """
    loop = asyncio.new_event_loop()
    in_daemon_thread(loop.run_forever)
    return loop


def _described(error: BaseException) -> str:
    """Describe an exception in one line, with the place in the user's own code that raised it."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(("<", sys.base_prefix, sys.prefix, __file__))
    ]
    where = f" ({Path(frames[-1].filename).name}:{frames[-1].lineno})" if frames else ""
    return well_formed(clip(f"{type(error).__name__}: {error}".removesuffix(": "), 500)) + where
