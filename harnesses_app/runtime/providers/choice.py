"""Naming a model: `provider/name`, with the parameters that the user set."""

import re
from collections.abc import Mapping
from typing import Literal

from harnesses_app.lib.environment import expand, variable, variables_in
from harnesses_app.lib.errors import UserError, suggest
from harnesses_app.lib.frozen import Frozen
from harnesses_app.lib.names import is_printable
from harnesses_app.lib.text import Json, strings_in
from harnesses_app.runtime.providers.example_model import EXAMPLE_MODEL
from harnesses_app.runtime.providers.prices import Price
from harnesses_app.runtime.providers.table import Endpoint, Provider, locate

MAX_MODEL_NAME = 250
# The loop owns these parts of a request.
RESERVED_PARAMETERS = frozenset(
    {"model", "messages", "input", "instructions", "system", "tools", "stream", "stream_options", "n"}
)
# A place in a service's request template that is filled in for each message.
TEMPLATE_SLOT = re.compile(
    r"\{(message|messages|system_prompt|conversation_id|model|(?:parameters|inputs)(?:\.[\w-]+)?)\}"
)


class ExternalAgent(Frozen):
    """The user's own function or service, which is called in place of a model.

    Only the operator can define one.
    """

    # A Python function, and the folders that its module may be in.
    entrypoint: str = ""
    folders: list[str] = []
    # Or a service. Variables are filled in only when it is called.
    url: str = ""
    headers: dict[str, str] = {}
    request_template: Json = {}
    # Where its reply holds the answer, the turn's messages and the usage.
    answer_path: str = ""
    messages_path: str = ""
    usage_path: str = ""
    # Whether a function's OpenTelemetry spans are read for its messages and usage.
    traces: bool = False
    # The model that it is given, as the user wrote it.
    model: str = ""
    # "model" and "parameters", if the run asked for them. An agent that does not take them must not pass.
    must_take: list[str] = []
    # By label, for the models that it may report. A trial's own process cannot read the database.
    registered_prices: dict[str, Price] = {}

    @property
    def shows_its_work(self) -> bool:
        """Whether its tool calls are expected to be recorded."""
        return bool(self.messages_path or self.traces)

    @property
    def reports_usage(self) -> bool:
        return bool(self.usage_path or self.traces)

    @property
    def takes_inputs(self) -> bool:
        """Whether it may ask for a case's inputs. Only importing a function would tell whether it does."""
        return bool(self.entrypoint) or any(slot.startswith("inputs") for slot in self.slots)

    @property
    def slots(self) -> set[str]:
        return {slot for text in strings_in(self.request_template) for slot in TEMPLATE_SLOT.findall(text)}

    @property
    def variables(self) -> list[str]:
        return variables_in([self.url, *self.headers.values()])

    def endpoint(self, kind: str) -> Endpoint:
        unset = tuple(name for name in self.variables if not variable(name))[:1]
        provider = Provider("the agent", kind, key_variables=unset, needs_key=bool(unset))
        return Endpoint(provider, kind, expand(self.url), None, None)


class ModelChoice(Frozen):
    """A model and its parameters.

    It is safe to store, because keys and addresses from the environment are looked up when a call is made.
    """

    provider: str
    name: str
    parameters: Json = {}
    base_url: str | None = None
    api: Literal["chat", "responses"] | None = None
    price: Price | None = None
    context_window: int | None = None
    external: ExternalAgent | None = None

    @property
    def label(self) -> str:
        return f"{self.provider}/{self.name}"

    def endpoint(self, providers: Mapping[str, Provider]) -> Endpoint:
        if self.external:
            return self.external.endpoint(self.provider)
        if self.provider not in providers:
            raise UserError(
                f'There is no provider named "{self.provider}". {suggest(self.provider, providers)}'
            )
        return locate(providers[self.provider], self.base_url, self.api, self.parameters)


class EmbeddingChoice(ModelChoice):
    """A model that turns a text into a vector. It writes nothing, so only its input has a price."""


def parse_model(text: str, providers: Mapping[str, Provider], bare_provider: str = "openai") -> ModelChoice:
    """Read provider/name. A name without a known provider before it belongs to `bare_provider`."""
    text = text.strip()
    prefix, slash, rest = text.partition("/")
    if slash and prefix.lower() in providers:
        provider, name = prefix.lower(), rest
    elif slash and not providers[bare_provider].slashed_names:
        raise UserError(
            f'There is no provider named "{prefix}". {suggest(prefix, providers)} '
            f'If the slash is part of the model\'s name, write "{bare_provider}/{text}".',
            field="model",
        )
    else:
        provider, name = bare_provider, text
    if not name or len(text) > MAX_MODEL_NAME or not is_printable(text):
        example = f"such as {EXAMPLE_MODEL}"
        raise UserError(
            f'"{text[:80]}" does not name a model. Write provider/name, {example}.', field="model"
        )
    return ModelChoice(provider=provider, name=name)


def check_parameters(parameters: Json) -> Json:
    for name in parameters:
        if name in RESERVED_PARAMETERS:
            raise ValueError(f'"{name}" is set by Tackroom and cannot be a parameter. Remove it')
    return parameters
