"""Reading one scenario file."""

import re
from typing import Any

from evals_app.packs import schema
from evals_app.packs.limits import MAX_NAME
from evals_app.packs.pack import DEFAULT_EXPECTED_OUTPUT, Scenario, SimulatedUser, Variant
from evals_app.packs.scenarios.assertions import read_assertions
from evals_app.packs.scenarios.attachments import Attachments
from evals_app.packs.scenarios.fixtures import FixtureReader, Fixtures
from evals_app.packs.scenarios.history import read_history
from evals_app.packs.scenarios.inputs import read_matrix, settings_of, texts_of
from evals_app.packs.scenarios.matrix_files import is_table_refused
from evals_app.packs.scenarios.rubrics import is_judged, read_rubric
from evals_app.packs.scenarios.stand_ins import read_tools
from evals_app.packs.scenarios.state import read_state
from evals_app.packs.scenarios.structures import structure_uses
from evals_app.packs.scenarios.workspaces import read_workspace
from evals_app.packs.scenarios.written import MATRIX, placeholders_of, written_matrix, written_turns
from evals_app.packs.validation import validate
from evals_app.packs.yaml_text.reader import Document, list_or_empty
from harnesses_app.lib.names import is_printable
from harnesses_app.lib.text import Json


def read_scenario(
    document: Document,
    attachments: Attachments,
    texts: dict[str, str],
    pack_placeholders: set[str],
    pack_inputs: dict[str, str],
) -> Scenario | None:
    """Validate a scenario file, and add the texts of its fixtures to `texts`.

    Every part is checked even after another has failed, so that all problems are reported at once.
    """
    data = document.data if isinstance(document.data, dict) else {}
    placeholders = placeholders_of(data) | pack_placeholders
    written = validate(
        schema.ScenarioFile,
        document,
        (),
        document.data,
        name="a scenario",
        placeholders=placeholders,
        no_other_keys=_lacks_checks(document),
    )
    assertions = read_assertions(document, ("assertions",), data.get("assertions"))
    turns, turn_assertions = _read_turns(document, data.get("turns"))
    tools = read_tools(document, data.get("tools"))
    state_key = read_state(document, attachments, texts)
    workspace = read_workspace(document, data.get("workspace"), attachments, texts)
    matrix = data["inputs"].get("matrix") if isinstance(data.get("inputs"), dict) else None
    variants = read_matrix(document, matrix, placeholders) if isinstance(matrix, list) else []
    inputs = texts_of(data.get("inputs"), ("matrix_file",))
    fixtures: Fixtures = []
    # Without its table, a scenario would seem to lack the inputs that choose its fixtures.
    if not is_table_refused(document):
        fixtures, variants = FixtureReader(document, attachments, texts).read(pack_inputs | inputs, variants)
    rubric = read_rubric(document, written)
    history = read_history(document, attachments)
    if written is None:
        return None
    if matrix == []:
        document.warning(("inputs", "matrix"), "the matrix is empty, so the scenario runs once without it.")
    if written.verbatim and written.expected_output and not rubric:
        message = 'with "verbatim", only a judge is shown this, and the scenario has no rubric. Remove it.'
        document.warning(("expected_output",), message)
    has_shared_checks = bool(assertions or turn_assertions or rubric)
    _warn_about_missing_checks(document, written, [] if has_shared_checks else variants)
    name = written.id or document.path.stem.strip()
    if len(name) > MAX_NAME or not is_printable(name):
        document.error((), 'the file\'s name cannot serve as an id. Add "id".')
    return Scenario(
        id=name,
        file=document.path.name,
        description=str(data["description"]) if written.verbatim else written.description,
        is_verbatim=bool(written.verbatim),
        history=history,
        user=_simulated_user(document, written),
        expected_output=written.expected_output or DEFAULT_EXPECTED_OUTPUT,
        fixtures=fixtures,
        mcp_providers=written.mcp_providers,
        workspace=workspace,
        tools=tools,
        state_key=state_key,
        turns=turns,
        tags=list(dict.fromkeys(written.tags)),
        assertions=turn_assertions + assertions,
        rubric=rubric,
        reference=written.optional_eval.reference if written.optional_eval else None,
        inputs=inputs,
        structures=structure_uses([data]).structures_of(data.get("inputs")),
        settings=settings_of(written) | settings_of(written.inputs),
        variants=variants,
    )


def _simulated_user(document: Document, written: schema.ScenarioFile) -> SimulatedUser | None:
    if written.user is None:
        return None
    written_messages = 1 + len(written.turns)
    if written.user.max_turns <= written_messages:
        message = f"the description and the turns are {written_messages} messages already, so this user would never speak."
        document.error(("user", "max_turns"), f'{message} Raise "max_turns".')
    return SimulatedUser(**written.user.model_dump())


def _warn_about_missing_checks(
    document: Document, written: schema.ScenarioFile, unchecked: list[Variant]
) -> None:
    """Warn where any answer would pass. `unchecked` are the variants that get no check from the scenario."""
    if _lacks_checks(document):
        document.warning(
            (), "the scenario has no checks, so any answer passes. Add assertions or optional_eval."
        )
    elif not document.problems.errors:
        message = "this variant has no checks, so any answer passes. Add assertions."
        for index, variant in enumerate(unchecked):
            if not variant.assertions:
                document.warning((*MATRIX, index), message)
    if re.search(r"^\s*(assertions|optional_eval):\s*$", written.description, re.MULTILINE):
        document.warning(
            ("description",), "checks seem to be indented into the description, where they are only text."
        )


def _read_turns(document: Document, written: Any) -> tuple[list[str], list[Json]]:
    """Return the later user messages, and their assertions, each marked with the number of its turn."""
    turns, assertions = [], []
    for index, item in enumerate(list_or_empty(written)):
        where = ("turns", index)
        entry = {"say": item} if isinstance(item, str) else item
        if turn := validate(schema.TurnEntry, document, where, entry, name="a turn"):
            turns.append(turn.say)
            found = read_assertions(document, (*where, "assertions"), entry.get("assertions"))
            assertions += [fields | {"turn": index + 2} for fields in found]
    return turns, assertions


def _lacks_checks(document: Document) -> bool:
    """Whether the scenario is known to have no checks. A table that was refused may hold some."""
    data = document.data if isinstance(document.data, dict) else {}
    return not _has_checks(data) and not is_table_refused(document)


def _has_checks(data: Json) -> bool:
    parts = [data, *written_turns(data), *written_matrix(data)]
    return is_judged(data.get("optional_eval")) or any(
        isinstance(p, dict) and p.get("assertions") for p in parts
    )
