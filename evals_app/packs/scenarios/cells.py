"""Warnings about a table's cells, where a slip that is hard to see changes what a case tests."""

from collections.abc import Iterator

from evals_app.grading.assertions import with_inner
from evals_app.packs.pack import Case
from evals_app.packs.placeholders import fill, whole_placeholder
from evals_app.packs.scenarios.written import MATRIX
from evals_app.packs.yaml_text.reader import Document
from harnesses_app.lib.text import quoted


def check_cells(document: Document, cases: list[Case]) -> None:
    """Warn about each row that asks nothing, or that has spaces around a text to look for."""
    for index, case in enumerate(cases):
        where = (*MATRIX, index)
        if not document.is_in_table(where):
            continue
        if _has_blank_task(case):
            document.warning(where, f"the task of {case.name} is blank. Fill in the row, or remove it.")
        for name in _padded_values(case):
            cell = quoted(case.variant.inputs[name], 40)
            message = f'the cell {cell} of "{name}" is looked for with the spaces around it. Remove them.'
            document.warning(where, message)


def _has_blank_task(case: Case) -> bool:
    if case.fixtures:
        return False
    inputs = case.inputs
    description, _ = case.templates(inputs)
    return not any(fill(text, inputs).strip() for text in description)


def _padded_values(case: Case) -> Iterator[str]:
    """The columns that fill a whole item of `values` with a text that starts or ends in white space."""
    if all(cell == cell.strip() for cell in case.variant.inputs.values()):
        return
    for fields in with_inner(case.scenario.assertions + case.variant.assertions):
        for name in filter(None, map(whole_placeholder, fields.get("values", ()))):
            cell = case.variant.inputs.get(name, "")
            if cell != cell.strip():
                yield name
