"""The columns of a file of labels."""

from collections.abc import Iterable

from evals_app.packs.pack import Case
from evals_app.trials.frozen_pack import FrozenPack
from harnesses_app.lib.errors import plain_form

# A column for each input stands between these two groups.
BEFORE_INPUTS = ("trial_id", "pack", "case", "repeat")
AFTER_INPUTS = (
    "task",
    "reference",
    "answer",
    "criterion",
    "verdict",
    "note",
    "labelled_by",
    "labelled_at",
    "label_id",
    "answer_key",
)
_OTHER_NAMES = {
    "trial": "trial_id",
    "scenario_id": "case",
    "label": "verdict",
    "notes": "note",
    "comment": "note",
    "criteria": "criterion",
}
# Excel holds no more than 32,767 characters in a cell.
MAX_CELL = 30_000


def own_column(heading: str) -> str | None:
    """The column that a heading means, however it is spelt. None if it is an input's, or is unknown."""
    name = plain_form(heading)
    return name if name in (*BEFORE_INPUTS, *AFTER_INPUTS) else _OTHER_NAMES.get(name)


def input_heading(name: str) -> str:
    return f"input_{name}" if own_column(name) else name


def written_inputs(case: Case) -> dict[str, str]:
    """The case's inputs, without the default topic."""
    return case.pack.inputs | case.scenario.inputs | case.variant.inputs


def input_names(packs: Iterable[FrozenPack]) -> list[str]:
    cases = (case for frozen in packs for case in frozen.cases)
    return list(dict.fromkeys(name for case in cases for name in written_inputs(case)))
