"""Harnesses and agents, with the revisions that every save leaves behind."""

from django.db import models
from django.db.models import Q

from harnesses_app.models.base import Owned
from harnesses_app.models.fields import AnyTextField, DocumentField, IdField


class Status(models.TextChoices):
    ACTIVE = "active"
    ARCHIVED = "archived"
    DELETED = "deleted"


class Layered(Owned):
    """What a harness, an agent and a session can each set."""

    tags = DocumentField(default=list, blank=True)
    system_prompt = AnyTextField(blank=True, default="")
    capabilities = DocumentField(default=list, blank=True)
    # As provider/name.
    model = models.CharField(max_length=320, blank=True, default="")
    network_access = DocumentField(null=True, blank=True)
    initial_files = DocumentField(default=list, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        abstract = True


class TurnSettings(models.Model):
    """What an agent and a session can set, and a harness cannot."""

    tools = DocumentField(default=list, blank=True)
    max_iterations = models.PositiveIntegerField(null=True, blank=True)
    parallel_tool_calls = models.BooleanField(null=True, blank=True)

    class Meta:
        abstract = True


class Definition(Layered):
    """Changed only through `definitions.saving`, which writes the revision."""

    name = models.CharField(max_length=200)
    display_name = AnyTextField(blank=True, default="")
    description = AnyTextField(blank=True, default="")
    status = models.CharField(max_length=16, choices=Status, default=Status.ACTIVE)
    revision = models.PositiveIntegerField(default=0, editable=False)
    archived_at = models.DateTimeField(null=True, editable=False)
    deleted_at = models.DateTimeField(null=True, editable=False)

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
    author = AnyTextField()
    note = AnyTextField(blank=True, default="")
    created_at = models.DateTimeField(auto_now_add=True)
    # The fields as they were saved, and the layers that they meant then, a harness's parents included.
    definition = DocumentField()
    layers = DocumentField()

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


class Agent(Definition, TurnSettings):
    id = IdField(prefix="agent")
    harness = models.ForeignKey(Harness, models.RESTRICT, related_name="agents")
    # For an agent that mirrors a catalog entry: its file, and what only an operator may set.
    catalog_file = AnyTextField(blank=True, default="", editable=False)
    catalog_profile = DocumentField(null=True, editable=False)


class AgentRevision(Revision):
    owner = models.ForeignKey(Agent, models.CASCADE, related_name="revisions")

    def __str__(self) -> str:
        return f"{self.owner.name}@{self.number}"
