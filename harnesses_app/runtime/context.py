"""What a turn, and the tools that it calls, can reach."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from harnesses_app.lib.secrets import Masker
from harnesses_app.runtime.conversation import Conversation
from harnesses_app.runtime.events import Emit
from harnesses_app.runtime.mcp_servers import McpServer
from harnesses_app.runtime.network import NetworkAccess
from harnesses_app.runtime.providers.base import CallLog
from harnesses_app.runtime.providers.client import ClientPool, ModelClient
from harnesses_app.runtime.usage import Usage
from harnesses_app.runtime.workspace import Workspace


@dataclass
class SessionState:
    """A trial has one too, which ends with it."""

    id: str
    workspace: Workspace
    title: str | None = None
    locale: str | None = None
    agent_name: str | None = None
    earlier_usage: Usage = field(default_factory=Usage)
    values: dict[str, str] = field(default_factory=dict)
    secrets: dict[str, str] = field(default_factory=dict)
    masker: Masker = field(default_factory=Masker)


@dataclass
class Context:
    session: SessionState
    conversation: Conversation
    model: ModelClient
    pool: ClientPool
    log: CallLog
    emit: Emit
    # Every layer's rules. An address must satisfy them all.
    network: tuple[NetworkAccess, ...] = ()
    mcp_servers: Mapping[str, McpServer] = field(default_factory=dict)

    @property
    def workspace(self) -> Workspace:
        return self.session.workspace
