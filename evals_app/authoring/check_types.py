"""The types of check, as the scenario form offers them. All of it follows from the table of assertions."""

from dataclasses import dataclass
from functools import cache

from pydantic import BaseModel

from evals_app.grading.assertions import ASSERTIONS
from evals_app.grading.checks import Assertion
from evals_app.grading.code_checks import CodeCheck
from evals_app.grading.todo import Todo
from harnesses_app.lib.text import Json

_ANSWER, _CONDUCT = "What the answer says", "What the agent does"


@dataclass(frozen=True)
class CheckType:
    name: str
    description: str
    # The JSON Schema of each setting, with those that every check has at the end.
    settings: dict[str, Json]
    required: list[str]

    @property
    def summary(self) -> str:
        return self.description.partition(". ")[0].removesuffix(".").replace("`", "")


@cache
def schema_of(model: type[BaseModel]) -> Json:
    return model.model_json_schema()


def check_type(name: str) -> CheckType:
    schema, shared = schema_of(ASSERTIONS[name]), schema_of(Assertion)["properties"]
    settings = dict(sorted(schema["properties"].items(), key=lambda setting: setting in shared.items()))
    description = schema.get("description", name).partition("\n\n")[0].replace("assertions", "checks")
    return CheckType(name, description, settings, schema.get("required", []))


def offered_checks() -> dict[str, list[CheckType]]:
    """By heading. Only the operator can add a check that runs code, and `todo` is no check yet."""
    offered: dict[str, list[CheckType]] = {_ANSWER: [], _CONDUCT: []}
    for name, assertion in ASSERTIONS.items():
        if not issubclass(assertion, CodeCheck | Todo):
            offered[_CONDUCT if assertion.looks_inside else _ANSWER].append(check_type(name))
    return offered
