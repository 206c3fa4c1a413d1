"""The base class of assertions: fields from YAML, warnings about them, and a check of an answer."""

import asyncio
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from evals_app.grading.evidence import Evidence
from evals_app.grading.findings import Check
from harnesses_app.lib.text import clip, quoted

MAX_SPANS = 20
# Nearly every pattern finishes in this time, and so can run on the event loop.
QUICK_PATTERN_S = 0.02


def _not_boolean(value: Any) -> Any:
    return str(value) if isinstance(value, bool) else value


Count = Annotated[int, Field(ge=0, le=10**9), BeforeValidator(_not_boolean)]
Amount = Annotated[float, Field(ge=0, le=1e9, allow_inf_nan=False), BeforeValidator(_not_boolean)]


class Assertion(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, coerce_numbers_to_str=True)

    # Whether it needs tool calls or files, which only an agent in Tackroom's own loop shows.
    looks_inside: ClassVar[bool] = False
    # Whether finding its text can fail a trial. Such a check also finds what its author only may have meant.
    forbids: ClassVar[bool] = False

    @abstractmethod
    def check(self, evidence: Evidence) -> Check:
        """Raises Undecidable if it can neither pass nor fail, and TimeoutError if a search takes too long."""

    async def grade(self, evidence: Evidence) -> Check:
        """As `check`, without holding up the event loop. An assertion that waits for something overrides this."""
        try:
            return self.check(replace(evidence, patience_s=QUICK_PATTERN_S))
        except TimeoutError:
            return await asyncio.to_thread(self.check, evidence)

    def doubts(self) -> Iterator[str]:
        """Warnings about settings that are allowed, but are probably not what was meant."""
        return iter(())

    def file_paths(self) -> list[str]:
        """The workspace files that a trial must keep for it."""
        return []


def listed(values: list[str]) -> str:
    return clip(", ".join(quoted(value, 60) for value in values[:20]), 300) or "nothing"
