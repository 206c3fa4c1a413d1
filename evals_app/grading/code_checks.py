"""The assertions that run the operator's own code: a Python function, or a command."""

from collections.abc import Iterator
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, Field, StringConstraints
from pydantic.json_schema import SkipJsonSchema

from evals_app.grading.checks import Assertion
from evals_app.grading.evidence import ALL_FILES, Evidence, Services, Undecidable
from evals_app.grading.findings import Check
from harnesses_app.lib.frozen import Frozen
from harnesses_app.lib.text import Json, clip

CODE_TYPES = ("python", "command")
ValueName = Literal["answer", "inputs", "reference", "messages", "tool_calls", "files", "state"]
VALUE_NAMES: tuple[str, ...] = get_args(ValueName)
DEFAULT_TIMEOUT_S = 30.0


def _entrypoint(written: str) -> str:
    module, _, function = written.partition(":")
    names = [*module.split("."), *function.split(".")]
    if module.endswith(".py") or not all(name.isidentifier() for name in names):
        raise ValueError("must be module:function. Write checks:is_brief for is_brief in checks.py")
    return written


def _without_null(written: str) -> str:
    if "\0" in written:
        raise ValueError("holds a null character. Remove it")
    return written


Entrypoint = Annotated[str, StringConstraints(strip_whitespace=True), AfterValidator(_entrypoint)]
MinScore = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]
TimeLimit = Annotated[float, Field(gt=0, le=3600, allow_inf_nan=False)]
Word = Annotated[str, AfterValidator(_without_null)]


class FrozenCode(Frozen):
    """What the loader found out about a check's code. It is stored with the check, and so is in its digest."""

    # The key, in the pack's texts, of the list of the check's files.
    source: str
    # The values that the check names. None if only running it would tell.
    reads: list[ValueName] | None = None
    # A hash of the module's file, if that is in an installed package and so is not among the check's files.
    installed: str | None = None


class CodeCheck(Assertion):
    min_score: MinScore | None = Field(
        None, description="The check may return a score from 0 to 1, and a lower one fails."
    )
    timeout_s: TimeLimit = Field(DEFAULT_TIMEOUT_S, description="Seconds for one answer.")
    include: list[Word] = Field(
        [], max_length=100, description="Further files and folders that the code needs."
    )
    frozen: SkipJsonSchema[FrozenCode | None] = None

    @property
    def title(self) -> str:
        """How messages name the code."""
        raise NotImplementedError

    @property
    def wanted(self) -> str:
        if self.min_score is None:
            return f"a pass from {self.title}"
        return f"a score of at least {self.min_score:g} from {self.title}"

    async def grade(self, evidence: Evidence) -> Check:
        # Imported here, like all of user_code, so that packs without code do not pay for it.
        from evals_app.grading.user_code.errors import CodeError

        if evidence.services is None or self.frozen is None:
            raise Undecidable("check_error", self.wanted, "code is run only in a pack's trials")
        try:
            return await self._run(self.frozen, evidence, evidence.services)
        except CodeError as error:
            raise Undecidable(error.code, self.wanted, f"{self.title} {error}") from None

    async def _run(self, code: FrozenCode, evidence: Evidence, services: Services) -> Check:
        raise NotImplementedError

    def file_paths(self) -> list[str]:
        reads = self.frozen.reads if self.frozen else None
        return [ALL_FILES] if reads is None or "files" in reads else []

    def doubts(self) -> Iterator[str]:
        if self.min_score == 0:
            yield 'no score can fail it. Set "min_score" above 0 to make the score count.'


class PythonCheck(CodeCheck):
    """A Python function passes the answer."""

    entrypoint: Entrypoint = Field(description="module:function, looked for in the pack's folder first.")

    @property
    def title(self) -> str:
        return self.entrypoint

    async def _run(self, code: FrozenCode, evidence: Evidence, services: Services) -> Check:
        from evals_app.grading.user_code import functions, replies, runner, values

        code_runner = services.pool.resource(runner.CodeRunner)
        function = functions.Function(self.entrypoint, code.installed, self.timeout_s)
        state = values.state_for(code.reads, evidence)
        async with code_runner.interpreter(code.source, services.texts, state) as interpreter:
            reply = await interpreter.call(function, evidence)
        return replies.as_check(reply, self.wanted, self.min_score)


class CommandCheck(CodeCheck):
    """A command, which reads JSON on stdin and writes JSON on stdout, passes the answer."""

    run: list[Word] = Field(
        min_length=1, max_length=100, description="The program and its arguments, such as [node, check.js]."
    )
    reads: list[ValueName] | None = Field(
        None, min_length=1, description="The values that it is sent. By default, all that there are."
    )

    @property
    def title(self) -> str:
        return clip(" ".join(self.run), 100)

    async def _run(self, code: FrozenCode, evidence: Evidence, services: Services) -> Check:
        from evals_app.grading.user_code import commands, process, replies, runner, values

        code_runner = services.pool.resource(runner.CodeRunner)
        async with code_runner.slot(values.state_for(self.reads, evidence)):
            sent = values.for_command(self.reads, evidence)
            started = await process.CheckProcess.start(self.run, code.source, services.texts)
            reply = await commands.run_command(started, sent, self.timeout_s)
        return replies.as_check(reply, self.wanted, self.min_score)


def values_named(stored: Json) -> list[str]:
    """The values that a stored assertion is known to need. Only code checks have any."""
    return list((stored.get("frozen") or {}).get("reads") or ())


def may_read(stored: Json, name: str) -> bool:
    """Whether a stored assertion is a code check that can be given this value."""
    if stored["type"] not in CODE_TYPES:
        return False
    named = values_named(stored)
    return name in named or not named
