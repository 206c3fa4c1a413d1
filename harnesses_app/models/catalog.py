"""What harnesses choose from: capabilities, providers and models."""

from django.db import models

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


class ProviderTicket(models.Model):
    """A place in the queue for a provider that has a concurrency limit."""

    key = models.CharField(max_length=64, db_index=True)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.key} #{self.pk}"
