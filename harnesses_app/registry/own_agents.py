"""Giving a user's own agent the model and parameters that a run asks for, if it takes them."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from typing import Any

from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json, clip
from harnesses_app.lib.threads import in_daemon_thread
from harnesses_app.runtime.layers import AgentProfile
from harnesses_app.runtime.providers.base import ProviderError
from harnesses_app.runtime.providers.choice import MAX_MODEL_NAME, ExternalAgent, ModelChoice


def with_settings(agent: AgentProfile, model: str | None, parameters: Json) -> ModelChoice:
    """Raises UserError if the agent does not take what is asked for, since the run would not test it."""
    assert agent.external and agent.layer.model
    choice, external = agent.layer.model, agent.external
    asked = [name for name, value in (("model", model), ("parameters", parameters)) if value]
    if untaken := _not_taken(external, model, parameters):
        way = f'Let the function name "{untaken}" after its first argument'
        if not external.entrypoint:
            way = f'Write "{{{untaken}}}" in its request_template'
        raise UserError(
            f'The agent "{agent.layer.name}" is of type {agent.provider}, so its own code chooses the model '
            f"and its parameters. {way}, or do not ask for that.",
            field="model",
        )
    if "model" in external.slots and not (model or external.model):
        raise UserError(
            f'The request_template of "{agent.layer.name}" has {{model}}. '
            'Give its entry a "model", or name one with --model.',
            field="model",
        )
    if model and model != external.model:
        # The entry's price is that of its own model.
        name = clip(f"{choice.name} ({model})", MAX_MODEL_NAME)
        choice = choice.model_copy(update={"name": name, "price": None})
    external = external.model_copy(update={"model": model or external.model, "must_take": asked})
    return choice.model_copy(update={"external": external, "parameters": agent.parameters | parameters})


def _not_taken(agent: ExternalAgent, model: str | None, parameters: Json) -> str | None:
    if not (model or parameters):
        return None
    taken = _named_by_function(agent) if agent.entrypoint else agent.slots
    if model and "model" not in taken:
        return "model"
    for name in parameters:
        if taken.isdisjoint(("parameters", f"parameters.{name}")):
            return "parameters" if agent.entrypoint else f"parameters.{name}"
    return None


def hears_history(agent: ExternalAgent) -> bool:
    """Whether it can be told of messages that came before its first turn."""
    if not agent.entrypoint:
        return "messages" in agent.slots
    from harnesses_app.runtime.providers.user_function import takes_earlier_messages

    function = _imported(agent)
    return function is None or takes_earlier_messages(function)


def _named_by_function(agent: ExternalAgent) -> set[str]:
    from harnesses_app.runtime.providers.user_function import settings_named

    function = _imported(agent)
    # It may be importable only where its trials run. Each of them checks this again.
    return set(settings_named(function)) if function else {"model", "parameters"}


def _imported(agent: ExternalAgent) -> Callable[..., Any] | None:
    from harnesses_app.runtime.providers.user_function import IMPORT_LIMIT_S, import_function

    try:
        # What the module prints would spoil a JSON report.
        with redirect_stdout(sys.stderr):
            return in_daemon_thread(partial(import_function, agent)).result(IMPORT_LIMIT_S)
    except (ProviderError, TimeoutError):
        return None
