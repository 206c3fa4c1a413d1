"""How a trial can end."""

from enum import StrEnum


class Outcome(StrEnum):
    PASS = "pass"
    # The agent's answer was wrong.
    FAIL = "fail"
    # We could not find out whether the answer was right.
    ERROR = "error"
    SKIP = "skip"


# The outcome column of a trial that has not ended yet.
PENDING = ""
# Only these say something about the agent, so only these count in pass rates.
GRADED = (Outcome.PASS, Outcome.FAIL)
# These are what a retry runs again.
UNGRADED = (Outcome.ERROR, Outcome.SKIP)
WORST_FIRST = (Outcome.FAIL, Outcome.ERROR, Outcome.SKIP, Outcome.PASS)


def original_status(outcome: str) -> str:
    """The `status` key that reports share with the original runner, which calls an error a failure."""
    return Outcome.FAIL if outcome == Outcome.ERROR else outcome
