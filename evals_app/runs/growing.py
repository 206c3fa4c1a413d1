"""Runs whose trial rows are added while they are worked, because nobody knows at first how many are needed.

Callers hold the run's lock.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from django.db.models import F, Max, Q, QuerySet

from evals_app.grading.outcomes import PENDING, Outcome
from evals_app.models import PackRun, Run, Trial
from evals_app.runs.lifecycle import pending, settle
from evals_app.trials.snapshot import RunOptions


class RunCase(NamedTuple):
    """Where a case is in a run."""

    pack_run: int
    name: str
    position: int


def add_trials(run: Run, cases: Sequence[RunCase]) -> list[int]:
    """Add a trial of each case, to be claimed in this order. Returns their ids."""
    if not cases:
        return []
    earlier = Trial.objects.filter(
        pack_run__in={case.pack_run for case in cases}, case__in={case.name for case in cases}
    )
    latest = earlier.values_list("pack_run", "case").annotate(Max("repeat"))
    repeats = Counter({(pack_run, name): repeat for pack_run, name, repeat in latest})
    trials = []
    for pack_run, name, position in cases:
        repeats[pack_run, name] += 1
        repeat = repeats[pack_run, name]
        trials.append(Trial(run=run, pack_run_id=pack_run, case=name, position=position, repeat=repeat))
    Trial.objects.bulk_create(trials)
    # Reports and pages number a run's trials only if it has repeats.
    run.options["repeat"] = max(run.options["repeat"], *(trial.repeat for trial in trials))
    run.save(update_fields=["options"])
    _change_trial_counts(run, [case.pack_run for case in cases], +1)
    return [trial.pk for trial in trials]


def drop_unclaimed(run: Run, trial_ids: Collection[int]) -> set[int]:
    """Delete those of these trials that no process has taken yet, and return their ids."""
    return _drop(run, pending(run).filter(pk__in=trial_ids, lease=None)) if trial_ids else set()


def finish_growing(run: Run) -> None:
    """End a run, whose study has ended, with the trials that it has finished.

    A process that still works it finds its lease gone, and drops its trials in flight.
    """
    _drop(run, run.trials.filter(Q(outcome=PENDING) | Q(outcome=Outcome.SKIP, error_code="cancelled")))
    run.leases.all().delete()
    _close_gaps_in_repeats(run)
    run.options["repeat"] = run.trials.aggregate(most=Max("repeat"))["most"] or 1
    run.stop_reason = ""
    run.save(update_fields=["options", "stop_reason"])
    for pack_run, case_count in run.pack_runs.values_list("pk", "version__case_count"):
        cases_run = Trial.objects.filter(pack_run=pack_run).values("case").distinct().count()
        PackRun.objects.filter(pk=pack_run).update(is_partial=cases_run < case_count)
    settle(run)


def reopen_growing(run: Run, worked_by: Run.WorkedBy, options: RunOptions) -> None:
    """Let a finished run grow again. Its limit on cost starts from nothing."""
    run.options = options.model_dump() | {"repeat": run.options["repeat"]}
    run.status, run.worked_by, run.finished_at = Run.Status.QUEUED, worked_by, None
    run.spent_usd, run.stop_reason, run.is_pruned = 0, "", False
    run.save(
        update_fields=[
            "options",
            "status",
            "worked_by",
            "finished_at",
            "spent_usd",
            "stop_reason",
            "is_pruned",
        ]
    )


def _drop(run: Run, trials: QuerySet[Trial]) -> set[int]:
    pack_runs = dict(trials.values_list("pk", "pack_run"))
    _change_trial_counts(run, list(pack_runs.values()), -1)
    trials.delete()
    return set(pack_runs)


def _change_trial_counts(run: Run, pack_runs: Sequence[int], each: int) -> None:
    for pack_run, count in Counter(pack_runs).items():
        PackRun.objects.filter(pk=pack_run).update(trial_count=F("trial_count") + each * count)
    run.trial_count += each * len(pack_runs)
    run.save(update_fields=["trial_count"])


def _close_gaps_in_repeats(run: Run) -> None:
    """Regrading and publishing count on each case's repeats being 1, 2, 3 and so on."""
    seen = Counter[tuple[int, str]]()
    rows = run.trials.order_by("repeat").values_list("pk", "pack_run", "case", "repeat")
    for pk, pack_run, name, repeat in list(rows):
        seen[pack_run, name] += 1
        if repeat != seen[pack_run, name]:
            Trial.objects.filter(pk=pk).update(repeat=seen[pack_run, name])
