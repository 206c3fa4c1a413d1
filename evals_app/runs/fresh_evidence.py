"""Keeping reused trials out of comparisons and baselines, which take each trial for a new measurement."""

from evals_app.models import Run
from harnesses_app.lib.errors import Conflict
from harnesses_app.lib.text import counted


def refuse_reused(run: Run, doing: str) -> None:
    # The rows are counted, since the run's total is set only when it stops.
    if run.may_reuse and (count := run.trials.reused().count()):
        raise reuse_refusal(run.pk, count, doing)


def reuse_refusal(name: str, count: int, doing: str) -> Conflict:
    return Conflict(
        f"{name} has {counted(count, 'reused trial')}, so it is not fresh evidence and cannot be {doing}. "
        "Use a run that was made without --reuse."
    )
