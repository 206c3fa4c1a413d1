"""A layer is the prompt, capabilities, model and limits that one harness, agent or session adds to a turn."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from harnesses_app.lib.frozen import Frozen
from harnesses_app.lib.text import Json
from harnesses_app.runtime.network import NetworkAccess
from harnesses_app.runtime.providers.choice import ExternalAgent, ModelChoice

TOOL_NAME = r"^[A-Za-z0-9_-]{1,64}$"


class CapabilityUse(Frozen):
    ref: str
    config: Json = {}
    # A custom capability's text, as it was when the layer was saved.
    prompt: str | None = None


class InitialFile(Frozen):
    model_config = ConfigDict(extra="forbid")

    path: str
    content: str
    encoding: Literal["text", "base64"] = "text"
    is_readonly: bool = False


class ClientTool(Frozen):
    """A tool that the caller runs. The turn waits for its result."""

    type: Literal["client_side"] = "client_side"
    name: Annotated[str, Field(pattern=TOOL_NAME)]
    description: Annotated[str, Field(max_length=10_240)]
    parameters: Json


class MessageTemplate(Frozen):
    """One message of a prompt that a trial's inputs fill."""

    role: Literal["system", "user", "assistant"]
    content: str


class Layer(Frozen):
    kind: Literal["harness", "agent", "session"]
    name: str = ""
    revision: int | None = None
    system_prompt: str = ""
    # Whether `{topic}` in an agent's prompt stays as it is.
    is_prompt_literal: bool = False
    # Whether an agent's prompt is the whole system message when it runs on the harness `base`.
    is_prompt_alone: bool = False
    # What a trial sends in place of its scenario's description. Chats do not use them.
    message_templates: list[MessageTemplate] = []
    capabilities: list[CapabilityUse] = []
    model: ModelChoice | None = None
    tools: list[ClientTool] = []
    initial_files: list[InitialFile] = []
    network_access: NetworkAccess | None = None
    max_iterations: int | None = None
    parallel_tool_calls: bool | None = None
    locale: str | None = None


class AgentProfile(Frozen):
    """An agent, whether it came from the database or from a catalog file."""

    layer: Layer
    harness_name: str | None = None
    parameters: Json = {}
    # Where a bare model name goes, and how the agent reaches that provider.
    provider: str | None = None
    base_url: str | None = None
    api: Literal["chat", "responses"] | None = None
    external: ExternalAgent | None = None

    def at_own_address(self, choice: ModelChoice) -> ModelChoice:
        """Apply the agent's base URL, API and external agent to a model of the agent's own provider.

        A model of another provider is left as it is, so that its key is never sent to the agent's address.
        """
        if choice.provider != self.provider:
            return choice
        return choice.model_copy(
            update={"base_url": self.base_url, "api": self.api, "external": self.external}
        )


def inherited_model(layers: Sequence[Layer]) -> ModelChoice | None:
    """The model of the last layer that names one."""
    return next((layer.model for layer in reversed(layers) if layer.model), None)
