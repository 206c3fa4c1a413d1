"""The keys of a scenario's stand-in tools."""

import re
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    model_validator,
)

from evals_app.grading.code_checks import DEFAULT_TIMEOUT_S, Entrypoint, TimeLimit, Word
from evals_app.grading.json_assertions import UserSchema
from evals_app.grading.scalars import typed
from evals_app.packs.fields import Section, Text, Words
from evals_app.packs.limits import (
    MAX_STAND_IN_CASES,
)
from harnesses_app.runtime.layers import TOOL_NAME


def _tool_name(name: str) -> str:
    if not re.fullmatch(TOOL_NAME, name):
        raise ValueError("may have up to 64 letters, digits, hyphens and underscores. Rename the tool")
    return name


def _takes_an_object(parameters: dict[str, Any]) -> dict[str, Any]:
    if parameters.get("type") != "object" and parameters and "properties" not in parameters:
        raise ValueError(
            'must describe an object. Write "type: object", and list the arguments under "properties"'
        )
    return {"type": "object", "properties": {}} | parameters


Result = Annotated[Any, BeforeValidator(typed)]


class StandInCase(Section):
    other_keys = "error"

    when: dict[str, Any] = Field({}, description="Arguments that the call must have. Without it, any call.")
    returns: Result = None
    error: Words | None = Field(None, description="The call fails with this message.")

    @model_validator(mode="after")
    def _has_one_outcome(self) -> Self:
        if (self.returns is None) == (self.error is None):
            raise ValueError('a case needs either "returns" or "error". Give it exactly one')
        return self


class StandInEntry(Section):
    """A tool that gives the results written here, or those of a Python function."""

    other_keys = "error"

    name: Annotated[Words, AfterValidator(_tool_name)]
    description: Text = Field("", max_length=10_240)
    parameters: Annotated[UserSchema, AfterValidator(_takes_an_object)] = Field(
        {"type": "object", "properties": {}}, description="A JSON Schema of the arguments."
    )
    returns: Result = Field(None, description="The result, where no case fits.")
    cases: list[Any] = Field([], max_length=MAX_STAND_IN_CASES, description="The first that fits decides.")
    entrypoint: Entrypoint | None = Field(
        None, description="module:function, which is called with the state and the call's arguments."
    )
    timeout_s: TimeLimit = Field(DEFAULT_TIMEOUT_S, description="Seconds for one call of the function.")
    include: list[Word] = Field(
        [], max_length=100, description="Further files and folders that the function needs."
    )

    @model_validator(mode="after")
    def _has_a_result(self) -> Self:
        has_results = self.returns is not None or bool(self.cases)
        if self.entrypoint:
            if has_results:
                raise ValueError('"entrypoint" gives all the results. Remove "returns" and "cases"')
        elif not has_results:
            raise ValueError('a tool needs "returns" or "cases", or an "entrypoint". Say what it gives back')
        elif unused := sorted(self.model_fields_set & {"timeout_s", "include"}):
            raise ValueError(f'"{unused[0]}" is only for a tool with an "entrypoint". Remove it')
        return self
