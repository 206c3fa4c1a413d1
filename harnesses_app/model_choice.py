"""Which model answers: the one asked for, else the layers', else the default."""

from collections.abc import Sequence

from harnesses_app.registry import Registry
from harnesses_app.runtime.environment import variable
from harnesses_app.runtime.errors import UserError
from harnesses_app.runtime.layers import AgentProfile, Layer, inherited_model
from harnesses_app.runtime.providers.choice import ModelChoice
from harnesses_app.runtime.text import Json


def choose_model(
    registry: Registry,
    layers: Sequence[Layer],
    agent: AgentProfile | None,
    asked: str | None,
    parameters: Json,
) -> ModelChoice:
    choice = inherited = inherited_model(layers)
    provider = (agent and agent.provider) or (inherited.provider if inherited else "openai")
    if asked is not None:
        choice = registry.parse(asked, provider)
        if inherited and inherited.label == choice.label:
            choice = inherited
    elif default := variable("TACKROOM_MODEL", *(["OPENAI_MODEL_NAME"] if provider == "openai" else [])):
        choice = choice or registry.parse(default, provider)
    if choice is None:
        whose = f'The agent "{agent.layer.name}" has' if agent else "There is"
        raise UserError(
            f"{whose} no model. Give the agent or its harness one, pass --model, or set TACKROOM_MODEL. "
            "A model is written provider/name, such as openai/gpt-4o-mini.",
            field="model",
        )
    if agent:
        choice, parameters = agent.at_own_address(choice), agent.parameters | parameters
    return registry.complete(choice.model_copy(update={"parameters": choice.parameters | parameters}))
