from harnesses_app.models.capability_history import CapabilityRevision
from harnesses_app.models.catalog import (
    ProviderTicket,
    RegistryEdit,
    StoredCapability,
    StoredModel,
    StoredProvider,
)
from harnesses_app.models.forms import FormReceipt
from harnesses_app.models.harnesses import Agent, AgentRevision, Harness, HarnessRevision, Status
from harnesses_app.models.sessions import Event, Session, SessionTurn, StoredValue, WorkspaceFile

__all__ = [
    "Agent",
    "AgentRevision",
    "CapabilityRevision",
    "Event",
    "FormReceipt",
    "Harness",
    "HarnessRevision",
    "ProviderTicket",
    "RegistryEdit",
    "Session",
    "SessionTurn",
    "Status",
    "StoredCapability",
    "StoredModel",
    "StoredProvider",
    "StoredValue",
    "WorkspaceFile",
]
