"""Giving a new run's trials answers that are stored already. A regrade and a run that reuses both do it here."""

from collections.abc import Iterable
from dataclasses import replace

from evals_app.grading.findings import Findings, Judgement
from evals_app.models import Trial
from evals_app.models.bulk import update_rows
from evals_app.preflight.plan import RunPlan
from evals_app.runs.results import WHOLE_TRIALS_AT_ONCE, write_details
from evals_app.trials.results import Answer
from harnesses_app.lib.batches import batches

# The row of a new trial, its answer, and the judgements that still hold, by the names of their criteria.
Copy = tuple[int, Answer, dict[str, Judgement]]


def without_trial_limit(plan: RunPlan) -> RunPlan:
    """The limit has to wait until it is known which trials have an answer."""
    return replace(plan, options=plan.options.model_copy(update={"max_trials": None}))


def store_answers(copies: Iterable[Copy]) -> None:
    """Whoever claims one of these trials grades its answer, and asks the judge only about the other criteria."""
    for batch in batches(copies, WHOLE_TRIALS_AT_ONCE):
        write_details(
            (
                pk,
                answer,
                Findings(judgement=Judgement(criteria=kept) if kept else None, warnings=answer.warnings),
            )
            for pk, answer, kept in batch
        )
        update_rows(Trial, ("is_answered",), ((True, pk) for pk, _, _ in batch))
