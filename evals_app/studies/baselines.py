"""A pack's baseline: what `pinned` means, and what its scheduled runs are compared with."""

from django.db.models import Count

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
    done = f"{run.pk} is now the baseline of {', '.join(agent_id for _, _, agent_id in pack_runs)}."
    return " ".join(filter(None, [done, partial_baseline_warning(run)]))


def partial_baseline_warning(run: Run) -> str | None:
    """What it means to pin this run, if it has only some of a pack's cases."""
    partial = run.pack_runs.filter(is_partial=True).annotate(cases=Count("trials__case", distinct=True))
    shares = [
        f"{cases:,} of the {counted(total, 'case')} of {agent_id}"
        for agent_id, cases, total in partial.values_list("pack__agent_id", "cases", "version__case_count")
    ]
    if not shares:
        return None
    return (
        f"This run has only {', and '.join(shares)}. "
        "A comparison with it treats the others as new, so it cannot tell whether they got worse."
    )


def unpin_run(run: Run) -> str:
    count = StoredPack.objects.filter(baseline__run=run).update(baseline=None)
    return f"{run.pk} {'is no longer' if count else 'was not'} a baseline."
