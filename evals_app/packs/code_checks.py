"""Finding the `python` and `command` checks of a pack, and the rules about who may name them."""

from collections.abc import Iterator
from typing import Any

from evals_app.grading.assertions import with_inner
from evals_app.grading.code_checks import CODE_TYPES, may_read
from evals_app.packs.pack import Case, Pack, Scenario
from evals_app.packs.written import MATRIX, written_matrix, written_turns
from evals_app.packs.yaml_reader import Location, list_or_empty
from harnesses_app.lib.errors import Forbidden
from harnesses_app.lib.text import Json


def written_code_checks(data: Any) -> Iterator[tuple[Location, Json]]:
    """Each code check of a scenario as it was written, with its location."""
    yield from _written_under((), data)
    for index, turn in enumerate(written_turns(data)):
        yield from _written_under(("turns", index), turn)
    for index, variant in enumerate(written_matrix(data)):
        yield from _written_under((*MATRIX, index), variant)


def _written_under(where: Location, owner: Any) -> Iterator[tuple[Location, Json]]:
    if not isinstance(owner, dict):
        return
    for index, item in enumerate(list_or_empty(owner.get("assertions"))):
        location = (*where, "assertions", index)
        if isinstance(item, dict) and str(item.get("type")).strip().lower() in CODE_TYPES:
            yield location, item
        yield from _written_under(location, item)


def names_code(data: Any) -> bool:
    """Whether a scenario, as it was written, has a code check."""
    return any(written_code_checks(data))


def stored_code_checks(scenario: Scenario) -> Iterator[Json]:
    for assertions in (scenario.assertions, *(variant.assertions for variant in scenario.variants)):
        yield from (fields for fields in with_inner(assertions) if fields["type"] in CODE_TYPES)


def has_code(scenario: Scenario) -> bool:
    return any(stored_code_checks(scenario))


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
    """Raise Forbidden if a pack, which did not come from the server's own files, has a code check."""
    for scenario in pack.scenarios:
        for fields in stored_code_checks(scenario):
            raise Forbidden(
                f'The scenario {scenario.id} of {pack.agent_id} has a "{fields["type"]}" check, and a server '
                "runs code only from its operator's own files. Have the operator add the pack to the server's "
                "folders, or run it on your machine and send the result with `tackroom runs publish`."
            )
