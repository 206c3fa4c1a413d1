"""Reading a scenario's stand-in tools."""

from collections.abc import Iterator
from typing import Any

from evals_app.grading import user_schemas
from evals_app.packs import tool_schema
from evals_app.packs.pack import Pack, Scenario, StandIn, StandInCase
from evals_app.packs.scenarios.code_checks import stored_assertions
from evals_app.packs.validation import validate
from evals_app.packs.yaml_text.reader import Document, Location, list_or_empty
from harnesses_app.lib.errors import suggest
from harnesses_app.lib.text import quoted
from harnesses_app.lib.validation import parse

_CODE_KEYS = {"entrypoint", "timeout_s", "include"}


def read_tools(document: Document, written: Any) -> list[StandIn]:
    tools: dict[str, StandIn] = {}
    for index, item in enumerate(list_or_empty(written)):
        where = ("tools", index)
        entry = validate(tool_schema.StandInEntry, document, where, item, name="a tool")
        if entry is None:
            continue
        if entry.name in tools:
            document.error(where, f'two tools are named "{entry.name}". Give one tool several "cases".')
        for doubt in user_schemas.doubts(entry.parameters):
            document.warning((*where, "parameters"), doubt)
        cases = list(_read_stand_in_cases(document, (*where, "cases"), entry))
        if entry.returns is not None:
            cases.append(StandInCase(returns=entry.returns))
        code = entry.model_dump(include=_CODE_KEYS) if entry.entrypoint else None
        tools[entry.name] = StandIn(
            name=entry.name,
            description=entry.description,
            parameters=entry.parameters,
            cases=cases,
            code=code,
        )
    return list(tools.values())


def _read_stand_in_cases(
    document: Document, where: Location, tool: tool_schema.StandInEntry
) -> Iterator[StandInCase]:
    declared = tool.parameters["properties"]
    for index, item in enumerate(tool.cases):
        case = validate(tool_schema.StandInCase, document, (*where, index), item, name="a case")
        if case is None:
            continue
        # With no declared parameters, there is nothing to check the names against.
        if declared:
            for name in case.when.keys() - declared.keys():
                message = f"the tool has no parameter {quoted(name)}, so this case never fits. {suggest(name, declared)}"
                document.warning((*where, index, "when"), message)
        yield StandInCase(**case.model_dump(mode="json"))


def received_faults(pack: Pack, scenario: Scenario) -> Iterator[str]:
    """What is wrong with the tools and state of a scenario that arrived as JSON. It may also raise UserError."""
    for tool in scenario.tools:
        code = {key: value for key, value in (tool.code or {}).items() if key in _CODE_KEYS}
        parse(
            tool_schema.StandInEntry, tool.model_dump(exclude={"code"}) | code, within=f"{scenario.id}.tools"
        )
    if scenario.state_key and scenario.state_key not in pack.texts:
        yield f"{scenario.id} lacks the text of its state"
    if scenario.state_key and not any(tool.code for tool in scenario.tools):
        yield f"{scenario.id} has a state, but no tool that can change it"
    if not scenario.state_key and any(stored_assertions(scenario, ("state_match",))):
        yield f"{scenario.id} has a state_match, but no state"
