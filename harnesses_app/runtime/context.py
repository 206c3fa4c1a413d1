"""The state that a turn shares with its capabilities and tools."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from harnesses_app.lib.secrets import Masker
from harnesses_app.lib.text import Json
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
    """The files, values and secrets that last from one turn to the next.

    A session stores them. A trial keeps them in memory until it ends.
    """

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
    """What the loop passes to every tool and capability during a turn."""

    session: SessionState
    conversation: Conversation
    model: ModelClient
    pool: ClientPool
    log: CallLog
    emit: Emit
    # Every layer's rules. An address must satisfy them all.
    network: tuple[NetworkAccess, ...] = ()
    mcp_servers: Mapping[str, McpServer] = field(default_factory=dict)
    # In a trial, the case's inputs, for a user's own agent that asks for them.
    inputs: Json = field(default_factory=dict)

    @property
    def workspace(self) -> Workspace:
        return self.session.workspace
