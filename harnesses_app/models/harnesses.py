"""Harnesses and agents, with the revisions that every save leaves behind."""

from django.db import models
from django.db.models import Q

from harnesses_app.models.base import Owned
from harnesses_app.models.fields import AnyTextField, DocumentField, IdField


class Status(models.TextChoices):
    ACTIVE = "active"
    ARCHIVED = "archived"
    DELETED = "deleted"


class Definition(Owned):
    """What harnesses and agents have in common."""

    name = models.CharField(max_length=64)
    display_name = AnyTextField(blank=True, default="")
    description = AnyTextField(blank=True, default="")
    tags = DocumentField(default=list, blank=True)
    system_prompt = AnyTextField(blank=True, default="")
    capabilities = DocumentField(default=list, blank=True)
    status = models.CharField(max_length=16, choices=Status, default=Status.ACTIVE)
    revision = models.PositiveIntegerField(default=0, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        abstract = True
        constraints = [
            models.UniqueConstraint(
                fields=["org", "name"], condition=~Q(status=Status.DELETED), name="one_%(class)s_per_name"
            )
        ]

    def __str__(self) -> str:
        return self.name


class Revision(models.Model):
    """Never changed once written."""

    number = models.PositiveIntegerField()
    # The fields as they were saved, and the layers that they meant at that moment.
    definition = DocumentField()
    layers = DocumentField()
    author = AnyTextField()
    note = AnyTextField(blank=True, default="")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        abstract = True
        constraints = [models.UniqueConstraint(fields=["owner", "number"], name="one_%(class)s_per_number")]


class Harness(Definition):
    id = IdField(prefix="harness")
    parent = models.ForeignKey("self", models.RESTRICT, null=True, blank=True, related_name="children")
    is_built_in = models.BooleanField(default=False, editable=False)

    class Meta(Definition.Meta):
        verbose_name_plural = "harnesses"


class HarnessRevision(Revision):
    owner = models.ForeignKey(Harness, models.CASCADE, related_name="revisions")

    def __str__(self) -> str:
        return f"{self.owner.name}@{self.number}"
