from django.db import models

from harnesses_app.models.base import Owned
from harnesses_app.models.fields import AnyTextField, DocumentField


class StoredPack(Owned):
    """The pack of one agent, across all its versions. Trends and baselines hang on this."""

    agent_id = models.CharField(max_length=255)
    name = AnyTextField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        verbose_name = "pack"
        constraints = [models.UniqueConstraint(fields=["org", "agent_id"], name="one_pack_per_agent")]

    def __str__(self) -> str:
        return self.agent_id


class PackVersion(models.Model):
    """One distinct content of a pack: its cases, fixtures and rubrics. Never changed once written."""

    pack = models.ForeignKey(StoredPack, models.CASCADE, related_name="versions")
    digest = models.CharField(max_length=32)
    case_count = models.PositiveIntegerField()
    created_at = models.DateTimeField(auto_now_add=True)
    content = DocumentField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["pack", "digest"], name="one_version_per_content")]

    def __str__(self) -> str:
        return f"{self.pack} {self.digest[:8]}"
