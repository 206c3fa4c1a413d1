"""Whether a run passed. The exit code, REST, the pages and webhooks all ask this module."""

from enum import StrEnum


class RunVerdict(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    INCOMPLETE = "incomplete"

    @property
    def exit_code(self) -> int:
        return {RunVerdict.PASSED: 0, RunVerdict.FAILED: 1, RunVerdict.INCOMPLETE: 3}[self]


def run_verdict(
    *, trials: int, passed: int, failed: int, forgiven_failures: int, forgiven_skips: int
) -> RunVerdict:
    """A run passes only if something was graded, and every trial passed or was forgiven by the user's choice."""
    if failed > forgiven_failures:
        return RunVerdict.FAILED
    if passed + failed > 0 and passed + forgiven_failures + forgiven_skips == trials:
        return RunVerdict.PASSED
    return RunVerdict.INCOMPLETE
