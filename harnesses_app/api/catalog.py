"""Capabilities, models and providers."""

from django.db.models import Q
from django.urls import path

from harnesses_app.api import shapes
from harnesses_app.api.base import Paging, View, changes_to, endpoint, list_of, page, page_of, present
from harnesses_app.definitions import capabilities
from harnesses_app.definitions.fields import CustomCapabilityFields
from harnesses_app.lib.text import Json
from harnesses_app.models import StoredCapability


def capability_json(row: StoredCapability) -> Json:
    schema = {"type": "object", "properties": {}, "additionalProperties": False}
    details = {
        "config_schema": schema,
        "tool_definitions": [],
        "dependencies": [],
        "features": [],
    } | row.details
    kinds = {"is_mcp": row.kind == row.Kind.MCP, "is_custom": row.kind == row.Kind.CUSTOM, "is_skill": False}
    return present(shapes.CapabilityOut, row, id=row.ref, status="available", **details, **kinds)


class Capabilities(View):
    @endpoint(query=Paging, returns=page_of(shapes.CapabilityOut))
    def get(self, query: Paging) -> Json:
        """List capabilities."""
        wanted = (
            Q(ref__icontains=query.search)
            | Q(name__icontains=query.search)
            | Q(description__icontains=query.search)
        )
        return page(
            self.request, capabilities.all_capabilities(self.org_id).filter(wanted), query, capability_json
        )

    @endpoint(body=CustomCapabilityFields, returns=shapes.CapabilityOut, status=201)
    def post(self) -> Json:
        """Add a capability that is prompt text only."""
        return capability_json(capabilities.create_custom(self.actor, self.body))


class Capability(View):
    @endpoint(returns=shapes.CapabilityOut)
    def get(self, ref: str) -> Json:
        """One capability, with its tools and config schema."""
        return capability_json(capabilities.find_capability(self.org_id, ref))

    @endpoint(body=changes_to(CustomCapabilityFields), returns=shapes.CapabilityOut)
    def patch(self, ref: str) -> Json:
        """Change a custom capability. Whatever uses it gets a new revision."""
        row = capabilities.find_capability(self.org_id, ref)
        return capability_json(capabilities.update_custom(row, self.actor, self.body))

    @endpoint(status=204)
    def delete(self, ref: str) -> None:
        """Remove a custom capability that nothing uses."""
        capabilities.delete_custom(capabilities.find_capability(self.org_id, ref))


class Models(View):
    @endpoint(returns=list_of(shapes.ModelOut))
    def get(self) -> Json:
        """List the models that the operator has registered."""
        return {"data": [present(shapes.ModelOut, row) for row in self.registry.models.values()]}


class Providers(View):
    @endpoint(returns=list_of(shapes.ProviderOut))
    def get(self) -> Json:
        """List providers, and whether this server has what it needs to call each."""
        return {"data": self.registry.describe_providers()}


urlpatterns = [
    path("capabilities", Capabilities.as_view()),
    path("capabilities/<str:ref>", Capability.as_view()),
    path("models", Models.as_view()),
    path("providers", Providers.as_view()),
]
