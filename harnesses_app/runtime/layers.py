"""Harness, agent and session settings, and how they fold into one setup."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from harnesses_app.runtime.frozen import Frozen
from harnesses_app.runtime.prompt import PromptLayer, render_prompt
from harnesses_app.runtime.providers.choice import ModelChoice
from harnesses_app.runtime.text import Json

DEFAULT_MAX_ITERATIONS = 500


class Layer(Frozen):
    kind: Literal["harness", "agent", "session"]
    name: str = ""
    revision: int | None = None
    system_prompt: str = ""
    model: ModelChoice | None = None
    max_iterations: int | None = None


class AgentProfile(Frozen):
    """An agent, whether it came from the database or from a catalog file."""

    layer: Layer
    harness_name: str | None = None
    parameters: Json = {}
    # Where a bare model name goes, and how the agent reaches that provider.
    provider: str | None = None
    base_url: str | None = None
    api: Literal["chat", "responses"] | None = None

    def at_own_address(self, choice: ModelChoice) -> ModelChoice:
        """The address is for the agent's own provider: another provider's key must not be sent there."""
        if choice.provider != self.provider:
            return choice
        return choice.model_copy(update={"base_url": self.base_url, "api": self.api})


@dataclass(frozen=True)
class Setup:
    system_prompt: str
    max_iterations: int


def merge(layers: Sequence[Layer]) -> Setup:
    limits = [layer.max_iterations for layer in layers if layer.max_iterations]
    prompt = render_prompt([PromptLayer(layer.kind, layer.name, layer.system_prompt) for layer in layers])
    return Setup(prompt, limits[-1] if limits else DEFAULT_MAX_ITERATIONS)


def inherited_model(layers: Sequence[Layer]) -> ModelChoice | None:
    return next((layer.model for layer in reversed(layers) if layer.model), None)
