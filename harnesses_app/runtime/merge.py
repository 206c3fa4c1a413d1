"""Merging the layers of a harness, an agent and a session into the setup that a turn runs with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from harnesses_app.lib.errors import UserError
from harnesses_app.runtime.capabilities.base import Capability
from harnesses_app.runtime.capabilities.table import build_capability
from harnesses_app.runtime.layers import CapabilityUse, Layer
from harnesses_app.runtime.network import NetworkAccess
from harnesses_app.runtime.prompt import PromptLayer, element, render_prompt
from harnesses_app.runtime.tools import Tool
from harnesses_app.runtime.workspace import Entry, Workspace, decode_content, normal_path

DEFAULT_MAX_ITERATIONS = 500
MAX_CAPABILITIES = 100


@dataclass(frozen=True)
class Setup:
    """The prompt, tools, files and limits that a stack of layers adds up to."""

    layers: Sequence[Layer]
    # In resolved order, each with the index of the first layer that brought it.
    placed: list[tuple[int, Capability]]

    @cached_property
    def capabilities(self) -> list[Capability]:
        return [capability for _, capability in self.placed]

    @cached_property
    def builtin_tools(self) -> dict[str, Tool]:
        return {
            tool.name: replace(tool, category=capability.category, capability=capability.ref)
            for capability in self.capabilities
            for tool in capability.tools()
        }

    @cached_property
    def client_tools(self) -> dict[str, Tool]:
        return {
            tool.name: Tool(tool.name, tool.description, tool.parameters)
            for layer in self.layers
            for tool in layer.tools
        }

    @cached_property
    def network(self) -> tuple[NetworkAccess, ...]:
        return tuple(layer.network_access for layer in self.layers if layer.network_access)

    @property
    def max_iterations(self) -> int:
        return self._last("max_iterations") or DEFAULT_MAX_ITERATIONS

    @property
    def parallel_tool_calls(self) -> bool | None:
        setting: bool | None = self._last("parallel_tool_calls")
        return setting

    def new_workspace(self) -> Workspace:
        return Workspace(self._initial_entries)

    def prompt_layers(self, workspace: Workspace) -> list[PromptLayer]:
        layers = [PromptLayer(layer.kind, layer.name, layer.system_prompt) for layer in self.layers]
        if self._is_prompt_alone:
            layers[0].text, layers[1].is_exact = "", True
        for index, capability in self.placed:
            if not self._is_prompt_alone and (block := capability.prompt_block(workspace)):
                layers[index].blocks.append(block)
        if locale := self._last("locale"):
            advice = "Answer in this locale's language and formats, unless the user asks otherwise."
            layers[-1].blocks.append(element("locale", advice, preference=locale))
        return layers

    def system_prompt(self, workspace: Workspace) -> str:
        return render_prompt(self.prompt_layers(workspace)) if self.placed else self._fixed_prompt

    @cached_property
    def _fixed_prompt(self) -> str:
        """Only capabilities read the workspace, so a setup without any always has the same prompt."""
        return render_prompt(self.prompt_layers(Workspace()))

    @cached_property
    def _is_prompt_alone(self) -> bool:
        """Whether the agent's prompt gets nothing from the harness or from capabilities."""
        return len(self.layers) > 1 and self.layers[0].name == "base" and self.layers[1].is_prompt_alone

    @cached_property
    def _initial_entries(self) -> dict[str, Entry]:
        workspace = Workspace()
        # A later layer's file replaces an earlier one at the same path.
        files = {normal_path(file.path): file for layer in self.layers for file in layer.initial_files}
        for file in files.values():
            workspace.write(
                file.path, decode_content(file.content, file.encoding), is_readonly=file.is_readonly
            )
        return workspace.entries

    def _last(self, name: str) -> Any:
        """The value of a setting in the last layer that sets it, or None."""
        for layer in reversed(self.layers):
            value = getattr(layer, name)
            if value is not None:
                return value
        return None


def merge(layers: Sequence[Layer]) -> Setup:
    """Combine layers, given from the base harness to the session.

    If several layers use one capability, it has the config of the last and the position of the first.
    """
    uses = {use.ref: use for layer in layers for use in layer.capabilities}
    placed: dict[str, tuple[int, Capability]] = {}

    def place(ref: str, index: int) -> None:
        if ref not in placed:
            capability = build_capability(uses.get(ref) or CapabilityUse(ref=ref))
            for needed in capability.needs:
                place(needed, index)
            placed[ref] = (index, capability)

    for index, layer in enumerate(layers):
        for use in layer.capabilities:
            place(use.ref, index)
    if len(placed) > MAX_CAPABILITIES:
        message = (
            f"The layers have {len(placed)} capabilities together, over the limit of {MAX_CAPABILITIES}."
        )
        raise UserError(message, field="capabilities")
    return Setup(layers, list(placed.values()))
