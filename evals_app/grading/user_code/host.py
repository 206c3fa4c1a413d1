"""The program that imports and calls `python` checks and the functions of tools, in a process of its own.

It reads one JSON request from each line of stdin, and writes one response to each line of stdout. It is run as a
script in the folder of the check's files, and uses only the standard library, so that it starts quickly.
"""

import dis
import faulthandler
import hashlib
import inspect
import json
import os
import signal
import sys
import traceback
from collections.abc import Awaitable, Callable, Mapping
from functools import cache
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

Json = dict[str, Any]

# A call that outlasts its limit by this much ends the process, in case Tackroom is no longer there to.
GRACE_S = 10
_INCLUDE_ADVICE = 'Code runs on a copy of its files: if that one is yours, list it under "include"'


class Host:
    def __init__(self, folder: Path) -> None:
        self._prefix = f"{folder}{os.sep}"
        self._functions: dict[str, Callable[..., Any]] = {}
        # A WorkingCopy of the initial state that was sent last.
        self.state: Any = None

    def respond(self, request: Json) -> Json:
        is_call = "arguments" in request
        try:
            if "state" in request:
                # The old one goes first, so that the two are never in memory together.
                self.state = None
                self.state = _state_changes().WorkingCopy(request["state"])
                return {}
            if "changes" in request:
                return self._call_with_state(request)
            if is_call:
                return self._call(request["entrypoint"], request["arguments"])
            return self._describe(request["entrypoint"], request["installed"])
        except BaseException as error:
            frames = traceback.extract_tb(error.__traceback__)
            if is_call and "declared" not in request and isinstance(error, AssertionError):
                return {"failed": self._text(error) or _failed_line(frames), "place": self._place(frames)}
            what = f"{type(error).__name__}: {self._text(error)}".removesuffix(": ")
            message = f"raised {what}" if is_call else f"cannot be imported: {what}"
            advice = _INCLUDE_ADVICE if isinstance(error, FileNotFoundError | ModuleNotFoundError) else ""
            return _error(message, place=self._place(frames), advice=advice)

    def _describe(self, entrypoint: str, installed: str | None) -> Json:
        module_name, _, function_name = entrypoint.partition(":")
        module = import_module(module_name)
        file = getattr(module, "__file__", None) or ""
        if installed is None and not file.startswith(self._prefix):
            return _error("is hidden by one of Python's own modules", advice="Rename its file")
        if installed is not None and hashlib.sha256(Path(file).read_bytes()).hexdigest() != installed:
            advice = "Install the same version here, or start a new run"
            return _error("is not the installed code that the run started with", advice=advice)
        function = attrgetter(function_name)(module)
        if inspect.isclass(function) or not callable(function):
            return _error("is not a function")
        self._functions[entrypoint] = function
        parameters = [
            parameter
            for parameter in inspect.signature(function).parameters.values()
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        ]
        code = getattr(inspect.unwrap(function), "__code__", None)
        return {
            "parameters": [parameter.name for parameter in parameters],
            "required": [parameter.name for parameter in parameters if parameter.default is parameter.empty],
            "place": f"{self._shown(code.co_filename)}:{code.co_firstlineno}" if code else "",
        }

    def _call_with_state(self, request: Json) -> Json:
        """Call a tool, or a check that names the state. Whatever happens, no later call sees its changes."""
        entrypoint, copy = request["entrypoint"], self.state
        self.state = None
        state = copy.lend(request["changes"])
        is_tool = "declared" in request
        try:
            if is_tool:
                response = self._call_tool(entrypoint, state, request["declared"], request["arguments"])
            else:
                response = self._call(entrypoint, request["arguments"] | {"state": state})
        finally:
            try:
                changes, fault = copy.take_back(), ""
                self.state = copy
            except (TypeError, ValueError, RecursionError) as error:
                changes, fault = [], f"put something in the state that is not JSON: {error}"
        if not is_tool:
            return response
        return _error(fault) if fault else response | {"changes": changes}

    def _call_tool(self, entrypoint: str, state: Json, declared: list[str], arguments: Json) -> Json:
        function = self._functions[entrypoint]
        signature = inspect.signature(function)
        # The agent may invent an argument. That the function lacks a declared one is the test's fault.
        for name in sorted(arguments.keys() - declared):
            try:
                signature.bind_partial(state, **{name: None})
            except TypeError:
                return {"refused": f'The arguments are not valid: there is no parameter "{name[:100]}".'}
        try:
            value = _result(function(state, **arguments))
        except ValueError as error:
            if not self._is_deliberate(error, entrypoint):
                raise
            return {"refused": self._text(error) or "The call was refused."}
        try:
            return {"value": json.loads(json.dumps(value, default=_plain, allow_nan=False))}
        except (TypeError, ValueError) as error:
            return _error(f"returned something that is not JSON: {error}")

    def _is_deliberate(self, error: ValueError, entrypoint: str) -> bool:
        """Whether a `raise` in the tool's own code is its source. `int("a")` raises ValueError too, by mistake."""
        last = error.__traceback__
        while last and last.tb_next:
            last = last.tb_next
        assert last is not None
        code, module = last.tb_frame.f_code, last.tb_frame.f_globals.get("__name__", "")
        package = entrypoint.partition(":")[0].partition(".")[0]
        is_own = code.co_filename.startswith(self._prefix) or module.partition(".")[0] == package
        return is_own and dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"

    def _call(self, entrypoint: str, arguments: Json) -> Json:
        function = self._functions[entrypoint]
        positional = [
            arguments.pop(name, parameter.default)
            for name, parameter in inspect.signature(function).parameters.items()
            if parameter.kind is parameter.POSITIONAL_ONLY
        ]
        value = _result(function(*positional, **arguments))
        try:
            return {"value": json.loads(json.dumps(value, default=_plain))}
        except (TypeError, ValueError) as error:
            advice = "Return true, false or {pass, score, reason}"
            return _error(f"returned something that is not JSON: {error}", "check_bad_reply", advice=advice)

    def _text(self, error: BaseException) -> str:
        return str(error).replace(self._prefix, "")[:10_000]

    def _shown(self, file: str) -> str:
        return file.removeprefix(self._prefix)

    def _place(self, frames: traceback.StackSummary) -> str:
        """The innermost line in the check's own files or, for installed code, in any file."""
        own = [frame for frame in frames if frame.filename.startswith(self._prefix)]
        others = [
            frame for frame in frames if frame.filename != __file__ and "importlib" not in frame.filename
        ]
        candidates = own or others
        return f"{self._shown(candidates[-1].filename)}:{candidates[-1].lineno}" if candidates else ""


