"""What a step's own process is told, and what it replies.

The messages follow the type hints of `Step` and `Answer`, so a field added to either travels with no edit here.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from importlib.metadata import distributions
from typing import Any, Self, get_type_hints

from pydantic import ConfigDict, create_model

from evals_app.trials.results import Answer
from evals_app.trials.step import Step
from harnesses_app.lib.environment import hidden_by_shell, variable
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.frozen import Frozen
from harnesses_app.lib.secrets import Masker
from harnesses_app.lib.text import Json, map_strings, well_formed
from harnesses_app.runtime.layers import Layer
from harnesses_app.runtime.mcp_servers import McpServer
from harnesses_app.runtime.merge import merge
from harnesses_app.runtime.providers.choice import ModelChoice, parse_model
from harnesses_app.runtime.providers.client import ClientPool
from harnesses_app.runtime.providers.table import PROVIDERS, Provider

# Shorter values are ports and switches, and masking them would garble a message.
SHORTEST_MASKED_VALUE = 8


class Message(Frozen):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64", hide_input_in_errors=True)

    def as_text(self) -> str:
        return json.dumps(map_strings(self.model_dump(mode="json"), well_formed))


# A setup travels as its layers, and MCP entries go with the secrets.
_STEP_HINTS: Json = {
    name: hint for name, hint in get_type_hints(Step).items() if name not in ("setup", "servers")
}
_StepFields: Any = create_model("StepFields", __base__=Message, **_STEP_HINTS)


class Spec(Message):
    layers: list[Layer]
    step_fields: _StepFields
    # The simulated user's model and those that capabilities name, with what only the database knows of them.
    side_models: list[ModelChoice]
    retries: int

    @classmethod
    def of(cls, step: Step, pool: ClientPool, retries: int) -> Self:
        return cls(
            layers=list(step.setup.layers),
            step_fields=_StepFields.model_construct(**{name: getattr(step, name) for name in _STEP_HINTS}),
            side_models=list(_side_models(step, pool)),
            retries=retries,
        )

    def step(self, secrets: "Secrets") -> Step:
        return Step(setup=merge(self.layers), servers=secrets.servers, **dict(self.step_fields))

    def pool(self, secrets: "Secrets") -> ClientPool:
        providers = dict(PROVIDERS) | {provider.name: provider for provider in secrets.providers}
        for name, key in secrets.stored_keys.items():
            providers[name] = replace(providers[name], stored_key=key.__str__)
        known = {choice.label: choice for choice in self.side_models}
        return ClientPool(providers, self.retries, lambda choice: known.get(choice.label, choice))


class Secrets(Message):
    """All that may hold a key. It never goes through the run store."""

    release: str
    # Encrypts this trial's files in the run store.
    file_key: str
    providers: list[Provider]
    stored_keys: dict[str, str]
    servers: dict[str, McpServer]
    variables: dict[str, str]
    # The names whose value in `.env` is hidden by the shell's, for messages about a key.
    hidden_variables: list[str] = []

    @classmethod
    def of(cls, step: Step, spec: Spec, pool: ClientPool, file_key: str) -> Self:
        """Only what this step can need: the key of a provider that it does not call stays behind."""
        providers = {
            choice.provider: pool.providers[choice.provider]
            for choice in (step.model, *spec.side_models)
            if not choice.external
        }
        names = ["TACKROOM_FETCH_ALLOW"]
        if step.model.external:
            names += step.model.external.variables
        for provider in providers.values():
            names += [
                *provider.url_variables,
                "TACKROOM_" + re.sub(r"\W", "_", provider.name).upper() + "_API",
            ]
            if not provider.stored_key:
                names += [name for name in provider.key_variables if variable(name)][:1]
        for server in step.servers.values():
            names += [*server.variables, *server.required_env, *server.required_env_any]
        return cls(
            release=this_release(),
            file_key=file_key,
            providers=[replace(provider, stored_key=None) for provider in providers.values()],
            stored_keys={name: p.stored_key() for name, p in providers.items() if p.stored_key},
            servers=dict(step.servers),
            hidden_variables=sorted(hidden_by_shell),
            variables={name: value for name in names if (value := variable(name))},
        )

    def masked(self, text: str) -> str:
        values = [self.file_key, *self.stored_keys.values(), *self.variables.values()]
        for server in self.servers.values():
            values += [*server.env.values(), *server.headers.values(), *server.urls]
        return Masker(value for value in values if len(value) >= SHORTEST_MASKED_VALUE).text(text)


class PassingFailure(Message):
    """A provider's failure that outlasted the step's retries, but may yet pass."""

    wait_s: float | None
    is_unavailable: bool


class Reply(Message):
    answer: Answer
    # The code and message of a refusal after which the provider must not be called again.
    provider_stop: tuple[str, str] | None = None
    passing_failure: PassingFailure | None = None


@cache
def this_release() -> str:
    return next((found.version for found in distributions(name="tackroom")), "unknown")


def _side_models(step: Step, pool: ClientPool) -> Iterator[ModelChoice]:
    if step.user_model:
        yield step.user_model
    configs = {use.ref: use.config for layer in step.setup.layers for use in layer.capabilities}
    for written in _named_models(configs):
        try:
            choice = parse_model(
                written, pool.providers, "openai" if step.model.external else step.model.provider
            )
            yield pool.complete(choice)
        except UserError:
            continue  # The step reports it, if it ever needs that model.


def _named_models(config: Json) -> Iterator[str]:
    for key, value in config.items():
        if isinstance(value, dict):
            yield from _named_models(value)
        elif key == "model" and isinstance(value, str):
            yield value
