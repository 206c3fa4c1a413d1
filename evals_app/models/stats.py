from django.db import models

from evals_app.models.packs import StoredPack
from harnesses_app.models.fields import DocumentField


class CaseStats(models.Model):
    """`user_harness_stats` for one case on one model, updated with the results that it counts."""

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

    class Meta:
        verbose_name_plural = "case stats"
        constraints = [
            models.UniqueConstraint(fields=["pack", "model", "case"], name="one_stats_row_per_case")
        ]

    def __str__(self) -> str:
        return f"{self.pack}::{self.case} on {self.model}"
