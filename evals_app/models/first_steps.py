from django.db import models

from harnesses_app.models.base import Owned
from harnesses_app.models.fields import AnyTextField


class ModelCheck(Owned):
    """One small call to a model, which was asked for in the console and is made by a worker.

    An organisation keeps its newest check, and the newest one that passed. That one names its chosen model.
    """

    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        PASSED = "passed"
        FAILED = "failed"

    # As provider/name.
    model = models.CharField(max_length=320)
    status = models.CharField(max_length=16, choices=Status, default=Status.QUEUED, db_index=True)
    # Its worker keeps moving this forward. Once it has passed, the worker is taken to be dead.
    expires_at = models.DateTimeField(null=True, blank=True)
    is_downloading = models.BooleanField(default=False)
    # The model's reply if it passed, and otherwise the reason.
    message = AnyTextField(blank=True, default="")
    error_code = models.CharField(max_length=48, blank=True, default="")
    created_by = AnyTextField()
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.model

    @property
    def is_active(self) -> bool:
        return self.status in (self.Status.QUEUED, self.Status.RUNNING)


def chosen_model(org_id: str) -> str | None:
    """The model that last passed a check in the console."""
    passed = ModelCheck.objects.filter(org=org_id, status=ModelCheck.Status.PASSED)
    return passed.order_by("pk").values_list("model", flat=True).last()


class HiddenFirstSteps(Owned):
    """The organisation has taken the first steps off its overview."""

    created_by = AnyTextField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        verbose_name_plural = "hidden first steps"
        constraints = [models.UniqueConstraint(fields=["org"], name="first_steps_hidden_once")]

    def __str__(self) -> str:
        return f"Hidden by {self.created_by}"
