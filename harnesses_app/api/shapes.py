"""What the API answers with. Views fill these keys, and the OpenAPI schema is made from them."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict

from harnesses_app.lib.text import Json
from harnesses_app.runtime.layers import ClientTool, InitialFile
from harnesses_app.runtime.network import NetworkAccess


class Shape(BaseModel):
    model_config = ConfigDict(protected_namespaces=())


class CapabilityUseOut(Shape):
    ref: str
    config: Json


class _Layered(Shape):
    id: str
    tags: list[str]
    system_prompt: str | None
    capabilities: list[CapabilityUseOut]
    initial_files: list[InitialFile]
    network_access: NetworkAccess | None
    created_at: datetime
    updated_at: datetime


class _TurnSettings(Shape):
    harness_id: str
    tools: list[ClientTool]
    max_iterations: int | None
    parallel_tool_calls: bool | None


class _Definition(_Layered):
    name: str
    display_name: str | None
    description: str | None
    default_model_id: str | None
    status: Literal["active", "archived", "deleted"]
    revision: int
    archived_at: datetime | None
    deleted_at: datetime | None


class HarnessOut(_Definition):
    parent_harness_id: str | None
    is_built_in: bool


class AgentOut(_TurnSettings, _Definition):
    system_prompt: str
    source: Literal["database", "catalog"]


class RevisionOut(Shape):
    number: int
    author: str
    note: str
    created_at: datetime


class RevisionDetail(RevisionOut):
    definition: Json
    layers: list[Json]


class Difference(Shape):
    before: int
    after: int
    changes: list[Json]
    diff: str


class Availability(Shape):
    available: bool


class Preview(Shape):
    system_prompt: str
    tools: list[Json]
    model: str | None
    layers: list[Json]
    capabilities: list[Json]
    tokens: dict[str, int]
    warnings: list[str]


class CapabilityOut(Shape):
    id: str
    name: str
    description: str
    status: Literal["available"]
    category: str | None
    system_prompt: str | None
    tool_definitions: list[Json]
    dependencies: list[str]
    features: list[str]
    config_schema: Json
    is_mcp: bool
    is_skill: bool
    is_custom: bool


class ModelOut(Shape):
    id: str
    label: str
    parameters: Json
    context_window: int | None


class ProviderOut(Shape):
    name: str
    kind: str
    concurrency: int | None
    is_ready: bool


class TokenUse(Shape):
    input_tokens: int
    output_tokens: int


class SessionOut(_TurnSettings, _Layered):
    organization_id: str
    workspace_id: str
    agent_id: str | None
    model_id: str | None
    title: str | None
    locale: str | None
    hints: Json | None
    status: Literal["started", "active", "idle", "waitingfortoolresults"]
    features: list[str]
    usage: TokenUse
    preview: str | None
    output_preview: str | None


class MessageOut(Shape):
    id: str
    session_id: str
    sequence: int
    role: Literal["user", "agent"]
    content: list[Json]
    created_at: datetime


class EventOut(Shape):
    id: str
    type: str
    ts: datetime
    session_id: str
    sequence: int
    context: dict[str, str]
    data: Json


class Cancellation(Shape):
    status: Literal["cancelled", "no_op"]
    message: str


class Accepted(Shape):
    accepted: int
    status: Literal["active"]


class Count(Shape):
    count: int


class SecretOut(Shape):
    name: str
    created_at: datetime
    updated_at: datetime


class ValueOut(Shape):
    key: str
    value: str
    created_at: datetime
    updated_at: datetime


class FileOut(Shape):
    id: str
    session_id: str
    path: str
    name: str
    is_directory: bool
    is_readonly: bool
    size_bytes: int
    created_at: datetime
    updated_at: datetime


class FileContent(FileOut):
    content: str
    encoding: Literal["text", "base64"]


class FileMatches(Shape):
    path: str
    matches: list[Json]


class Deleted(Shape):
    deleted: bool
