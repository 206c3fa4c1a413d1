"""What a session would send, worked out by the code that sends it. Nothing is stored."""

import asyncio
from contextlib import AsyncExitStack

from pydantic import Field

from harnesses_app.core.actor import Actor
from harnesses_app.core.connections import release_connection
from harnesses_app.definitions.capabilities import mcp_ids, stored_mcp_servers
from harnesses_app.definitions.fields import Capabilities, LayerFields, Locale, Prompt, Reference
from harnesses_app.definitions.queries import find, find_active, harness_layers
from harnesses_app.definitions.references import layer_columns, model_column
from harnesses_app.definitions.revisions import layer_of, layers_at
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json, estimate_tokens
from harnesses_app.models import Agent, Harness, Session
from harnesses_app.runtime.layers import Layer, inherited_model
from harnesses_app.runtime.loop import gather_tools
from harnesses_app.runtime.mcp_servers import McpServer
from harnesses_app.runtime.merge import Setup, merge
from harnesses_app.runtime.prompt import render_layer
from harnesses_app.runtime.providers.base import ProviderError
from harnesses_app.runtime.tools import Tool


class PreviewFields(LayerFields):
    """The layer fields describe a harness that is not saved yet, on top of its parent."""

    name: str = Field("", max_length=64)
    default_model_id: Reference | None = None
    parent_harness_id: Reference | None = None
    harness_id: Reference | None = Field(
        None, description="A saved harness: its id or name, with or without @REVISION."
    )
    agent_id: Reference | None = Field(
        None, description="An agent's id or name. With no harness given, its own is used."
    )
    session_capabilities: Capabilities = []
    session_system_prompt: Prompt = ""
    locale: Locale | None = None


def preview(actor: Actor, fields: PreviewFields) -> Json:
    layers = _layers(actor, fields)
    return describe(merge(layers), stored_mcp_servers(actor.org_id, mcp_ids(layers)))


def _layers(actor: Actor, fields: PreviewFields) -> list[Layer]:
    org_id = actor.org_id
    agent = find(Agent, org_id, fields.agent_id, "agent_id") if fields.agent_id else None
    if fields.harness_id and fields.parent_harness_id:
        raise UserError("Give harness_id or parent_harness_id, but not both.", field="harness_id")
    layers = harness_layers(org_id, fields.harness_id) if fields.harness_id else []
    if fields.parent_harness_id:
        layers = layers_at(find_active(Harness, org_id, fields.parent_harness_id, "parent_harness_id"))
    columns = layer_columns(actor, fields) | {
        "model": model_column(actor, fields.default_model_id, "default_model_id")
    }
    # Clients send empty lists for what they leave out, and those do not describe a harness.
    if fields.name or any(columns.values()):
        layers.append(layer_of(Harness(org_id=org_id, name=fields.name, **columns)))
    if agent:
        layers = (layers or layers_at(agent.harness)) + layers_at(agent)
    own = LayerFields(system_prompt=fields.session_system_prompt, capabilities=fields.session_capabilities)
    return [
        *layers,
        layer_of(Session(org_id=org_id, locale=fields.locale or "", **layer_columns(actor, own))),
    ]


def describe(setup: Setup, servers: dict[str, McpServer]) -> Json:
    workspace, warnings = setup.new_workspace(), []
    tools = setup.builtin_tools | setup.client_tools
    release_connection()
    try:
        tools = asyncio.run(_connected_tools(setup, servers)) if mcp_ids(setup.layers) else tools
    except ProviderError as error:
        warnings.append(f"The tools of MCP servers are missing: {error}")
    capabilities = [
        {
            "ref": capability.ref,
            "layer": index,
            "prompt_tokens": estimate_tokens(capability.prompt_block(workspace)),
            "tool_tokens": sum(tool.tokens for tool in tools.values() if tool.capability == capability.ref),
        }
        for index, capability in setup.placed
    ]
    texts = [render_layer(layer) for layer in setup.prompt_layers(workspace)]
    prompt, model = setup.system_prompt(workspace), inherited_model(setup.layers)
    tokens = {"prompt": estimate_tokens(prompt), "tools": sum(tool.tokens for tool in tools.values())}
    return {
        "system_prompt": prompt,
        "tools": [tool.as_json() for tool in tools.values()],
        "model": model and model.label,
        "layers": [
            {
                "kind": layer.kind,
                "name": layer.name,
                "revision": layer.revision,
                "text": text,
                "tokens": estimate_tokens(text),
            }
            for layer, text in zip(setup.layers, texts, strict=True)
        ],
        "capabilities": capabilities,
        "tokens": tokens | {"total": sum(tokens.values())},
        "warnings": warnings,
    }


async def _connected_tools(setup: Setup, servers: dict[str, McpServer]) -> dict[str, Tool]:
    async with AsyncExitStack() as stack:
        return await gather_tools(setup, servers, stack)
