"""What a reviewer is shown of a trial. Nothing here comes from its checks, its judge or its outcome."""

from dataclasses import dataclass

from evals_app.labels.criteria import frozen_pack_of
from evals_app.models import Trial
from evals_app.packs.pack import DEFAULT_EXPECTED_OUTPUT, Criterion, Task
from evals_app.runs.results import read_answer
from evals_app.trials.results import Answer


@dataclass(frozen=True)
class ReviewItem:
    trial: Trial
    task: Task
    answer: Answer
    reference: str | None
    # Each part of the rubric, with the case's inputs filled in.
    rubric: list[Criterion]
    # The run was read from a report, which holds no task and only the start of each answer.
    is_imported: bool

    @property
    def expected_output(self) -> str:
        """Blank if the scenario gives none."""
        return "" if self.task.expected_output == DEFAULT_EXPECTED_OUTPUT else self.task.expected_output


def review_item(trial: Trial, criterion: str = "") -> ReviewItem:
    frozen = frozen_pack_of(trial)
    case = frozen.case(trial.case)
    rubric = frozen.snapshot.rubric(case)
    parts = [call for call in rubric.calls if criterion in ("", call.name)] if rubric else []
    return ReviewItem(
        trial, frozen.task(case), read_answer(trial.detail), case.reference, parts, frozen.is_imported
    )
