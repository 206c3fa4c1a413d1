"""Tools that a model can call, and how to make one from a function and a pydantic model."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict

from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json
from harnesses_app.lib.validation import parse
from harnesses_app.runtime.context import Context
from harnesses_app.runtime.messages import Image
from harnesses_app.runtime.tool_spec import ToolSpec


class ToolError(UserError):
    """Any UserError that a tool raises goes back to the model as its result, and the turn goes on."""


@dataclass(slots=True)
class ToolOutput:
    """A tool's result, for a tool that returns images or output streams beside its JSON value."""

    value: Any
    images: tuple[Image, ...] = ()
    # A command's uncut output, by stream name.
    streams: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Tool(ToolSpec):
    """A tool's description together with the function that runs it."""

    # None for a tool that the client runs.
    run: Callable[[Json, Context], Awaitable[Any]] | None = None
    # The ref of the capability that brings the tool.
    capability: str = field(default="", kw_only=True)
    # For an MCP tool, the name that its server gave it.
    original_name: str = field(default="", kw_only=True)

    def as_json(self) -> Json:
        return {
            "type": "builtin" if self.run else "client_side",
            "name": self.name,
            "display_name": self.name.replace("_", " ").capitalize(),
            "description": self.description,
            "parameters": self.parameters,
            "category": self.category or None,
        }


class Arguments(BaseModel):
    """A tool's parameters. The docstring of a subclass is what the model reads about the tool."""

    model_config = ConfigDict(defer_build=True, extra="forbid", coerce_numbers_to_str=True)


Given = TypeVar("Given", bound=Arguments)


def tool(
    name: str, arguments: type[Given], function: Callable[[Given, Context], Any], **options: Any
) -> Tool:
    """Make a tool that validates the model's arguments as `arguments`, and passes them to `function`."""

    async def run(written: Json, context: Context) -> Any:
        # Models often send null for an argument that they mean to leave out.
        given = {name: value for name, value in written.items() if value is not None}
        result = function(parse(arguments, given), context)
        return await result if inspect.isawaitable(result) else result

    schema = dict(_schema(arguments))
    return Tool(name, " ".join(schema.pop("description").split()), schema, run, **options)


@cache
def _schema(model: type[BaseModel]) -> Json:
    return plain_schema(model)


def plain_schema(model: type[BaseModel]) -> Json:
    """A model's JSON Schema without references, titles or nullable unions.

    They cost tokens, and some servers refuse them.
    """
    schema = model.model_json_schema()
    definitions = schema.pop("$defs", {})

    def plain(node: Json) -> Json:
        node = dict(node)
        if options := node.pop("anyOf", None):
            node = next(option for option in options if option.get("type") != "null") | node
        if reference := node.pop("$ref", None):
            node = definitions[reference.rpartition("/")[2]] | node
        if "properties" in node:
            node["properties"] = {name: plain(child) for name, child in node["properties"].items()}
        if "items" in node:
            node["items"] = plain(node["items"])
        return {key: value for key, value in node.items() if key != "title" and value is not None}

    return plain(schema)
