"""What an assertion is: YAML fields, doubts about them, and a check that carries its evidence."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from evals_app.grading.evidence import Evidence
from harnesses_app.lib.text import Json, clip, quoted

MAX_SPANS = 20


def _not_boolean(value: Any) -> Any:
    return str(value) if isinstance(value, bool) else value


Count = Annotated[int, Field(ge=0, le=10**9), BeforeValidator(_not_boolean)]
Amount = Annotated[float, Field(ge=0, le=1e9, allow_inf_nan=False), BeforeValidator(_not_boolean)]


@dataclass(frozen=True, slots=True)
class Check:
    passed: bool
    wanted: str
    found: str
    # The short form that reports have under `detail`.
    detail: str
    # Where in the answer the text that decided it lies.
    spans: tuple[tuple[int, int], ...] = ()
    # Why it could not be decided.
    error_code: str = ""

    def as_json(self, name: str) -> Json:
        result: Json = {
            "name": name,
            "pass": self.passed,
            "detail": self.detail,
            "wanted": self.wanted,
            "found": self.found,
        }
        if self.error_code:
            result["error_code"] = self.error_code
        return result | {"spans": self.spans} if self.spans else result


class Assertion(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, coerce_numbers_to_str=True)

    # It looks at tool calls or files, which only an agent in Tackroom's own loop shows.
    looks_inside: ClassVar[bool] = False

    @abstractmethod
    def check(self, evidence: Evidence) -> Check: ...

    def doubts(self) -> Iterator[str]:
        """Warnings about settings that are allowed, but are probably not what was meant."""
        return iter(())

    def file_paths(self) -> list[str]:
        """The workspace files that a trial must keep for it."""
        return []


def listed(values: list[str]) -> str:
    return clip(", ".join(quoted(value, 60) for value in values[:20]), 300) or "nothing"


def check_label(result: Json) -> str:
    return f"{result['name']} in turn {result['turn']}" if result.get("turn") else str(result["name"])
