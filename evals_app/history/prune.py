"""Dropping old transcripts. Outcomes, answers and checks stay, and with them every trend."""

from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from evals_app.models import Run, TrialDetail
from harnesses_app.lib.batches import batches

# Small commits, so that runs in progress are not kept waiting for SQLite's lock.
_BATCH = 500


def prunable_runs(older_than_days: int) -> QuerySet[Run]:
    """Of every organisation."""
    return Run.objects.filter(
        is_pruned=False, finished_at__lte=timezone.now() - timedelta(days=older_than_days)
    )


def prune_run(run: Run) -> None:
    trials = list(run.trials.values_list("pk", flat=True))
    for batch in batches(trials, _BATCH):
        TrialDetail.objects.filter(pk__in=batch).update(events=[])
    Run.objects.filter(pk=run.pk).update(is_pruned=True)
