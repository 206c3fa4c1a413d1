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
        NEWLY_FAILING = "newly_failing"
        ERRORING = "erroring"
        FLAKY = "flaky"
        FAILING = "failing"

    pack = models.ForeignKey(StoredPack, models.CASCADE, related_name="stats", db_index=False)
    case = models.CharField(max_length=512)
    model = models.CharField(max_length=320)
    passes = models.PositiveIntegerField(default=0)
    failures = models.PositiveIntegerField(default=0)
    errors = models.PositiveIntegerField(default=0)
    skips = models.PositiveIntegerField(default=0)
    last_outcome = models.CharField(max_length=8)
    last_at = models.DateTimeField()
    # The newest trials that ran, oldest first, as [seconds since 1970, trial number, outcome].
    window = DocumentField(default=list)
    # Read off the window, so that pages can sort and filter by them.
    rolling_passes = models.PositiveSmallIntegerField(default=0)
    rolling_runs = models.PositiveSmallIntegerField(default=0)
    trouble = models.CharField(max_length=16, choices=Trouble, blank=True, default="")

    class Meta:
        verbose_name_plural = "case stats"
        constraints = [
            models.UniqueConstraint(fields=["pack", "model", "case"], name="one_stats_row_per_case")
        ]

    def __str__(self) -> str:
        return f"{self.pack}::{self.case} on {self.model}"
