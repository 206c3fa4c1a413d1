"""Reading a scenario's `optional_eval`: its rubric, its criteria and its reference."""

from typing import Any

from evals_app.grading.findings import JUDGE_SCORE, MAX_SCORE_NAME
from evals_app.packs import schema
from evals_app.packs.pack import Case, Criterion, Rubric
from evals_app.packs.scenarios.assertions import advice_for_placeholder, has_table
from evals_app.packs.scenarios.attachments import Attachments
from evals_app.packs.scenarios.code_checks import stored_code_checks
from evals_app.packs.scenarios.presets import PRESETS
from evals_app.packs.scenarios.written import (
    MATRIX,
    OPTIONAL_EVAL,
    RUBRIC_FILE_TEXT,
    judge_templates,
    placeholders_in,
    rubric_sections,
)
from evals_app.packs.validation import validate
from evals_app.packs.yaml_text.reader import Document, Location
from harnesses_app.lib.names import is_printable
from harnesses_app.lib.text import quoted

_CANNOT_FAIL = (
    'the judge\'s score is recorded but cannot fail the case. Set "min_score" above 0 to make it count.'
)


def read_rubric_files(document: Document, attachments: Attachments) -> None:
    """Put the text of each `rubric_file` beside its name. Its placeholders help to match a table's columns."""
    for where, section in rubric_sections(document.data):
        section.pop(RUBRIC_FILE_TEXT, None)
        if not isinstance(section.get("rubric_file"), str):
            continue
        text = attachments.text(document, (*where, "rubric_file"), section["rubric_file"].strip())
        if text == "":
            document.error((*where, "rubric_file"), "the rubric file is empty. Write the rubric in it.")
        section[RUBRIC_FILE_TEXT] = text


def is_judged(written: Any) -> bool:
    """Whether an `optional_eval` calls the judge. One that gives only a reference is for code checks."""
    if not (isinstance(written, dict) and "reference" in written):
        return bool(written)
    return not written.keys().isdisjoint(("rubric", "rubric_file", "criteria", "min_score"))


def read_rubric(document: Document, scenario: schema.ScenarioFile | None) -> Rubric | None:
    raw = document.data.get("optional_eval") if isinstance(document.data, dict) else None
    if raw == {}:
        document.warning(OPTIONAL_EVAL, '"optional_eval" is empty, so the judge is not called. Add a rubric.')
    if not (isinstance(raw, dict) and is_judged(raw)):
        return None
    criteria = _read_criteria(document, raw)
    if scenario is None or scenario.optional_eval is None:
        return None
    written = scenario.optional_eval
    text = raw.get(RUBRIC_FILE_TEXT) or written.rubric or ""
    rubric = Rubric(text=text, min_score=written.min_score, model=written.model, criteria=criteria)
    has_own_rubric = written.rubric_file or written.rubric
    if written.rubric_file and written.rubric:
        message = '"rubric" is ignored, because "rubric_file" is set. Keep one.'
        document.warning((*OPTIONAL_EVAL, "rubric"), message)
    if not (has_own_rubric or written.criteria):
        document.warning(
            OPTIONAL_EVAL, 'the judge has no rubric, so it scores general quality. Add "rubric".'
        )
    if not written.min_score and (has_own_rubric or not written.criteria):
        document.warning((*OPTIONAL_EVAL, "min_score"), _CANNOT_FAIL)
    for criterion in criteria:
        if not (criterion.min_score or rubric.min_mean):
            document.warning((*OPTIONAL_EVAL, "criteria", criterion.name), _CANNOT_FAIL)
        if criterion.name == JUDGE_SCORE and has_own_rubric:
            message = f'"{JUDGE_SCORE}" is the name of the rubric\'s own score. Rename this criterion.'
            document.error((*OPTIONAL_EVAL, "criteria", criterion.name), message)
    return rubric


def _read_criteria(document: Document, optional_eval: dict[str, Any]) -> list[Criterion]:
    written = optional_eval.get("criteria")
    if written == {}:
        document.error((*OPTIONAL_EVAL, "criteria"), '"criteria" is empty. Add one, or remove the line.')
    if not isinstance(written, dict):
        return []
    criteria = []
    for name, item in written.items():
        where = (*OPTIONAL_EVAL, "criteria", name)
        if not is_score_name(name):
            document.error(
                where, f"{quoted(name)} cannot name a score. Use 1 to {MAX_SCORE_NAME} visible characters."
            )
        entry = validate(schema.CriterionEntry, document, where, item, name="a criterion")
        if entry is None:
            continue
        if entry.preset == "correct" and "reference" not in optional_eval:
            message = 'the preset "correct" compares the answer with a reference. Add "reference" beside "criteria".'
            document.error((*where, "preset"), message)
        parts = [PRESETS.get(entry.preset or ""), item.get(RUBRIC_FILE_TEXT), entry.rubric]
        criteria.append(
            Criterion(name=name, text="\n\n".join(filter(None, parts)), min_score=entry.min_score)
        )
    return criteria


def is_score_name(name: str) -> bool:
    return 0 < len(name.strip()) <= len(name) <= MAX_SCORE_NAME and is_printable(name)


def check_judge_texts(
    document: Document, cases: list[Case], written_names: set[str], explained: set[str]
) -> None:
    """Report what would reach the judge unfilled or blank, and so might let a wrong answer pass."""
    for template in judge_templates(document.data):
        for name in placeholders_in(template.text).keys() - explained:
            _check_placeholder(document, template.location, name, cases, written_names)
    scenario = cases[0].scenario
    if scenario.reference is None:
        return
    for index, case in enumerate(cases):
        if not case.reference:
            where = (*MATRIX, index) if case.variant.label else (*OPTIONAL_EVAL, "reference")
            document.error(where, f"the reference of {case.name} is blank. Fill it in, or remove the case.")
    is_read = scenario.rubric or any(stored_code_checks(scenario))
    if not is_read and not document.problems.errors:
        message = 'nothing compares the answer with "reference". Add a criterion with "preset: correct", or a code check.'
        document.warning((*OPTIONAL_EVAL, "reference"), message)


def _check_placeholder(
    document: Document, where: Location, name: str, cases: list[Case], written_names: set[str]
) -> None:
    lacking = next((index for index, case in enumerate(cases) if name not in case.inputs), None)
    if lacking is None:
        return
    subject = "the reference" if where[-1] == "reference" else "the rubric"
    advice = advice_for_placeholder(name, frozenset(written_names))
    if name in written_names:
        case = cases[lacking]
        message = f'{subject} has {{{name}}}, but {case.name} has no "{name}" as text. Set it.'
        document.error((*MATRIX, lacking) if case.variant.label else where, message)
    elif name.isidentifier() and has_table(document):
        document.error(
            where, f"{subject} has {{{name}}}, but the table has no such column. {advice or 'Add it.'}"
        )
    elif name.isidentifier() or advice:
        # In a longer text, braces may be meant as they are.
        is_only_a_placeholder = cases[0].scenario.reference == f"{{{name}}}"
        report = document.error if is_only_a_placeholder else document.warning
        advice = advice or f'Set "{name}" among the inputs.'
        report(where, f"{{{name}}} matches no input, so the judge would read it as it is. {advice}")
