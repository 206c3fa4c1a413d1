"""The base class of assertions: fields from YAML, warnings about them, and a check of an answer."""

import asyncio
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

from evals_app.grading.evidence import Evidence
from evals_app.grading.findings import JUDGE_SCORE, MAX_SCORE_NAME, Check
from harnesses_app.lib.names import is_printable
from harnesses_app.lib.text import Json, clip, quoted

MAX_SPANS = 20
# Reading through an answer of this many characters takes about as long as a quick pattern may.
_QUICK_SCAN_LENGTH = 5000


def _not_boolean(value: Any) -> Any:
    return str(value) if isinstance(value, bool) else value


Count = Annotated[int, Field(ge=0, le=10**9), BeforeValidator(_not_boolean)]
Amount = Annotated[float, Field(ge=0, le=1e9, allow_inf_nan=False), BeforeValidator(_not_boolean)]


def checked_score_name(name: str) -> str:
    if name == JUDGE_SCORE:
        raise ValueError(f'is "{JUDGE_SCORE}", which is the name of the judge\'s score. Choose another')
    if not is_printable(name):
        raise ValueError("holds a line break or an invisible character. Remove it")
    return name


WrittenName = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_SCORE_NAME),
    AfterValidator(checked_score_name),
]


class Assertion(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, coerce_numbers_to_str=True)

    # Whether it needs tool calls or files, which only an agent in Tackroom's own loop shows.
    looks_inside: ClassVar[bool] = False
    # Whether finding its text fails it.
    fails_on_finding: ClassVar[bool] = False

    name: WrittenName | None = Field(None, description="Its result becomes a score with this name.")
    negated: bool = Field(
        False, alias="not", description="Pass where it would fail, and fail where it would pass."
    )
    # Whether its passing counts against the trial, because of `not` on it or on a check around it.
    _is_inverted: bool = False

    @property
    def score_name(self) -> str | None:
        return self.name

    @classmethod
    def without_score_name(cls, stored: Json) -> Json:
        """The stored settings that decide whether it passes, as naming a check does not."""
        return {key: value for key, value in stored.items() if key != "name"}

    @cached_property
    def forbids(self) -> bool:
        """Whether finding its text can fail the trial. Such a check also finds what its author only may have meant."""
        return self.fails_on_finding != self._is_inverted

    def invert(self) -> None:
        self._is_inverted = not self._is_inverted
        vars(self).pop("forbids", None)

    def check(self, evidence: Evidence) -> Check:
        """Raises Undecidable if it can neither pass nor fail, and TimeoutError if a search takes too long."""
        raise NotImplementedError

    async def grade(self, evidence: Evidence) -> Check:
        """As `check`, without holding up the event loop. An assertion that waits overrides this, and has no `check`."""
        try:
            return self.check(evidence.for_quick_try)
        except TimeoutError:
            return await asyncio.to_thread(self.check, evidence)

    def doubts(self) -> Iterator[str]:
        """Warnings about settings that are allowed, but are probably not what was meant."""
        return iter(())

    def file_paths(self) -> list[str]:
        """The workspace files that a trial must keep for it."""
        return []


class ScanningAssertion(Assertion):
    """An assertion that reads through the whole answer, and so leaves the event loop for a long one."""

    async def grade(self, evidence: Evidence) -> Check:
        if self.scans_answer and len(evidence.answer) > _QUICK_SCAN_LENGTH:
            return await asyncio.to_thread(self.check, evidence)
        return await super().grade(evidence)

    @property
    def scans_answer(self) -> bool:
        return True


def listed(values: list[str]) -> str:
    return clip(", ".join(quoted(value, 60) for value in values[:20]), 300) or "nothing"
