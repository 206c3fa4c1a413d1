"""What an assertion is: YAML fields, doubts about them, and a check that carries its evidence."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from harnesses_app.runtime.text import Json


def _not_boolean(value: Any) -> Any:
    return str(value) if isinstance(value, bool) else value


Count = Annotated[int, Field(ge=0, le=10**9), BeforeValidator(_not_boolean)]


@dataclass(frozen=True, slots=True)
class Evidence:
    """What an assertion may look at."""

    answer: str
    # How long one pattern may search. Running out raises TimeoutError.
    patience_s: float = 2.0


@dataclass(frozen=True, slots=True)
class Check:
    passed: bool
    wanted: str
    found: str
    # The short form that reports have under `detail`.
    detail: str
    # Where in the answer the text that decided it lies.
    spans: tuple[tuple[int, int], ...] = ()

    def as_json(self, name: str) -> Json:
        result: Json = {
            "name": name,
            "pass": self.passed,
            "detail": self.detail,
            "wanted": self.wanted,
            "found": self.found,
        }
        return result | {"spans": self.spans} if self.spans else result


class Assertion(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, coerce_numbers_to_str=True)

    @abstractmethod
    def check(self, evidence: Evidence) -> Check: ...

    def doubts(self) -> Iterator[str]:
        """Warnings about settings that are allowed, but are probably not what was meant."""
        return iter(())
