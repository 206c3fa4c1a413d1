"""What harnesses choose from: capabilities, providers and models."""

import json

from django.db import models
from django.utils import timezone

from harnesses_app.models.base import Owned
from harnesses_app.models.fields import AnyTextField, DocumentField, IdField


class StoredCapability(Owned):
    class Kind(models.TextChoices):
        BUILT_IN = "built_in"
        CUSTOM = "custom"
        MCP = "mcp"

    ref = models.CharField(max_length=255)
    kind = models.CharField(max_length=16, choices=Kind)
    name = AnyTextField()
    description = AnyTextField(blank=True, default="")
    category = AnyTextField(blank=True, default="")
    system_prompt = AnyTextField(blank=True, default="")
    # The config schema, tools, dependencies and features.
    details = DocumentField(default=dict, blank=True)
    # An MCP server's entry, encrypted because it may hold a token.
    sealed_server = models.TextField(blank=True, default="", editable=False)

    class Meta:
        verbose_name = "capability"
        verbose_name_plural = "capabilities"
        constraints = [models.UniqueConstraint(fields=["org", "ref"], name="one_capability_per_ref")]

    def __str__(self) -> str:
        return self.ref


class StoredProvider(Owned):
    """Registered by the operator alone: it names an address and a variable."""

    name = models.CharField(max_length=64)
    kind = models.CharField(max_length=16)
    base_url = models.CharField(max_length=2048, blank=True, default="")
    key_variable = models.CharField(max_length=200, blank=True, default="")
    sealed_key = models.TextField(blank=True, default="", editable=False)
    concurrency = models.PositiveIntegerField(null=True, blank=True)

    class Meta:
        verbose_name = "provider"
        constraints = [models.UniqueConstraint(fields=["org", "name"], name="one_provider_per_name")]

    def __str__(self) -> str:
        return self.name


class StoredModel(Owned):
    id = IdField(prefix="model")
    # As provider/name.
    label = models.CharField(max_length=320)
    parameters = DocumentField(default=dict, blank=True)
    context_window = models.PositiveIntegerField(null=True, blank=True)
    # Dollars per million tokens.
    input_price = models.FloatField(null=True, blank=True)
    output_price = models.FloatField(null=True, blank=True)

    class Meta:
        verbose_name = "model"
        constraints = [models.UniqueConstraint(fields=["org", "label"], name="one_model_per_label")]

    def __str__(self) -> str:
        return self.label


class RegistryEdit(Owned):
    """One edit of a provider or a registered model. It outlives what it is about, and never holds a key."""

    class Subject(models.TextChoices):
        PROVIDER = "provider"
        MODEL = "model"

    class Action(models.TextChoices):
        ADDED = "added"
        CHANGED = "changed"
        REMOVED = "removed"

    subject = models.CharField(max_length=16, choices=Subject)
    name = models.CharField(max_length=320)
    action = models.CharField(max_length=16, choices=Action)
    # [before, after] by the name of each field that changed. Null stands for not set.
    fields = DocumentField(default=dict, blank=True)
    is_key_changed = models.BooleanField(default=False)
    author = AnyTextField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name = "provider or model edit"
        indexes = [models.Index(fields=["org", "created_at"], name="registry_edits_by_time")]

    def __str__(self) -> str:
        return f"The {self.subject} {self.name} was {self.action}"

    @property
    def details(self) -> str:
        """For the operator alone, since it names addresses."""
        sentences = []
        for name, values in self.fields.items():
            before, after = (
                "unset" if each is None else json.dumps(each, ensure_ascii=False) for each in values
            )
            sentences.append(f"The {name} went from {before} to {after}.")
        if self.is_key_changed:
            sentences.append(f"The key was {self.action}.")
        return " ".join(sentences)


class ProviderTicket(models.Model):
    """A place in the queue for a provider that has a concurrency limit."""

    key = models.CharField(max_length=64, db_index=True)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.key} #{self.pk}"
