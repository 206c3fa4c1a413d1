from django.db import models

from evals_app.models.runs import OUTCOME_CHOICES, Trial
from harnesses_app.models.base import Owned
from harnesses_app.models.fields import AnyTextField


class TierStats(Owned):
    """`harness_stats` for one agent at one tier."""

    agent_id = models.CharField(max_length=255)
    tier = models.CharField(max_length=16)
    passes = models.PositiveIntegerField(default=0)
    failures = models.PositiveIntegerField(default=0)
    errors = models.PositiveIntegerField(default=0)
    skips = models.PositiveIntegerField(default=0)
    eval_count = models.PositiveIntegerField(default=0)
    eval_sum = models.FloatField(default=0)
    last_outcome = models.CharField(max_length=8, choices=OUTCOME_CHOICES)
    last_at = models.DateTimeField()
    last_profile = models.CharField(max_length=255)
    last_reason = AnyTextField(blank=True, default="")
    last_trial = models.ForeignKey(Trial, models.SET_NULL, null=True, blank=True, related_name="+")
    # It failed or errored here, and has not passed this tier or a higher one since.
    is_failing = models.BooleanField(default=False)

    class Meta:
        verbose_name_plural = "tier stats"
        constraints = [
            models.UniqueConstraint(fields=["org", "agent_id", "tier"], name="one_stats_row_per_tier")
        ]

    def __str__(self) -> str:
        return f"{self.agent_id} at {self.tier}"
