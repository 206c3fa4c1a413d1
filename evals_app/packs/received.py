"""Checking a pack that arrives as JSON instead of files, against the same limits that files must keep."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import AfterValidator

from evals_app.grading.any_of import MAX_DEPTH
from evals_app.grading.assertions import ASSERTIONS, with_inner
from evals_app.packs import schema
from evals_app.packs.limits import MAX_ASSERTIONS, MAX_CASES, MAX_CRITERIA, MAX_NAME, MAX_TASK_CHARACTERS
from evals_app.packs.pack import IMAGE_KEY_PREFIX, Pack, Rubric, Scenario
from evals_app.packs.scenarios import stand_ins
from evals_app.packs.scenarios.assertions import assertion_errors
from evals_app.packs.scenarios.history import checked_history
from evals_app.packs.scenarios.images import stored_image
from evals_app.packs.scenarios.inputs import settings_of, task_length
from evals_app.packs.scenarios.rubrics import is_score_name
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.names import is_printable
from harnesses_app.lib.text import Json, quoted
from harnesses_app.lib.validation import parse
from harnesses_app.runtime.chat_format import ChatFormatError
from harnesses_app.runtime.layers import Layer
from harnesses_app.runtime.merge import merge


def _checked(pack: Pack) -> Pack:
    try:
        if fault := next(_faults(pack), None):
            raise ValueError(fault)
    except UserError as error:
        raise ValueError(str(error)) from None
    return pack


ReceivedPack = Annotated[Pack, AfterValidator(_checked)]


def _faults(pack: Pack) -> Iterator[str]:
    """Yield what is wrong with a pack. Stop at the first fault, since later checks rely on earlier ones."""
    count = sum(len(scenario.variants) or 1 for scenario in pack.scenarios)
    if not 1 <= count <= MAX_CASES:
        yield f"must have from 1 to {MAX_CASES:,} cases"
    cases = pack.cases()
    case_names = {case.name for case in cases}
    scenario_ids = {scenario.id for scenario in pack.scenarios}
    if len(case_names) < count or len(scenario_ids) < len(pack.scenarios):
        yield "has two cases with one name"
    names = [pack.agent_id, pack.harness_name or "base", *(case.variant.label or case.name for case in cases)]
    names += [name for scenario in pack.scenarios for name in (scenario.id, *scenario.mcp_providers)]
    for name in names:
        if not (0 < len(name) <= MAX_NAME and is_printable(name)):
            yield f"{quoted(name)} cannot be a name"
    if any(key.startswith(IMAGE_KEY_PREFIX) and not stored_image(text) for key, text in pack.texts.items()):
        yield "has an image that is not a PNG, JPEG, WebP or GIF within the limit"
    for scenario in pack.scenarios:
        yield from _shape_faults(scenario.id, scenario.assertions)
        for variant in scenario.variants:
            yield from _shape_faults(scenario.id, variant.assertions)
        yield from _scenario_faults(pack, scenario)
    for case in cases:
        if case.settings:
            known = settings_of(parse(schema.Inputs, case.settings, within="settings"))
            if case.settings != known:
                yield f"{case.name} has a setting that is not known"
        if task_length(case, case.inputs) > MAX_TASK_CHARACTERS:
            yield f"{case.name} is over the limit of {MAX_TASK_CHARACTERS:,} characters"
        if not case.has_scenario_assertions:
            yield from _assertion_faults(case.name, case.assertions, case.scenario)


def _shape_faults(owner: str, assertions: Any, depth: int = 0) -> Iterator[str]:
    """Every other check walks into the assertions of an any_of, so those must be a list of mappings."""
    if depth > MAX_DEPTH or not (
        isinstance(assertions, list) and all(isinstance(each, dict) for each in assertions)
    ):
        yield f"{owner} has assertions that are nested too deeply, or are not a list of mappings"
    for fields in assertions:
        if "assertions" in fields:
            yield from _shape_faults(owner, fields["assertions"], depth + 1)


def _scenario_faults(pack: Pack, scenario: Scenario) -> Iterator[str]:
    keys = [*scenario.fixture_keys, *(file.key for file in scenario.workspace)]
    if any(key not in pack.texts for key in keys):
        yield f"{scenario.id} lacks the text of a fixture"
    if scenario.rubric:
        yield from _rubric_faults(scenario.id, scenario.rubric)
    lists = {"turns": scenario.turns, "tags": scenario.tags, "tools": scenario.tools}
    if scenario.user:
        parse(schema.UserEntry, scenario.user.model_dump(), within=f"{scenario.id}.user")
    try:
        checked_history(scenario.history)
    except ChatFormatError as error:
        yield f"in the history of {scenario.id}, {error}"
    parse(schema.ScenarioFile, {"description": "-", **lists}, within=scenario.id)
    yield from stand_ins.received_faults(pack, scenario)
    merge([Layer(kind="session", initial_files=pack.initial_files(scenario))]).new_workspace()
    if scenario.has_fixed_assertions:
        yield from _assertion_faults(scenario.id, scenario.assertions, scenario)


def _rubric_faults(owner: str, rubric: Rubric) -> Iterator[str]:
    names = [call.name for call in rubric.calls]
    if (
        len(rubric.criteria) > MAX_CRITERIA
        or len(set(names)) < len(names)
        or not all(map(is_score_name, names))
    ):
        yield f"{owner} must have at most {MAX_CRITERIA} criteria, each with a valid name of its own"
    min_scores = [rubric.min_score, *(criterion.min_score for criterion in rubric.criteria)]
    if not all(0 <= min_score <= 1 for min_score in min_scores):
        yield f"{owner} has a min_score that is not from 0 to 1"


def _assertion_faults(owner: str, assertions: list[Json], scenario: Scenario) -> Iterator[str]:
    turns = range(2, len(scenario.turns) + 2)
    if len(assertions) > MAX_ASSERTIONS * (len(turns) + 2):
        yield f"{owner} has too many assertions"
    for fields in with_inner(assertions):
        turn = fields.get("turn")
        has_valid_turn = turn is None or (type(turn) is int and turn in turns)
        if str(fields.get("type")) not in ASSERTIONS or not has_valid_turn:
            yield f"{owner} has an assertion that this release does not know: {quoted(str(fields))}"
        else:
            yield from (
                f"{owner}.{fields['type']}: {fault.rstrip('.')}" for fault in assertion_errors(fields)
            )
