"""The marked place for a check that has not been written yet."""

from collections.abc import Iterator

from pydantic import Field

from evals_app.grading.checks import Assertion
from evals_app.grading.evidence import Evidence, Undecidable
from evals_app.grading.findings import Check

TODO_CODE = "check_not_written"


class Todo(Assertion):
    """A check that is still to be written. The trial is an error until this is replaced."""

    note: str = Field("", max_length=2000, description="What the check should be.")

    def check(self, evidence: Evidence) -> Check:
        raise Undecidable(TODO_CODE, "a check", "this check has not been written yet")

    def doubts(self) -> Iterator[str]:
        yield "this check has not been written yet, so every trial is an error. Replace it with what a good answer must do."