def _error(message: str, code: str = "check_error", *, place: str = "", advice: str = "") -> Json:
    return {"error": message, "code": code, "place": place, "advice": advice}


def _failed_line(frames: traceback.StackSummary) -> str:
    return f"a failure of: {frames[-1].line}" if frames[-1].line else "a failed assertion"


def _plain(value: Any) -> Any:
    """Convert mappings, and the scalars of NumPy and PyTorch, which comparisons in a check often give."""
    if isinstance(value, Mapping):
        return dict(value)
    if getattr(value, "shape", None) == ():
        return value.item()
    raise TypeError(f"an object of type {type(value).__name__}")


@cache
def _state_changes() -> ModuleType:
    """Loaded by its path, since this folder must stay off the module path."""
    spec = spec_from_file_location("_tackroom_state_changes", Path(__file__).with_name("state_changes.py"))
    assert spec is not None and spec.loader is not None
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _result(returned: Any) -> Any:
    return _async_runner().run(_finish(returned)) if inspect.isawaitable(returned) else returned


@cache
def _async_runner() -> Any:
    """There is one event loop, because a client that a module keeps belongs to the loop that first used it."""
    import asyncio

    return asyncio.Runner()


async def _finish(pending: Awaitable[Any]) -> Any:
    return await pending


def main() -> None:
    # The protocol moves to other descriptors, so that a check's `print` and `input` cannot disturb it.
    requests, responses = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    # A crash or a timeout then writes the stack to stderr, even from within C code.
    faulthandler.enable(all_threads=False)
    faulthandler.register(signal.SIGTERM, all_threads=False, chain=True)
    host = Host(Path.cwd())
    sys.path.insert(0, str(Path.cwd()))
    for line in requests:
        request = json.loads(line)
        signal.alarm(int(request["timeout_s"]) + GRACE_S)
        response = host.respond(request) | {"number": request["number"], "has_state": bool(host.state)}
        signal.alarm(0)
        responses.write(json.dumps(response).encode() + b"\n")
        responses.flush()
    # Threads that a check started must not keep the process alive.
    os._exit(0)


if __name__ == "__main__":
    main()
