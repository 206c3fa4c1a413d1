"""An assertion that passes if at least one of the assertions inside it does."""

from collections.abc import Iterator
from typing import Any

from pydantic import Field, field_validator

from evals_app.grading.checks import Assertion
from evals_app.grading.evidence import Evidence
from evals_app.grading.findings import Check
from evals_app.grading.grader import NamedAssertions, run_checks
from evals_app.grading.todo import TODO_CODE
from harnesses_app.lib.text import clip

MAX_ALTERNATIVES = 50
# How many may stand inside one another.
MAX_DEPTH = 5
# How many assertions one may hold at all depths together.
MAX_INNER = 200


class AnyOf(Assertion):
    """At least one of these assertions passes."""

    assertions: list[Any] = Field(min_length=1, max_length=MAX_ALTERNATIVES)
    _inner: NamedAssertions = ()

    @field_validator("assertions")
    @classmethod
    def _is_within_limit(cls, assertions: list[Any]) -> list[Any]:
        inner = list(assertions)
        # The list grows while it is read, so that the loop reaches every depth.
        for fields in inner:
            if isinstance(fields, dict) and isinstance(fields.get("assertions"), list):
                inner.extend(fields["assertions"])
            if len(inner) > MAX_INNER:
                raise ValueError(
                    f"holds more than {MAX_INNER} assertions, with those inside them. Remove some"
                )
        return assertions

    def hold(self, inner: NamedAssertions) -> None:
        """Take the built form of `assertions`."""
        self._inner = inner

    def invert(self) -> None:
        for named in self._inner:
            named.assertion.invert()

    async def grade(self, evidence: Evidence) -> Check:
        """All are run, so that each named one has its score. An error matters only if none passes.

        The exception is a check that has not been written yet, which no other can stand in for.
        """
        parts = tuple(await run_checks(self._inner, evidence))
        passing = [part for part in parts if part.passed]
        error_codes = [part.error_code for part in parts if part.error_code]
        if TODO_CODE in error_codes:
            passing, error_codes = [], [TODO_CODE]
        warnings = [warning for part in passing or parts for warning in part.warnings]
        if passing:
            warnings += [
                f"{part.label} could not be decided: {part.found}" for part in parts if part.error_code
            ]
        return Check(
            passed=bool(passing),
            wanted=clip(", or ".join(part.wanted for part in parts), 600),
            found=clip("; ".join(f"{part.label}: {part.found}" for part in passing[:1] or parts), 600),
            detail=f"passed={len(passing)} of {len(parts)}",
            error_code=error_codes[0] if error_codes and not passing else None,
            parts=parts,
            warnings=tuple(warnings),
        )

    def file_paths(self) -> list[str]:
        return [path for named in self._inner for path in named.assertion.file_paths()]

    def doubts(self) -> Iterator[str]:
        if len(self.assertions) == 1:
            yield "it holds only one assertion. Add the others, or write that one by itself."
