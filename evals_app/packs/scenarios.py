"""Reading one scenario file."""

import re
from typing import Any

from evals_app.grading.assertions import ASSERTIONS
from evals_app.packs import schema
from evals_app.packs.attachments import Attachments
from evals_app.packs.inputs import placeholders_of, read_matrix, settings_of, texts_of
from evals_app.packs.limits import MAX_NAME
from evals_app.packs.pack import DEFAULT_EXPECTED_OUTPUT, Rubric, Scenario, digest_of
from evals_app.packs.validation import describe, validate
from evals_app.packs.yaml_reader import Document, Location
from harnesses_app.runtime.errors import suggest
from harnesses_app.runtime.text import Json, quoted


def read_scenario(
    document: Document, attachments: Attachments, texts: dict[str, str], pack_placeholders: set[str]
) -> Scenario | None:
    """Fixture texts are added to `texts`. Every part is checked, even once another has failed."""
    data = document.data if isinstance(document.data, dict) else {}
    placeholders = placeholders_of(data) | pack_placeholders
    has_checks = bool(data.get("assertions") or data.get("optional_eval"))
    written = validate(
        schema.ScenarioFile,
        document,
        (),
        document.data,
        name="a scenario",
        placeholders=placeholders,
        no_other_keys=not has_checks,
    )
    assertions = read_assertions(document, ("assertions",), data.get("assertions"))
    matrix = data["inputs"].get("matrix") if isinstance(data.get("inputs"), dict) else None
    variants = read_matrix(document, matrix, placeholders) if isinstance(matrix, list) else []
    fixtures = _read_fixtures(document, data.get("fixtures"), attachments, texts)
    rubric = _read_rubric(document, data.get("optional_eval"), written, attachments)
    if written is None:
        return None
    if matrix == []:
        document.warning(("inputs", "matrix"), "the matrix is empty, so the scenario runs once without it.")
    if not has_checks:
        document.warning(
            (), "the scenario has no checks, so any answer passes. Add assertions or optional_eval."
        )
    if re.search(r"^\s*(assertions|optional_eval):\s*$", written.description, re.MULTILINE):
        document.warning(
            ("description",), "checks seem to be indented into the description, where they are only text."
        )
    name = written.id or document.path.stem.strip()
    if len(name) > MAX_NAME or not name.isprintable():
        document.error((), 'the file\'s name cannot serve as an id. Add "id".')
    return Scenario(
        id=name,
        file=document.path.name,
        description=written.description,
        expected_output=written.expected_output or DEFAULT_EXPECTED_OUTPUT,
        fixtures=fixtures,
        mcp_providers=written.mcp_providers,
        assertions=assertions,
        rubric=rubric,
        inputs=texts_of(data.get("inputs")),
        settings=settings_of(written) | settings_of(written.inputs),
        variants=variants,
    )


def read_assertions(document: Document, location: Location, items: Any) -> list[Json]:
    listed = enumerate(items if isinstance(items, list) else ())
    return [found for index, item in listed if (found := _read_assertion(document, (*location, index), item))]


def _read_assertion(document: Document, where: Location, item: Any) -> Json | None:
    if not isinstance(item, dict):
        example = item if isinstance(item, str) and item in ASSERTIONS else "min_chars"
        document.error(
            where, f'an assertion must be a mapping, but is {describe(item)}. Write "- type: {example}".'
        )
        return None
    if not isinstance(item.get("type"), str):
        named = next((key for key in item if key in ASSERTIONS), None)
        advice = f'Write "type: {named}".' if named else suggest("", ASSERTIONS)
        document.error(where, f'the assertion needs a "type". {advice}')
        return None
    kind = item["type"].strip().lower()
    if kind not in ASSERTIONS:
        document.error(
            (*where, "type"), f"there is no assertion named {quoted(kind)}. {suggest(kind, ASSERTIONS)}"
        )
        return None
    fields = {key: value for key, value in item.items() if key != "type"}
    assertion = validate(ASSERTIONS[kind], document, where, fields, name=kind)
    if assertion is None:
        return None
    for doubt in assertion.doubts():
        document.warning(where, f"{kind}: {doubt}")
    return {"type": kind, **assertion.model_dump(mode="json", exclude_defaults=True, by_alias=True)}


def _read_fixtures(
    document: Document, paths: Any, attachments: Attachments, texts: dict[str, str]
) -> list[tuple[str, str]]:
    fixtures = []
    for index, path in enumerate(paths if isinstance(paths, list) else ()):
        if not (isinstance(path, str) and path.strip()):
            continue
        text = attachments.text(document, ("fixtures", index), path.strip())
        if text == "":
            document.warning(("fixtures", index), f'the fixture "{path}" is empty.')
        if text is not None:
            texts[key := digest_of(text)] = text
            fixtures.append((path.strip(), key))
    return fixtures


def _read_rubric(
    document: Document, raw: Any, scenario: schema.ScenarioFile | None, attachments: Attachments
) -> Rubric | None:
    where = ("optional_eval",)
    if raw == {}:
        document.warning(where, '"optional_eval" is empty, so the judge is not called. Add a rubric.')
    if not (raw and isinstance(raw, dict)):
        return None
    from_file = None
    if isinstance(raw.get("rubric_file"), str):
        from_file = attachments.text(document, (*where, "rubric_file"), raw["rubric_file"].strip())
        if from_file == "":
            document.error((*where, "rubric_file"), "the rubric file is empty. Write the rubric in it.")
    if scenario is None or scenario.optional_eval is None:
        return None
    written = scenario.optional_eval
    if written.rubric_file and written.rubric:
        document.warning((*where, "rubric"), '"rubric" is ignored, because "rubric_file" is set. Keep one.')
    if not (written.rubric_file or written.rubric):
        document.warning(where, 'the judge has no rubric, so it scores general quality. Add "rubric".')
    if not written.min_score:
        message = 'the judge\'s score is recorded but cannot fail the case. Set "min_score" above 0 to make it count.'
        document.warning((*where, "min_score"), message)
    return Rubric(text=from_file or written.rubric or "", min_score=written.min_score, model=written.model)
