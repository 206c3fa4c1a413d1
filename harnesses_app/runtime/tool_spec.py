"""The description of a tool that is sent to a model."""

import json
from dataclasses import KW_ONLY, dataclass
from functools import cached_property

from harnesses_app.lib.text import Json, estimate_tokens


@dataclass(frozen=True)
class ToolSpec:
    """What a provider needs to know about a tool. `tools.Tool` adds the code that runs it."""

    name: str
    description: str
    # A JSON Schema of the arguments.
    parameters: Json
    _: KW_ONLY
    category: str = ""
    # Whether a provider that can search tools may hold this schema back until the model looks for it.
    may_be_deferred: bool = True

    @cached_property
    def tokens(self) -> int:
        """An estimate of what the description adds to a request."""
        return estimate_tokens(json.dumps([self.name, self.description, self.parameters])) + 16
