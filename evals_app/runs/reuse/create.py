"""Storing a run together with what it takes from an earlier one."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from django.db import transaction

from evals_app.models import Run, Trial
from evals_app.models.bulk import insert_rows, update_rows
from evals_app.preflight.plan import RunPlan
from evals_app.runs.create import create_run
from evals_app.runs.lifecycle import make_ready
from evals_app.runs.results import WHOLE_TRIALS_AT_ONCE, read_results
from evals_app.runs.reuse.plan import ReusePlan, TrialKey
from evals_app.runs.stored_answers import Copy, store_answers, without_trial_limit
from harnesses_app.lib.batches import batches
from harnesses_app.lib.errors import Conflict

_KEY_FIELDS = ("pack_run__pack__agent_id", "case", "repeat")
_ROW_FIELDS = ("run", "pack_run", "case", "position", "repeat")
_ROWS_PER_QUERY = 900


@transaction.atomic
def create_with_reuse(plan: RunPlan, reuse: ReusePlan, worked_by: Run.WorkedBy, **fields: Any) -> Run:
    run = create_run(without_trial_limit(plan), worked_by, **fields)
    for agent_id, endpoints in reuse.endpoints.items():
        run.pack_runs.filter(pack__agent_id=agent_id).update(endpoints=endpoints)
    free = {key for key, answer in reuse.answers.items() if not answer.grading_calls}
    if free:
        _move_to_end(run, [pk for key, pk in _rows_by_key(run).items() if key not in free])
    rows = _rows_by_key(run)
    store_answers(_copies(reuse, rows))
    earlier_judgements = (
        ({digest: judgement.as_json() for digest, judgement in judgements.items()}, rows[key])
        for key, judgements in reuse.earlier_judgements.items()
    )
    update_rows(Trial, ("earlier_judgements",), earlier_judgements)
    if limit := plan.options.max_trials:
        # The limit is on the trials that call a model.
        run.options["max_trials"] = len(free) + limit
        make_ready(run)
        run.options["max_trials"] = limit
        run.save(update_fields=["options"])
    return run


def _rows_by_key(run: Run) -> dict[TrialKey, int]:
    rows = run.trials.order_by("pk").values_list(*_KEY_FIELDS, "pk")
    return {(agent_id, case, repeat): pk for agent_id, case, repeat, pk in rows}


def _move_to_end(run: Run, trials: list[int]) -> None:
    """Trials are worked in the order of their rows, so a limit never skips one that would have cost nothing."""
    for batch in batches(trials, _ROWS_PER_QUERY):
        moved = run.trials.filter(pk__in=batch)
        rows = list(moved.order_by("pk").values_list(*_ROW_FIELDS))
        moved.delete()
        insert_rows(Trial, _ROW_FIELDS, rows)


def _copies(reuse: ReusePlan, rows: Mapping[TrialKey, int]) -> Iterator[Copy]:
    keys = {answer.trial: key for key, answer in reuse.answers.items()}
    for batch in batches(keys, WHOLE_TRIALS_AT_ONCE):
        found = [each for each in read_results(Trial.objects.filter(pk__in=batch)) if each.answer.events]
        if len(found) < len(batch):
            raise Conflict(f"{reuse.source.pk} was pruned or deleted while it was being read. Try again.")
        for result in found:
            key = keys[result.claim.trial]
            taken = reuse.answers[key]
            answer = replace(
                result.answer,
                # A regrade goes by this digest, which also covers what the agent never sees.
                task_digest=taken.case.task().digest,
                reused_from=result.answer.reused_from or reuse.source.pk,
            )
            yield rows[key], answer, taken.judgements
