"""What `tackroom serve` tells a person at a terminal, in place of the log's lines about each request and run."""

from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from evals_app.grading.outcomes import Outcome
from evals_app.models import Run, Study
from evals_app.models.runs import ACTIVE
from evals_app.pages.tags import short
from harnesses_app.lib.text import clip, counted
from harnesses_app.management.terminal import note

# A run is dated before the transaction that creates it commits.
_COMMIT_DELAY = timedelta(seconds=30)
_TOLD_PURPOSES = (Run.Purpose.ORDINARY, Run.Purpose.SCHEDULED, Run.Purpose.REGRADE)


def run_address(address: str, run: Run) -> str:
    return f"{address}/runs/{short(run.pk)}"


def run_result(run: Run) -> str:
    """One or two sentences on a run that has ended, with the reason for its first error."""
    counts = [f"{run.passed:,} of {run.trial_count:,} passed"]
    if run.failed:
        counts.append(f"{run.failed:,} failed")
    if run.errors:
        counts.append(counted(run.errors, "error"))
    if run.skipped:
        counts.append(f"{run.skipped:,} skipped")
    said = f"{', '.join(counts)}."
    if run.status != Run.Status.FINISHED:
        return f"The run was {run.status}: {said}"
    for outcome in (Outcome.ERROR, Outcome.SKIP):
        if trial := run.trials.filter(outcome=outcome).order_by("pk").first():
            return f"{said} The first {outcome}: {_on_one_line(trial.reason).rstrip('.')}."
    return said


def study_result(study: Study) -> str:
    if study.status != Run.Status.FINISHED:
        return f"The {study.kind} was {study.status}."
    return _on_one_line(study.summary)


def _on_one_line(text: str) -> str:
    return clip(" ".join(text.split()), 400)


class Narrator:
    """It tells when each run, comparison, explanation and experiment starts and ends in this server."""

    def __init__(self, org_id: str, address: str, silent_about: str) -> None:
        """`silent_about` is the name of an author who tells of its own work."""
        self._address, self._silent_about = address, silent_about
        self._own = {"org": org_id, "worked_by": Run.WorkedBy.WORKERS}
        self._started_at = self._looked_at = timezone.now()
        self._under_way: set[str] = set()
        self._ended: set[str] = set()

    def tell_news(self) -> None:
        now = timezone.now()
        runs = Run.objects.filter(**self._own, purpose__in=_TOLD_PURPOSES)
        studies = Study.objects.filter(**self._own)
        for work in sorted([*self._changed(runs), *self._changed(studies)], key=lambda each: each.created_at):
            self._tell(work)
        self._looked_at = now

    def _changed(self, rows: QuerySet[Run] | QuerySet[Study]) -> list[Run | Study]:
        """Those that have started, been resumed or ended since the last look."""
        rows = rows.exclude(created_by=self._silent_about)
        since = max(self._started_at, self._looked_at - _COMMIT_DELAY)
        active = set(rows.filter(status__in=ACTIVE).values_list("pk", flat=True))
        new = set(rows.filter(created_at__gte=since).values_list("pk", flat=True)) - self._ended
        changed = (active ^ self._under_way) | (new - self._under_way)
        return list(rows.filter(pk__in=changed))

    def _tell(self, work: Run | Study) -> None:
        if isinstance(work, Run):
            packs = list(work.pack_runs.values_list("pack__agent_id", flat=True))
            kind = "regrade" if work.purpose == Run.Purpose.REGRADE else "run"
            address = run_address(self._address, work)
        else:
            packs, kind, address = work.packs, work.kind, f"{self._address}/{work.kind}s/{work.pk}"
        subject = f"The {kind} of {packs[0] if len(packs) == 1 else counted(len(packs), 'pack')}"
        if not work.is_active:
            result = run_result(work) if isinstance(work, Run) else study_result(work)
            note(f"{subject} has ended. {result} See {address}")
            self._under_way.discard(work.pk)
            self._ended.add(work.pk)
        elif work.pk not in self._under_way:
            note(f"{subject} is under way: {address}")
            self._under_way.add(work.pk)
