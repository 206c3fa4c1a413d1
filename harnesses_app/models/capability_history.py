"""The history of custom capabilities."""

from django.db import models

from harnesses_app.models.catalog import StoredCapability
from harnesses_app.models.fields import AnyTextField, DocumentField


class CapabilityRevision(models.Model):
    """Never changed once written."""

    owner = models.ForeignKey(StoredCapability, models.CASCADE, related_name="revisions")
    number = models.PositiveIntegerField()
    author = AnyTextField()
    note = AnyTextField(blank=True, default="")
    created_at = models.DateTimeField(auto_now_add=True)
    # The name, the description and the prompt text.
    definition = DocumentField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["owner", "number"], name="one_capabilityrevision_per_number")
        ]

    def __str__(self) -> str:
        return f"{self.owner.ref}@{self.number}"
