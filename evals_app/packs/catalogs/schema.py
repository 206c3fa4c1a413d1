"""The keys of a catalog's entries: agents and MCP servers."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)

from evals_app.grading.scalars import typed
from evals_app.packs.fields import (
    Decisions,
    Dollars,
    ModelName,
    Name,
    Parameters,
    Seconds,
    Section,
    Text,
    Words,
)
from evals_app.packs.limits import MAX_HISTORY_MESSAGES, MAX_TEXT_BYTES

# The types of the agents that the user runs: a Python function, and a service.
EXTERNAL_TYPES = ("deterministic", "http")
_PERSONA = ("role", "goal", "backstory")


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("is blank. Give it a value, or remove it")
    return text


def _entry_point(text: str) -> str:
    module, _, function = text.partition(":")
    if not all(part.isidentifier() for part in (*module.split("."), *function.split("."))):
        raise ValueError("must be module:function, such as shop.agent:answer")
    return text


class PriceEntry(Section):
    """Dollars per million tokens, for a model that the price list does not know."""

    other_keys = "error"

    input: Dollars
    output: Dollars
    cached: Dollars | None = None


class CapabilityEntry(Section):
    model_config = ConfigDict(extra="forbid")
    other_keys = "error"

    ref: Name
    config: Annotated[dict[str, Any], BeforeValidator(typed)] = {}


def _as_ref(written: Any) -> Any:
    return {"ref": written} if isinstance(written, str) else written


class MessageEntry(Section):
    model_config = ConfigDict(extra="forbid")
    other_keys = "error"

    role: Literal["system", "user", "assistant"]
    content: Annotated[str, AfterValidator(_not_blank)]


def _in_order(messages: list[MessageEntry]) -> list[MessageEntry]:
    if messages and messages[-1].role != "user":
        raise ValueError("must end with the message of the user. Add one")
    if any(message.role == "system" for message in messages[1:]):
        raise ValueError("may have a system message only at its start. Move it there")
    return messages


class HealthSettings(Section):
    other_keys = "free"

    skip_live: bool = False


class AgentEntry(Section):
    """One agent of the catalog. Other keys are free metadata."""

    model_config = ConfigDict(
        json_schema_extra={
            "anyOf": [
                {"required": list(_PERSONA)},
                {"required": ["system_prompt"]},
                {"required": ["system_prompt_file"]},
                {"required": ["message_templates"]},
                {"required": ["entrypoint"]},
                {"required": ["url"]},
            ]
        }
    )
    other_keys = "free"

    id: Name
    role: Words | None = None
    goal: Words | None = None
    backstory: Words | None = None
    system_prompt: Annotated[str, Field(max_length=MAX_TEXT_BYTES), AfterValidator(_not_blank)] | None = (
        Field(None, description="The prompt, exactly as it is sent. It replaces role, goal and backstory.")
    )
    system_prompt_file: Words | None = Field(None, description="A file with that text, relative to this one.")
    message_templates: Annotated[list[MessageEntry], AfterValidator(_in_order)] = Field(
        [],
        max_length=MAX_HISTORY_MESSAGES,
        description="Messages that each case's inputs fill. They are sent in place of its description.",
    )
    needs_decision: Decisions = None
    type: Name | None = Field(None, description="The provider. Without it, the model's prefix decides.")
    model: ModelName | None = None
    parameters: Parameters = Field({}, description="Sent with each request, such as temperature.")
    harness_name: Name | None = Field(None, description="The harness that the agent runs on.")
    capabilities: list[
        Annotated[CapabilityEntry, BeforeValidator(_as_ref, json_schema_input_type=str | CapabilityEntry)]
    ] = Field([], max_length=250, description="Added to the harness's: each a ref, or {ref, config}.")
    context_window: int | None = Field(None, ge=256, le=10**8, description="The model's window, in tokens.")
    max_iterations: int | None = Field(None, ge=1, le=10_000, description="Model calls in one turn.")
    api: Literal["chat", "responses"] | None = Field(None, description="Which OpenAI protocol to speak.")
    price: PriceEntry | None = None
    base_url: Text | None = None
    openai_base_url: Text | None = None
    anthropic_base_url: Text | None = None
    huggingface_base_url: Text | None = None
    vllm_base_url: Text | None = None
    jetstream_base_url: Text | None = None
    ollama_host: Text | None = None
    entrypoint: Annotated[ModelName, AfterValidator(_entry_point)] | None = Field(
        None, description="For type deterministic: module:function."
    )
    url: Text | None = Field(None, description="For type http. ${NAME} is replaced by that variable.")
    headers: dict[str, str] = Field({}, description="For type http. ${NAME} is replaced by that variable.")
    request_template: Annotated[dict[str, Any], BeforeValidator(typed)] | None = Field(
        None, description="For type http: the JSON body, with {message} or {messages}."
    )
    answer_path: Text | None = Field(None, description="Where an own agent's reply has the answer.")
    messages_path: Words | None = Field(
        None, description="Where it has the turn's messages, in OpenAI's format."
    )
    usage_path: Words | None = Field(None, description="Where it has the token counts.")
    traces: bool = Field(False, description="For type deterministic: read its OpenTelemetry spans.")
    provider_class: Text | None = None
    harness_profile: Name | None = None
    harness: HealthSettings | None = None
    planner_hint: Text | None = None

    @model_validator(mode="after")
    def _has_one_prompt(self) -> Self:
        if self.system_prompt and self.system_prompt_file:
            raise ValueError('an agent has either "system_prompt" or "system_prompt_file". Remove one')
        has_prompt = self.system_prompt or self.system_prompt_file
        is_external = (self.type or "").lower() in EXTERNAL_TYPES
        if self.message_templates and is_external:
            raise ValueError('your own agent is not sent "message_templates". Remove them')
        has_system_template = any(message.role == "system" for message in self.message_templates)
        if has_system_template and (has_prompt or any(getattr(self, key) for key in _PERSONA)):
            raise ValueError(
                '"message_templates" has the system message, so no other prompt is sent. Keep one'
            )
        if has_prompt or is_external or self.message_templates:
            return self
        if missing := " and ".join(f'"{key}"' for key in _PERSONA if not getattr(self, key)):
            raise ValueError(f'a catalog entry needs {missing}. Add that, or give it a "system_prompt"')
        return self


class Stdio(Section):
    other_keys = "error"

    command: Words
    args: list[str] = Field([], description="${NAME} is replaced by that variable.")
    env: dict[str, str] = {}
    cwd: Words | None = Field(None, description="Where it runs, relative to this file.")


class StreamableHttp(Section):
    other_keys = "error"

    url: Words
    headers: dict[str, str] = {}


class McpEntry(Section):
    """One MCP server of the catalog. Other keys are free metadata."""

    other_keys = "free"

    id: Name
    description: Text | None = None
    stdio: Stdio | None = None
    streamable_http: StreamableHttp | None = None
    ref: Words | None = Field(None, description="A streamable HTTP URL, when neither block is given.")
    refs: list[Words] = []
    required_env: list[Name] = Field([], description="All of these variables must be set, and not off.")
    required_env_any: list[Name] = Field([], description="One of these variables must be.")
    timeout_s: Seconds = Field(60, description="For connecting, and for each call.")

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if (self.stdio and self.streamable_http) or not (
            self.stdio or self.streamable_http or self.ref or self.refs
        ):
            raise ValueError('an MCP server needs either "stdio" or "streamable_http". Give it exactly one')
        return self
