from django.db import models

from harnesses_app.models.base import Owned
from harnesses_app.models.fields import AnyTextField, DocumentField, IdField


class Schedule(Owned):
    id = IdField(prefix="schedule")
    cron = models.CharField(max_length=200)
    timezone = models.CharField(max_length=64, default="UTC")
    # The body of `POST /runs` that each firing sends.
    request = DocumentField()
    is_enabled = models.BooleanField(default=True)
    next_at = models.DateTimeField(null=True, db_index=True, editable=False)
    last_fired_at = models.DateTimeField(null=True, editable=False)
    # Why the last firing started no run.
    problem = AnyTextField(blank=True, default="", editable=False)
    created_by = AnyTextField(editable=False)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"{', '.join(self.request['packs'])} at {self.cron}"


class Webhook(Owned):
    """The address is encrypted too: for Slack, it is the secret."""

    id = IdField(prefix="webhook")
    name = AnyTextField(blank=True, default="")
    host = models.CharField(max_length=255, editable=False)
    sealed_url = models.TextField(editable=False)
    sealed_secret = models.TextField(editable=False)
    events = DocumentField()
    is_enabled = models.BooleanField(default=True)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name or self.host


class Delivery(models.Model):
    """Written in the same commit as what it tells of, so that no notice is lost."""

    class Status(models.TextChoices):
        PENDING = "pending"
        DELIVERED = "delivered"
        FAILED = "failed"

    id = IdField(prefix="delivery")
    webhook = models.ForeignKey(Webhook, models.CASCADE, related_name="deliveries")
    event = models.CharField(max_length=32)
    status = models.CharField(max_length=16, choices=Status, default=Status.PENDING)
    attempts = models.PositiveSmallIntegerField(default=0)
    # Null once it is delivered or given up.
    due_at = models.DateTimeField(null=True, db_index=True)
    problem = AnyTextField(blank=True, default="")
    created_at = models.DateTimeField(auto_now_add=True)
    body = DocumentField()

    class Meta:
        verbose_name_plural = "deliveries"

    def __str__(self) -> str:
        return f"{self.event} to {self.webhook}"
