"""Calling a check's or a tool's function in an interpreter that stays for later calls. `host.py` is the other side."""

import json
import re
import signal
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Self

from evals_app.grading.evidence import Evidence
from evals_app.grading.state import State, is_stateless, state_of
from evals_app.grading.user_code.errors import CodeError, storable, with_place
from evals_app.grading.user_code.process import CheckProcess
from evals_app.grading.user_code.replies import Reply
from evals_app.grading.user_code.values import READERS, read_values
from harnesses_app.lib.text import Json, parse_json

IMPORT_LIMIT_S = 120.0
# -P keeps the host's own folder off the module path, and -B keeps bytecode out of the check's folder.
_COMMAND = (sys.executable, "-P", "-B", str(Path(__file__).with_name("host.py")))
_STACK_WAIT_S = 1.0
# A frame as faulthandler writes it. Only those of the check's own files have a relative path.
_OWN_FRAME = re.compile(r'File "([^"/<][^"]*)", line (\d+) in ')


class Function(NamedTuple):
    entrypoint: str
    # The hash that its module's file must have, if that is in an installed package.
    installed: str | None
    timeout_s: float


class Interpreter:
    """A Python process for the functions of one set of files. It makes one call at a time."""

    def __init__(self, process: CheckProcess, source: str, slow_imports: set[tuple[str, str]]) -> None:
        self.process, self.source = process, source
        # The run's imports that took too long. They are not tried again for every trial.
        self._slow_imports = slow_imports
        self._descriptions: dict[str, Json] = {}
        # The initial state that the process has parsed.
        self.state: State | None = None
        self._requests = 0
        self._is_busy = False

    @classmethod
    async def start(cls, source: str, texts: Mapping[str, str], slow_imports: set[tuple[str, str]]) -> Self:
        return cls(await CheckProcess.start(_COMMAND, source, texts), source, slow_imports)

    @property
    def is_reusable(self) -> bool:
        return not self._is_busy and not self.process.has_exited

    async def call(self, function: Function, evidence: Evidence) -> Reply:
        description = await self._describe(function)
        place = description["place"]
        names = _names_to_pass(description, evidence)
        request: Json = {"entrypoint": function.entrypoint}
        if "state" in names and not is_stateless(evidence):
            # The process keeps the initial state, and so needs only the changes.
            names.remove("state")
            state = state_of(evidence)
            await self._load(state)
            request["changes"] = state.changes
        request["arguments"] = read_values(names, evidence)
        response = await self._ask(request, function.timeout_s, "finish", place)
        if "failed" in response:
            reason = with_place(storable(response["failed"]), response["place"])
            return Reply({"pass": False, "reason": reason})
        return Reply(response["value"], place)

    async def call_tool(self, function: Function, state: State, declared: list[str], arguments: Json) -> Json:
        """The response has all the trial's `changes`, and either the `value` or why the call was `refused`."""
        description = await self._describe(function)
        await self._load(state)
        request = {"entrypoint": function.entrypoint, "arguments": arguments, "declared": declared}
        request |= {"changes": state.changes}
        return await self._ask(request, function.timeout_s, "finish", description["place"])

    async def _load(self, state: State) -> None:
        if self.state is None or self.state.key != state.key:
            await self._ask({"state": state.text}, IMPORT_LIMIT_S, "get its state", "")
            self.state = state._replace(changes=[])

    async def _describe(self, function: Function) -> Json:
        """Import the function, and return its parameters and its place."""
        name = function.entrypoint
        if (self.source, name) in self._slow_imports:
            raise CodeError("check_timeout", f"did not import within {IMPORT_LIMIT_S:g} s")
        if name not in self._descriptions:
            request = {"entrypoint": name, "installed": function.installed}
            try:
                self._descriptions[name] = await self._ask(request, IMPORT_LIMIT_S, "import", "")
            except CodeError as error:
                if error.code == "check_timeout":
                    self._slow_imports.add((self.source, name))
                raise
        return self._descriptions[name]

    async def _ask(self, request: Json, timeout_s: float, verb: str, place: str) -> Json:
        """Send a request, and return the response. Errors name `place` if they can find no nearer one."""
        process = self.process
        self._requests += 1
        self._is_busy = True
        process.stdout.clear()
        process.stderr.clear()
        request |= {"number": self._requests, "timeout_s": timeout_s}
        process.stdin.write(json.dumps(request).encode() + b"\n")
        if not await process.wait_until(self._has_responded, timeout_s):
            # The host answers this signal by writing its stack, and exiting.
            process.signal_group(signal.SIGTERM)
            await process.wait_until(lambda: process.is_over, _STACK_WAIT_S)
            message = f"did not {verb} within {timeout_s:g} s"
            raise CodeError("check_timeout", with_place(message, self._last_place() or place))
        if process.has_said_too_much:
            what = ", with the trial's changes to the state" if "declared" in request else ""
            raise CodeError("check_bad_reply", with_place(f"returned more than 1 MiB{what}", place))
        response = self._response()
        if response is None:
            message = f"gave no result, and its process {process.ending}"
            if not process.has_exited:
                message = "gave more than one result. If it forks, end the child with os._exit"
            raise CodeError("check_error", with_place(message, self._last_place() or place))
        self._is_busy = False
        if not response["has_state"]:
            self.state = None
        if "error" in response:
            message = with_place(storable(response["error"]), response["place"] or place)
            raise CodeError(response["code"], ". ".join(filter(None, [message, response["advice"]])))
        return response

    def _has_responded(self) -> bool:
        process = self.process
        return process.stdout.endswith(b"\n") or process.is_over or process.has_said_too_much

    def _response(self) -> Json | None:
        """The response to the latest request, or None if the process wrote anything else."""
        try:
            # This decoder lets NaN through, so that the error can show it.
            response: Json = parse_json(self.process.stdout.decode(), json.JSONDecoder())
        except ValueError:
            return None
        return response if response["number"] == self._requests else None

    def _last_place(self) -> str:
        """The innermost line of the check's own files, in the stack that the process wrote as it ended."""
        _, has_stack, stack = self.process.said.rpartition("(most recent call first)")
        frame = _OWN_FRAME.search(stack) if has_stack else None
        return f"{frame[1]}:{frame[2]}" if frame else ""


def _names_to_pass(description: Json, evidence: Evidence) -> list[str]:
    known = ", ".join(READERS)
    for name in description["required"]:
        if name not in READERS:
            message = with_place(f'needs an argument "{name}"', description["place"])
            raise CodeError("check_error", f"{message}. It can be given only: {known}")
    names = [name for name in description["parameters"] if name in READERS]
    if "state" in names and "state" not in description["required"] and is_stateless(evidence):
        names.remove("state")
    if not names:
        message = with_place("names nothing to check", description["place"])
        raise CodeError("check_error", f"{message}. Give it one or more of these arguments: {known}")
    if "reference" in names and "reference" not in description["required"] and not evidence.reference:
        names.remove("reference")
    return names
