"""Checking a pack that arrives already read, as JSON. It must keep the limits that its files would have."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import AfterValidator

from evals_app.grading.assertions import ASSERTIONS
from evals_app.packs import schema
from evals_app.packs.inputs import settings_of, task_length
from evals_app.packs.limits import MAX_ASSERTIONS, MAX_CASES, MAX_NAME, MAX_TASK_CHARACTERS
from evals_app.packs.pack import Pack, Scenario
from harnesses_app.runtime.errors import UserError
from harnesses_app.runtime.text import Json, quoted
from harnesses_app.runtime.validation import parse


def _checked(pack: Pack) -> Pack:
    try:
        if fault := next(_faults(pack), None):
            raise ValueError(fault)
    except UserError as error:
        raise ValueError(str(error)) from None
    return pack


ReceivedPack = Annotated[Pack, AfterValidator(_checked)]


def _faults(pack: Pack) -> Iterator[str]:
    count = sum(len(scenario.variants) or 1 for scenario in pack.scenarios)
    if not 1 <= count <= MAX_CASES:
        yield f"must have from 1 to {MAX_CASES:,} cases"
    cases = pack.cases()
    if len({case.name for case in cases}) < count or len({s.id for s in pack.scenarios}) < len(
        pack.scenarios
    ):
        yield "has two cases with one name"
    names = [pack.agent_id, pack.harness_name or "base", *(case.variant.label or case.name for case in cases)]
    names += [name for scenario in pack.scenarios for name in (scenario.id, *scenario.mcp_providers)]
    yield from (
        f"{quoted(n)} cannot be a name" for n in names if not (0 < len(n) <= MAX_NAME and n.isprintable())
    )
    for scenario in pack.scenarios:
        yield from _scenario_faults(pack, scenario)
    for case in cases:
        if case.settings and case.settings != settings_of(
            parse(schema.Inputs, case.settings, within="settings")
        ):
            yield f"{case.name} has a setting that is not known"
        inputs = case.inputs
        if (
            task_length(case, [text for part in case.templates(inputs) for text in part], inputs)
            > MAX_TASK_CHARACTERS
        ):
            yield f"{case.name} is over the limit of {MAX_TASK_CHARACTERS:,} characters"


def _scenario_faults(pack: Pack, scenario: Scenario) -> Iterator[str]:
    if any(key not in pack.texts for _, key in scenario.fixtures):
        yield f"{scenario.id} lacks the text of a fixture"
    if scenario.rubric and not 0 <= scenario.rubric.min_score <= 1:
        yield f"{scenario.id} has a min_score that is not from 0 to 1"
    yield from _assertion_faults(scenario.id, scenario.assertions)


def _assertion_faults(owner: str, assertions: list[Json]) -> Iterator[str]:
    if len(assertions) > MAX_ASSERTIONS:
        yield f"{owner} has more than {MAX_ASSERTIONS} assertions"
    for fields in assertions:
        kind = ASSERTIONS.get(str(fields.get("type")))
        known = {field.alias or name for name, field in kind.model_fields.items()} if kind else set()
        if kind is None or fields.keys() - known - {"type"}:
            yield f"{owner} has an assertion that this release does not know: {quoted(str(fields))}"
        else:
            parse(kind, fields, within=f"{owner}.{fields['type']}")
