"""Folding layers into the one setup that a preview shows and a turn runs."""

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
    layers: Sequence[Layer]
    # In resolved order, each with the index of the first layer that brought it.
    placed: list[tuple[int, Capability]]

    @cached_property
    def capabilities(self) -> list[Capability]:
        return [capability for _, capability in self.placed]

    @cached_property
    def builtin_tools(self) -> dict[str, Tool]:
        return {
            t.name: replace(t, category=c.category, capability=c.ref)
            for c in self.capabilities
            for t in c.tools()
        }

    @cached_property
    def client_tools(self) -> dict[str, Tool]:
        return {
            t.name: Tool(t.name, t.description, t.parameters) for layer in self.layers for t in layer.tools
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
        for index, capability in self.placed:
            if block := capability.prompt_block(workspace):
                layers[index].blocks.append(block)
        if locale := self._last("locale"):
            advice = "Answer in this locale's language and formats, unless the user asks otherwise."
            layers[-1].blocks.append(element("locale", advice, preference=locale))
        return layers

    def system_prompt(self, workspace: Workspace) -> str:
        return render_prompt(self.prompt_layers(workspace))

    @cached_property
    def _initial_entries(self) -> dict[str, Entry]:
        workspace = Workspace()
        for file in {normal_path(f.path): f for layer in self.layers for f in layer.initial_files}.values():
            workspace.write(
                file.path, decode_content(file.content, file.encoding), is_readonly=file.is_readonly
            )
        return workspace.entries

    def _last(self, name: str) -> Any:
        return next((v for layer in reversed(self.layers) if (v := getattr(layer, name)) is not None), None)


def merge(layers: Sequence[Layer]) -> Setup:
    """A later use of a capability replaces its whole config, and keeps its earlier place."""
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
