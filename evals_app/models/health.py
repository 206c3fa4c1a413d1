from typing import Any

from django.db import models
from django.db.models.signals import pre_save
from django.dispatch import receiver

from evals_app.models.runs import OUTCOME_CHOICES, Run, Trial
from harnesses_app.models import Agent, Status
from harnesses_app.models.base import Owned
from harnesses_app.models.fields import AnyTextField, DocumentField, IdField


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
    # What the last check left out, if it passed.
    last_relaxed = DocumentField(default=list, blank=True)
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


@receiver(pre_save, sender=Agent)
def _keep_results_with_their_agent(instance: Agent, **details: Any) -> None:
    """Results are kept by name, since an agent in a file has no row. They follow a rename, and not a namesake."""
    agents = Agent.objects.filter(org=instance.org_id)
    results = TierStats.objects.filter(org=instance.org_id)
    former_name = agents.filter(pk=instance.pk).values_list("name", flat=True).first()
    if former_name is None:
        if deleted := agents.filter(name=instance.name, status=Status.DELETED).order_by("deleted_at").last():
            results.filter(agent_id=instance.name, last_at__lte=deleted.updated_at).delete()
    elif former_name != instance.name:
        results.filter(agent_id=instance.name).delete()
        results.filter(agent_id=former_name).update(agent_id=instance.name)


class HealthCheck(Owned):
    """A check that was asked for in the console, and that one worker carries out."""

    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        FINISHED = "finished"
        CANCELLED = "cancelled"
        INTERRUPTED = "interrupted"

    id = IdField(prefix="check")
    tier = models.CharField(max_length=16)
    # Each agent's id, profile and settings, so that the worker needs no files.
    targets = DocumentField()
    status = models.CharField(max_length=16, choices=Status, default=Status.QUEUED, db_index=True)
    # Its worker keeps moving this forward. Once it has passed, the worker is taken to be dead.
    expires_at = models.DateTimeField(null=True)
    # How many agents have had each outcome so far, with relaxed passes apart.
    counts = DocumentField(default=dict)
    # What it is waiting for, or why it was interrupted.
    note = AnyTextField(blank=True, default="")
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="+")
    created_by = AnyTextField()
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.id

    @property
    def is_active(self) -> bool:
        return self.status in (self.Status.QUEUED, self.Status.RUNNING)

    @property
    def checked_count(self) -> int:
        return sum(self.counts.values())
