"""The fields that people give a harness, agent or session. The API, YAML files and commands all use these."""

from collections.abc import Collection
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from harnesses_app.lib.errors import UserError, closest, did_you_mean
from harnesses_app.lib.ids import SLUG, is_slug
from harnesses_app.lib.text import Json, quoted
from harnesses_app.runtime.layers import ClientTool, InitialFile
from harnesses_app.runtime.network import NetworkAccess
from harnesses_app.runtime.workspace import Workspace, decode_content

RESERVED_NAMES = ("default", "preview", "check-name")
MAX_INITIAL_BYTES = 5 * 2**20
# What a page calls each field whose label is not its name in words.
FIELD_LABELS = {
    "default_model_id": "Model",
    "parent_harness_id": "Parent",
    "harness_id": "Harness",
    "max_iterations": "Model calls in one turn",
    "tools": "Client-side tools",
}


def check_name(name: str) -> str:
    if not is_slug(name):
        raise ValueError(
            "must be at most 64 lower-case letters and digits, in words joined by single hyphens"
        )
    if name in RESERVED_NAMES:
        raise ValueError(f'"{name}" is reserved')
    return name


def _within(limit: int) -> AfterValidator:
    def check(text: str) -> str:
        if len(text.encode()) > limit:
            raise ValueError(f"is over the limit of {limit // 1024:,} KiB")
        return text

    return AfterValidator(check)


def _check_files(files: list[InitialFile]) -> list[InitialFile]:
    workspace = Workspace()
    try:
        for file in files:
            workspace.write(file.path, decode_content(file.content, file.encoding))
    except UserError as error:
        raise ValueError(str(error)) from None
    if workspace.size > MAX_INITIAL_BYTES:
        raise ValueError("are over the limit of 5 MiB together")
    return files


Slug = Annotated[
    str, AfterValidator(check_name), Field(json_schema_extra={"pattern": f"^{SLUG}$", "maxLength": 64})
]
Title = Annotated[str, _within(2048)]
Description = Annotated[str, _within(10 * 1024)]
Prompt = Annotated[str, _within(2**20)]
Reference = Annotated[str, Field(min_length=1, max_length=320, pattern=r"^[^\x00]*$")]
Tags = Annotated[list[Annotated[str, Field(max_length=200)]], Field(max_length=100)]
Locale = Annotated[str, Field(pattern=r"^[A-Za-z]{2,8}([-_][A-Za-z0-9]{1,8}){0,3}$")]


class Input(BaseModel):
    """Null means "not set". Unknown keys are let through for newer clients, unless they look like a slip."""

    model_config = ConfigDict(defer_build=True, protected_namespaces=())

    @model_validator(mode="before")
    @classmethod
    def _refuse_mistaken_keys(cls, written: Any) -> Any:
        if not isinstance(written, dict):
            return written
        for key in written.keys() - cls.model_fields.keys():
            if written[key] and key in ("mcpServers", "mcp_servers"):
                raise ValueError(f'{key}: only the operator adds MCP servers. Use the capability "mcp:<id>"')
            if written[key] is not None and (meant := _intended_key(key, cls.model_fields)):
                advice = did_you_mean(key, meant) or "Remove it"
                raise ValueError(f'there is no field "{key}". {advice}')
        return {key: value for key, value in written.items() if value is not None}


# Names that one thing goes by in other bodies, in YAML files and in flags. To ignore one would lose a setting.
_ALIKE = (
    ("model_id", "default_model_id", "model", "default_model"),
    ("parent_harness_id", "parent", "parent_id", "parent_harness", "parent_harness_name"),
    ("harness_name", "harness_id", "harness"),
    ("agent_name", "agent_id", "agent"),
    ("system_prompt", "prompt", "instructions"),
)


def _intended_key(key: str, known: Collection[str]) -> str | None:
    for names in _ALIKE:
        if key in names:
            return next((name for name in names if name in known), None)
    return closest(key, known, cutoff=0.85)


class CapabilityRef(Input):
    ref: Reference
    config: Json = {}

    @model_validator(mode="before")
    @classmethod
    def _accept_bare_ref(cls, written: Any) -> Any:
        if isinstance(written, dict) and "ref" in written and (others := written.keys() - {"ref", "config"}):
            raise ValueError(f'there is no field {quoted(min(others))}. Put settings under "config"')
        return {"ref": written} if isinstance(written, str) else written


Capabilities = Annotated[list[CapabilityRef], Field(max_length=250)]


class LayerFields(Input):
    tags: Tags = []
    system_prompt: Prompt = ""
    capabilities: Capabilities = []
    initial_files: Annotated[list[InitialFile], Field(max_length=100), AfterValidator(_check_files)] = []
    network_access: NetworkAccess | None = None


class TurnFields(LayerFields):
    tools: list[ClientTool] = Field([], max_length=128)
    max_iterations: int | None = Field(None, ge=1, le=10_000)
    parallel_tool_calls: bool | None = None
    harness_id: Reference | None = None
    harness_name: Reference | None = None

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        for thing in ("harness", "agent"):
            if getattr(self, f"{thing}_id", None) and getattr(self, f"{thing}_name", None):
                raise ValueError(f"give {thing}_id or {thing}_name, but not both")
        return self


class DefinitionFields(LayerFields):
    id: str | None = Field(None, pattern=r"^harness_[0-9a-f]{32}$", description="Finds the one to replace.")
    name: Slug
    display_name: Title = ""
    description: Description = ""
    default_model_id: Reference | None = Field(None, description="A model's id, or provider/name.")
    status: Literal["active", "archived", "deleted"] = "active"


class HarnessFields(DefinitionFields):
    parent_harness_id: Reference | None = Field(None, description="A harness's id or name.")


class AgentFields(DefinitionFields, TurnFields):
    id: str | None = Field(None, pattern=r"^agent_[0-9a-f]{32}$")
    system_prompt: Prompt


class SessionFields(TurnFields):
    agent_id: Reference | None = None
    agent_name: Reference | None = None
    model_id: Reference | None = Field(None, description="A model's id, or provider/name.")
    title: Title = ""
    locale: Locale | None = None
    hints: Json | None = None
    workspace_id: str | None = Field(
        None, description="Not supported: each session has a workspace of its own."
    )


class CustomCapabilityFields(Input):
    id: str = Field(
        pattern=r"^[a-z0-9]+([-_][a-z0-9]+)*$", max_length=64, description="The ref that layers name it by."
    )
    name: Title = ""
    description: Description = ""
    system_prompt: Annotated[Prompt, Field(pattern=r"\S")]
