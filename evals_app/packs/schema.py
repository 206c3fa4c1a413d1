"""The keys of each YAML file. The loader checks files with these, and editors get JSON Schemas from them."""

import re
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)

from evals_app.grading.json_assertions import UserSchema
from evals_app.grading.scalars import typed
from evals_app.packs.limits import (
    MAX_ASSERTIONS,
    MAX_NAME,
    MAX_STAND_IN_CASES,
    MAX_STAND_INS,
    MAX_TAGS,
    MAX_TIMEOUT_S,
    MAX_TURNS,
)
from harnesses_app.runtime.layers import TOOL_NAME
from harnesses_app.runtime.providers.choice import MAX_MODEL_NAME, check_parameters


def _printable(name: str) -> str:
    if not name.isprintable():
        raise ValueError("holds a line break or an invisible character. Remove it")
    return name


def _backend_name(name: Any) -> Any:
    if not isinstance(name, str):
        return name
    name = name.strip().lower()
    return "kubernetes" if name == "k8s" else name


def _as_rate(written: Any) -> Any:
    text = written if isinstance(written, str) else ""
    if match := re.fullmatch(r"\s*([0-9]{1,9})\s*(?:/|of|out of)\s*([1-9][0-9]{0,8})\s*", text):
        return int(match[1]) / int(match[2])
    if match := re.fullmatch(r"\s*([0-9]{1,3}(\.[0-9]+)?)\s*%\s*", text):
        return float(match[1]) / 100
    return written


def _as_list(written: Any) -> Any:
    return written.split(",") if isinstance(written, str) else written


def _tool_name(name: str) -> str:
    if not re.fullmatch(TOOL_NAME, name):
        raise ValueError("may have up to 64 letters, digits, hyphens and underscores. Rename the tool")
    return name


def _takes_an_object(parameters: dict[str, Any]) -> dict[str, Any]:
    if parameters.get("type") != "object" and parameters and "properties" not in parameters:
        raise ValueError(
            'must describe an object. Write "type: object", and list the arguments under "properties"'
        )
    return {"type": "object", "properties": {}} | parameters


def _entry_point(text: str) -> str:
    module, _, function = text.partition(":")
    if not all(part.isidentifier() for part in (*module.split("."), *function.split("."))):
        raise ValueError("must be module:function, such as shop.agent:answer")
    return text


Rate = Annotated[
    float,
    Field(gt=0, le=1, allow_inf_nan=False),
    BeforeValidator(_as_rate, json_schema_input_type=float | str),
]
_RATE = 'The share of each case\'s repeats that must pass: 0.8, "80%" or "8 of 10".'
Text = Annotated[str, StringConstraints(strip_whitespace=True)]
Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Name = Annotated[Words, Field(max_length=MAX_NAME), AfterValidator(_printable)]
ModelName = Annotated[Words, Field(max_length=MAX_MODEL_NAME), AfterValidator(_printable)]
Backend = Annotated[Literal["inprocess", "subprocess", "kubernetes"], BeforeValidator(_backend_name)]
Seconds = Annotated[float, Field(gt=0, le=MAX_TIMEOUT_S, allow_inf_nan=False)]
Dollars = Annotated[float, Field(ge=0, le=1e6, allow_inf_nan=False)]
Parameters = Annotated[dict[str, Any], BeforeValidator(typed), AfterValidator(check_parameters)]
Result = Annotated[Any, BeforeValidator(typed)]
Assertions = Annotated[list[Any], Field(max_length=MAX_ASSERTIONS)]


class Section(BaseModel):
    model_config = ConfigDict(defer_build=True, protected_namespaces=())

    # What becomes of a key that is not known, and is not an evident mistake either.
    other_keys: ClassVar[Literal["error", "warning", "free"]] = "warning"


class Inputs(Section):
    """Any other key fills its {placeholder} in the description and expected output."""

    other_keys = "free"

    topic: str | None = Field(None, description="Fills {topic}, also in fixtures and the agent's prompt.")
    description: Text | None = Field(None, description="Replaces the scenario's description.")
    expected_output: Text | None = Field(None, description="Replaces the scenario's expected output.")
    description_append: Text | None = Field(None, description="Added to the description.")
    expected_output_append: Text | None = Field(None, description="Added to the expected output.")
    execution_backend: Backend | None = Field(None, description="Where the agent runs.")
    timeout_s: Seconds | None = Field(None, description="Seconds for one trial, judge and retries included.")
    allow_truncated: bool | None = Field(None, description="Grade an answer that was cut off.")
    min_pass_rate: Rate | None = Field(None, description=_RATE)


