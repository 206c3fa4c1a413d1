from evals_app.models import Run, Study
from harnesses_app.lib.text import Json


def arms_with_runs(study: Study) -> list[tuple[Json, Run | None]]:
    """Each arm's letter, label and run id, with its run as it is now. That is None if it has been deleted."""
    runs = study.runs.in_bulk()
    return [
        ({"arm": letter, "label": side["label"], "run_id": side["run_id"]}, runs.get(side["run_id"]))
        for letter, side in sorted(study.sides.items())
    ]
