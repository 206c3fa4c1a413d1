from django.db import models
from django.utils import timezone

from harnesses_app.models.base import Owned
from harnesses_app.models.fields import AnyTextField, DocumentField, IdField


class StoredPlan(Owned):
    """What the planner answered, with the hints that it was given. Never changed once written."""

    id = IdField(prefix="plan")
    goal = AnyTextField()
    model = models.CharField(max_length=320)
    # In order. Each is {agent_provider_id, description, expected_output}.
    steps = DocumentField()
    hints = AnyTextField(blank=True, default="")
    usage = DocumentField()
    warnings = DocumentField(default=list, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    created_by = AnyTextField(blank=True, default="")

    class Meta:
        verbose_name = "plan"
        indexes = [models.Index(fields=["org", "-created_at"])]

    def __str__(self) -> str:
        return self.id
