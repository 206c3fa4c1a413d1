"""A pack's baseline: what `pinned` means, and what its scheduled runs are compared with."""

from evals_app.models import Run, StoredPack
from evals_app.runs.fresh_evidence import refuse_reused
from evals_app.runs.lifecycle import refuse_health_check
from harnesses_app.lib.errors import Conflict
from harnesses_app.lib.text import counted


def pin_run(run: Run) -> str:
    """For each of its packs. Says what was done."""
    refuse_health_check(run, "a baseline")
    refuse_reused(run, "a baseline")
    if run.status != Run.Status.FINISHED:
        raise Conflict(f"{run.pk} is {run.status}. Only a finished run can be a baseline.")
    if ungraded := run.errors + run.skipped:
        advice = "" if run.is_history else " Retry it first."
        raise Conflict(
            f"{run.pk} has {counted(ungraded, 'ungraded trial')}, which would leave every comparison incomplete.{advice}"
        )
    pack_runs = list(run.pack_runs.values_list("pk", "pack", "pack__agent_id"))
    for pack_run, pack, _ in pack_runs:
        StoredPack.objects.filter(pk=pack).update(baseline=pack_run)
    return f"{run.pk} is now the baseline of {', '.join(agent_id for _, _, agent_id in pack_runs)}."


def unpin_run(run: Run) -> str:
    count = StoredPack.objects.filter(baseline__run=run).update(baseline=None)
    return f"{run.pk} {'is no longer' if count else 'was not'} a baseline."
