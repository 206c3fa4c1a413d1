from django.db import models

from evals_app.grading.outcomes import Outcome
from evals_app.models.packs import StoredPack
from harnesses_app.models.fields import DocumentField

# The column of CaseStats and TierStats that counts each outcome.
COUNTER_BY_OUTCOME: dict[str, str] = {
    Outcome.PASS: "passes",
    Outcome.FAIL: "failures",
    Outcome.ERROR: "errors",
    Outcome.SKIP: "skips",
}


class CaseStats(models.Model):
    """`user_harness_stats` for one case on one model, updated with the results that it counts."""

    class Trouble(models.TextChoices):
        """Worst first."""

        # Never stored, because it depends on the other cases. `trends/attention.py` decides it.
        NEWLY_FAILING = "newly_failing"
        FAILING = "failing"
        FLAKY = "flaky"
        ERRORING = "erroring"

    class Removed(models.TextChoices):
        CASE = "case"
        PACK = "pack"

    pack = models.ForeignKey(StoredPack, models.CASCADE, related_name="stats", db_index=False)
    case = models.CharField(max_length=512)
    model = models.CharField(max_length=320)
    passes = models.PositiveIntegerField(default=0)
    failures = models.PositiveIntegerField(default=0)
    errors = models.PositiveIntegerField(default=0)
    skips = models.PositiveIntegerField(default=0)
    # Of the run whose setup was frozen last: its last trial's outcome and start, and when it was frozen.
    last_outcome = models.CharField(max_length=8)
    last_at = models.DateTimeField()
    frozen_at = models.FloatField(default=0, help_text="In seconds since 1970.")
    # The newest trials that ran, oldest first, as [the run's frozen_at, trial number, outcome].
    window = DocumentField(default=list)
    # The last few runs' trials that no longer fit in the window, as [the run's frozen_at, passes, graded trials].
    overflow = DocumentField(default=list)
    # Read off the window, so that pages can sort and filter by them.
    rolling_passes = models.PositiveSmallIntegerField(default=0)
    rolling_runs = models.PositiveSmallIntegerField(default=0)
    rolling_errors = models.PositiveSmallIntegerField(default=0)
    # The same, with the overflow.
    recent_passes = models.PositiveIntegerField(default=0)
    recent_runs = models.PositiveIntegerField(default=0)
    has_failed_last_run = models.BooleanField(default=False)
    # The number of a trial of the newest run that was an error.
    error_trial = models.BigIntegerField(null=True, blank=True)
    trouble = models.CharField(max_length=16, choices=Trouble, blank=True, default="")
    # What is no longer there, and whether an editor has hidden the row. A later run resets both.
    removed = models.CharField(max_length=8, choices=Removed, blank=True, default="")
    is_cleared = models.BooleanField(default=False)

    class Meta:
        verbose_name_plural = "case stats"
        constraints = [
            models.UniqueConstraint(fields=["pack", "model", "case"], name="one_stats_row_per_case")
        ]

    def __str__(self) -> str:
        return f"{self.pack}::{self.case} on {self.model}"
