"""Finding the checks and tools of a pack that run code, and the rules about who may name them."""

from collections.abc import Iterator
from typing import Any

from evals_app.grading.assertions import with_inner
from evals_app.grading.code_checks import CODE_TYPES, may_read
from evals_app.packs.pack import Case, Pack, Scenario
from evals_app.packs.scenarios.written import MATRIX, written_matrix, written_turns
from evals_app.packs.yaml_text.reader import Location, list_or_empty
from harnesses_app.lib.errors import Forbidden
from harnesses_app.lib.text import Json


def written_code_checks(data: Any) -> Iterator[tuple[Location, Json]]:
    """Each code check of a scenario as it was written, with its location."""
    return written_assertions(data, CODE_TYPES)


def written_code_tools(data: Any) -> Iterator[Location]:
    """The location of each entry point among a scenario's tools, as they were written."""
    for index, tool in enumerate(list_or_empty(data.get("tools") if isinstance(data, dict) else None)):
        if isinstance(tool, dict) and tool.get("entrypoint") is not None:
            yield "tools", index, "entrypoint"


def tool_locations(data: Any) -> dict[str, Location]:
    """The location of each tool that has an entry point, by the tool's name."""
    return {str(data["tools"][where[1]].get("name")).strip(): where[:2] for where in written_code_tools(data)}


def code_name(fields: Json) -> str:
    """The function or command of a check, alike in its written and its stored form."""
    return str(fields.get("entrypoint") or fields.get("run")).strip()


def written_assertions(data: Any, types: tuple[str, ...]) -> Iterator[tuple[Location, Json]]:
    """Each assertion of these types, wherever the scenario has it, with its location."""
    yield from _written_under((), data, types)
    for index, turn in enumerate(written_turns(data)):
        yield from _written_under(("turns", index), turn, types)
    for index, variant in enumerate(written_matrix(data)):
        if isinstance(variant, dict) and "assertions" in variant:
            yield from _written_under((*MATRIX, index), variant, types)


def _written_under(where: Location, owner: Any, types: tuple[str, ...]) -> Iterator[tuple[Location, Json]]:
    if not isinstance(owner, dict):
        return
    for index, item in enumerate(list_or_empty(owner.get("assertions"))):
        location = (*where, "assertions", index)
        if isinstance(item, dict) and str(item.get("type")).strip().lower() in types:
            yield location, item
        yield from _written_under(location, item, types)


def names_code(data: Any) -> bool:
    """Whether a scenario, as it was written, has a code check."""
    return any(written_code_checks(data))


def stored_code_checks(scenario: Scenario) -> Iterator[Json]:
    return stored_assertions(scenario, CODE_TYPES)


def stored_assertions(scenario: Scenario, types: tuple[str, ...]) -> Iterator[Json]:
    return (fields for fields in with_inner(scenario.all_assertions) if fields.get("type") in types)


def has_code(scenario: Scenario) -> bool:
    return any(stored_code_checks(scenario)) or any(tool.code is not None for tool in scenario.tools)


def code_reads(case: Case, name: str) -> bool:
    """Whether one of the case's code checks can be given this value."""
    return any(
        may_read(fields, name) for fields in with_inner(case.scenario.assertions + case.variant.assertions)
    )


def values_in_digest(case: Case) -> Json:
    """The inputs and the reference, if a code check is given them. They then decide what passes."""
    values: Json = {}
    if code_reads(case, "inputs"):
        values["inputs"] = sorted((case.inputs | case.structures).items())
    if code_reads(case, "reference"):
        values["reference"] = case.reference
    return values


def refuse_code(pack: Pack) -> None:
    """Raise Forbidden if a pack, which did not come from the server's own files, names any code."""
    for scenario in pack.scenarios:
        named = [f'a "{fields["type"]}" check' for fields in stored_code_checks(scenario)]
        named += ['a tool with an "entrypoint"' for tool in scenario.tools if tool.code is not None]
        if named:
            raise Forbidden(
                f"The scenario {scenario.id} of {pack.agent_id} has {named[0]}, and a server "
                "runs code only from its operator's own files. Have the operator add the pack to the server's "
                "folders, or run it on your machine and send the result with `tackroom runs publish`."
            )
