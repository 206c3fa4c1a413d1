"""An agent that is the user's own Python function."""

import asyncio
import inspect
import json
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future
from contextvars import copy_context
from copy import deepcopy
from functools import cache, partial
from typing import Any

from pydantic_core import to_jsonable_python

from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json, well_formed
from harnesses_app.lib.threads import in_daemon_thread
from harnesses_app.runtime.providers.base import CallLog, ModelReply, ModelRequest, ProviderError
from harnesses_app.runtime.providers.choice import ModelChoice
from harnesses_app.runtime.providers.reported_cost import ReportedCall
from harnesses_app.runtime.providers.reported_work import ReportedWork, read_work
from harnesses_app.runtime.providers.table import Endpoint
from harnesses_app.runtime.providers.transport import MAX_REPLY_BYTES
from harnesses_app.runtime.providers.user_function import (
    IMPORT_LIMIT_S,
    described,
    import_function,
    settings_named,
)


class FunctionAgent:
    """Calls the user's function in place of a model.

    The function never runs on our event loop, so it cannot hold up a timeout or another trial.
    """

    def __init__(self, choice: ModelChoice, endpoint: Endpoint, session: object) -> None:
        assert choice.external
        self._choice, self._agent, self._name = choice, choice.external, choice.external.entrypoint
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
        ask = self._ask_with_traces if self._agent.traces else self._ask
        work = await ask(request, self._settings(request, log))
        return await work.as_reply(self._choice, log)

    async def _ask_with_traces(self, request: ModelRequest, settings: Json) -> ReportedWork:
        from harnesses_app.runtime.traces.recording import recording

        with recording() as recorded:
            work = await self._ask(request, settings)
        traced = await asyncio.to_thread(recorded.work)
        work.warnings += recorded.warnings
        if traced:
            work.messages = traced.messages
            if not self._agent.usage_path:
                work.model_calls = list(map(ReportedCall.of_span, traced.calls))
        return work

    async def _ask(self, request: ModelRequest, settings: Json) -> ReportedWork:
        # The context's variables say which trial a span belongs to.
        call = partial(copy_context().run, self._call, request, settings)
        result = await asyncio.wrap_future(in_daemon_thread(call))
        if inspect.isawaitable(result):
            result = await asyncio.wrap_future(
                asyncio.run_coroutine_threadsafe(self._finish(result), _users_loop())
            )
        if not self._agent.answer_path:
            return ReportedWork(self._as_text(result))
        # A path may lead through the user's properties and methods.
        return await asyncio.wrap_future(in_daemon_thread(partial(self._read, result, request)))

    def _load(self) -> Callable[..., Any]:
        function = import_function(self._agent)
        if self._agent.traces:
            from harnesses_app.runtime.traces.recording import prepare

            try:
                prepare()
            except UserError as error:
                raise ProviderError("misconfigured", str(error)) from None
        return function

    def _call(self, request: ModelRequest, settings: Json) -> Any:
        positional, named = self._arguments(request, settings)
        try:
            return self._function(*positional, **named)
        except BaseException as error:
            raise self._failed(error) from None

    def _read(self, result: Any, request: ModelRequest) -> ReportedWork:
        try:
            return read_work(result, self._choice, request, self._as_text)
        except ProviderError:
            raise
        except BaseException as error:
            message = f"reading what {self._name} returned raised {described(error)}"
            raise ProviderError("agent_error", message) from None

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
        return ProviderError("agent_error", f"{self._name} raised {described(error)}")

    def _settings(self, request: ModelRequest, log: CallLog) -> Json:
        """The function's `model`, `parameters` and `inputs`. It may change them, so they are copies."""
        named = settings_named(self._function)
        values = {"model": self._agent.model or None, "parameters": self._choice.parameters}
        for name, value in values.items():
            if value and name not in named:
                fault = f'{self._name} does not name "{name}" after its first argument'
                if name in self._agent.must_take:
                    raise ProviderError(
                        "misconfigured", f"{fault}, so it cannot be given what the run asks for"
                    )
                # An entry's model also says how to price the usage.
                if not (name == "model" and self._agent.reports_usage):
                    log.warn(f'{fault}, so "{name}" in its entry has no effect.')
        return {
            name: deepcopy(value)
            for name, value in (values | {"inputs": request.inputs}).items()
            if name in named and (value or named[name].default is inspect.Parameter.empty)
        }

    def _arguments(self, request: ModelRequest, settings: Json) -> tuple[list[str], dict[str, Any]]:
        """Choose the positional and keyword arguments that the function's signature accepts.

        Calling it one way after another instead would hide a TypeError raised inside the function.
        """
        *earlier, last = request.messages
        try:
            signature = inspect.signature(self._function)
        except (TypeError, ValueError):
            return [last.text], {}
        roles = {"user": "user", "agent": "assistant"}
        said = [each for each in earlier if each.role in roles and (each.text or not each.tool_calls)]
        context = "\n\n".join(f"{roles[each.role]}: {each.text}" for each in said)
        usual: dict[str, Any] = {"context": context, "mcp_tool_results_or_handles": []}
        on_request = {
            "messages": request.chat_history,
            "system_prompt": request.system_prompt,
            "conversation_id": request.conversation_id,
        }
        named = {name: value for name, value in (usual | on_request).items() if name in signature.parameters}
        text = {"text": last.text}
        ways: list[tuple[list[str], dict[str, Any]]] = [([], text | usual | named), ([], text | named)]
        if "messages" in named and "text" not in signature.parameters:
            ways.append(([], named))
        ways += [([last.text], named), ([last.text], {}), ([], {})]
        for positional, keywords in ways:
            try:
                signature.bind(*positional, **keywords, **settings)
            except TypeError:
                continue
            return positional, keywords | settings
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
