"""How each arm did on each case, with the cases on which the arms disagree most first."""

from collections.abc import Sequence

from evals_app.grading.outcomes import Outcome
from evals_app.models.runs import trial_id
from evals_app.studies.experiments.arms import Arm
from evals_app.studies.sides import CaseKey, shortest_names
from harnesses_app.lib.text import Json

# The trial that stands for a case is the first with one of these outcomes. A failure says more than a pass.
_EXAMPLE_ORDER = (Outcome.FAIL, Outcome.PASS, Outcome.ERROR)


def case_rows(arms: Sequence[Arm], compared: Sequence[CaseKey]) -> list[Json]:
    names = shortest_names(key for arm in arms for key in arm.by_case)
    compared_keys = set(compared)
    rows = []
    for key, name in names.items():
        rates = [arm.passes[key].rate for arm in arms if key in arm.passes]
        rows.append(
            {
                "pack": key[0],
                "case": key[1],
                "name": name,
                "is_compared": key in compared_keys,
                "spread": max(rates) - min(rates) if rates else 0.0,
                "arms": [_cell(arm, key) for arm in arms],
            }
        )
    return sorted(rows, key=_most_telling_first)


def _cell(arm: Arm, key: CaseKey) -> Json:
    trials = arm.by_case.get(key, [])
    passes, graded = arm.passes.get(key, (0, 0))
    example = next(
        (trial for outcome in _EXAMPLE_ORDER for trial in trials if trial.outcome == outcome), None
    )
    return {
        "passes": passes,
        "trials": graded,
        "errors": sum(trial.outcome == Outcome.ERROR for trial in trials),
        "trial_id": example and trial_id(example.id),
    }


def _most_telling_first(row: Json) -> tuple[float, bool, int]:
    """After the disagreements come the cases that went wrong in every arm, and last those that were never run."""
    cells = row["arms"]
    troubles = sum(cell["trials"] - cell["passes"] + cell["errors"] for cell in cells)
    return -row["spread"], not any(cell["trial_id"] for cell in cells), -troubles