class Defaults(Inputs):
    """The lowest layer of inputs. Any other key fills its {placeholder}."""

    harness_name: Name | None = Field(None, description="The harness that the agent runs on.")


class Variant(Inputs):
    """One case of a matrix. Any other key fills its {placeholder}."""

    label: Name | None = Field(None, description="Names the case: scenario[label].")
    id: Name | None = Field(None, description="Used when there is no label.")
    assertions: Assertions = Field([], description="Added to the scenario's.")


class ScenarioInputs(Inputs):
    """Any other key fills its {placeholder} in the description and expected output."""

    matrix: list[Any] = Field([], description="One case for each variant.")
    matrix_file: Words | None = Field(
        None, description="More variants: CSV, TSV or JSON Lines, relative to this file."
    )


class OptionalEval(Section):
    """A model scores the answer from 0 to 1."""

    other_keys = "error"

    rubric_file: Words | None = Field(None, description="A text file, relative to the scenario file.")
    rubric: Text | None = Field(None, description="The rubric itself, when there is no file.")
    min_score: float = Field(0, ge=0, le=1, allow_inf_nan=False, description="A lower score fails.")
    model: ModelName | None = Field(None, description="The judge, as provider/name.")


class TurnEntry(Section):
    """A further message from the user."""

    other_keys = "error"

    say: Words
    assertions: Assertions = Field([], description="On the reply to this message.")


class StandInCase(Section):
    other_keys = "error"

    when: dict[str, Any] = Field({}, description="Arguments that the call must have. Without it, any call.")
    returns: Result = None
    error: Words | None = Field(None, description="The call fails with this message.")

    @model_validator(mode="after")
    def _has_one_outcome(self) -> Self:
        if (self.returns is None) == (self.error is None):
            raise ValueError('a case needs either "returns" or "error". Give it exactly one')
        return self


class StandInEntry(Section):
    """A tool that gives the results written here."""

    other_keys = "error"

    name: Annotated[Words, AfterValidator(_tool_name)]
    description: Text = Field("", max_length=10_240)
    parameters: Annotated[UserSchema, AfterValidator(_takes_an_object)] = Field(
        {"type": "object", "properties": {}}, description="A JSON Schema of the arguments."
    )
    returns: Result = Field(None, description="The result, where no case fits.")
    cases: list[Any] = Field([], max_length=MAX_STAND_IN_CASES, description="The first that fits decides.")

    @model_validator(mode="after")
    def _has_a_result(self) -> Self:
        if self.returns is None and not self.cases:
            raise ValueError('a tool needs "returns" or "cases". Say what it gives back')
        return self


class ScenarioFile(Section):
    """One task for the agent, and the checks on its answer."""

    id: Name | None = Field(None, description="Defaults to the file's name.")
    description: Words = Field(description="The task.")
    expected_output: Text | None = Field(None, description="Shown to the agent and the judge.")
    fixtures: list[Words] = Field([], description="Text files added to the task, relative to this file.")
    mcp_providers: list[Name] = Field([], description="Replaces the manifest's MCP servers.")
    workspace: dict[str, Words] = Field({}, description="By workspace path, a file or folder to put there.")
    tools: list[Any] = Field([], max_length=MAX_STAND_INS, description="Stand-in tools.")
    turns: list[Any] = Field([], max_length=MAX_TURNS, description="Further messages from the user.")
    tags: Annotated[list[Name], BeforeValidator(_as_list, json_schema_input_type=list[str] | str)] = Field(
        [], max_length=MAX_TAGS, description="For --tag."
    )
    assertions: Assertions = Field([], description="All must pass.")
    optional_eval: OptionalEval | None = None
    inputs: ScenarioInputs | None = None
    allow_truncated: bool | None = Field(None, description="Grade an answer that was cut off.")
    min_pass_rate: Rate | None = Field(None, description=_RATE)


class ManifestFile(Section):
    """harness.yaml: which agent a pack checks."""

    agent_provider_id: Name | None = Field(None, description="The agent's id. Defaults to the folder's name.")
    mcp_providers: list[Name] = Field([], description="MCP catalog ids for every scenario.")
    defaults: Defaults | None = None
    min_pass_rate: Rate | None = Field(None, description=_RATE)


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


class HealthSettings(Section):
    other_keys = "free"

    skip_live: bool = False


class AgentEntry(Section):
    """One agent of the catalog. Other keys are free metadata."""

    other_keys = "free"

    id: Name
    role: Words
    goal: Words
    backstory: Words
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
    answer_path: Text | None = Field(None, description="For type http: where the reply has the answer.")
    provider_class: Text | None = None
    harness_profile: Name | None = None
    harness: HealthSettings | None = None
    planner_hint: Text | None = None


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
