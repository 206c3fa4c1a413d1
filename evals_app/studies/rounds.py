"""Taking a study from round to round.

A study's procedure is a generator, which cannot be stored. Each time, it is run again from the start on the stored
copies of its earlier rounds' trials. So any worker can take it further, and always comes to the same point.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from django.db import DatabaseError, InterfaceError, transaction
from django.db.models import Q

from evals_app.models import PackRun, Run, Study
from evals_app.models.runs import ACTIVE
from evals_app.preflight.plan import RunPlan
from evals_app.runs.create import create_run
from evals_app.runs.lifecycle import cancel_run
from evals_app.runs.store import lock_run_if_free
from evals_app.runs.study_inputs import awaited_runs, store_inputs
from evals_app.studies.compare import compare
from evals_app.studies.ending import CANCELLED, FAILED_UNEXPECTEDLY, STOPPED, end_study
from evals_app.studies.experiments.procedure import experiment
from evals_app.studies.explain import explain
from evals_app.studies.sequential import steps
from evals_app.studies.sequential.evidence import has_tolerance
from evals_app.studies.sides import UNCOUNTED_TRIALS, Packs, read_packs, trials_used
from harnesses_app.lib.errors import NotFound, UserError

logger = logging.getLogger(__name__)
_PROCEDURES = {
    Study.Kind.COMPARISON.value: compare,
    Study.Kind.EXPLANATION.value: explain,
    Study.Kind.EXPERIMENT.value: experiment,
}
_PURPOSES = {
    Study.Kind.COMPARISON.value: Run.Purpose.COMPARISON,
    Study.Kind.EXPLANATION.value: Run.Purpose.EXPLAIN,
    Study.Kind.EXPERIMENT.value: Run.Purpose.EXPERIMENT,
}


def find_study(org_id: str, kind: str, study_id: str) -> Study:
    if study := Study.objects.filter(org=org_id, kind=kind, pk=study_id).first():
        return study
    raise NotFound(f"There is no such {kind}.")


def start_round(study: Study, plans: Sequence[RunPlan], **fields: Any) -> list[Run]:
    """Create a run for each plan. If the study has a limit on trials, they share what is left of it."""
    limit = study.options["max_trials"]
    uncounted = study.options.get(UNCOUNTED_TRIALS, 0)
    left = None if limit is None else max(limit + uncounted - trials_used(study), 0)
    runs, wanted = [], sum(plan.trial_count for plan in plans)
    for plan in plans:
        share = None if left is None else left * plan.trial_count // wanted
        options = plan.options.model_copy(update={"max_trials": share, "fail_fast": False})
        runs.append(create_study_run(study, replace(plan, options=options), **fields))
    return runs


def create_study_run(study: Study, plan: RunPlan, **fields: Any) -> Run:
    own = {"purpose": _PURPOSES[study.kind], "study": study, "created_by": study.created_by}
    return create_run(plan, Run.WorkedBy(study.worked_by), **own, **fields)


@transaction.atomic
def advance(study_id: str) -> bool:
    """Once its runs have ended, start the next round or conclude. Says whether there is new work.

    A comparison with a tolerance has no rounds of runs. It advances whenever trials have been stored.
    """
    study = Study.objects.select_for_update(no_key=True).defer("sides").get(pk=study_id)
    if not study.is_active:
        return False
    if has_tolerance(study):
        return _step(study)
    runs = list(awaited_runs(study_id))
    if any(run.stop_reason == "cancelled" for run in runs):
        cancel_study(study_id)
    elif any(run.status == Run.Status.INTERRUPTED for run in runs):
        end_study(study, Run.Status.INTERRUPTED, STOPPED)
    elif not any(run.is_active for run in runs):
        return _go_on(study)
    return False


def _step(study: Study) -> bool:
    try:
        with transaction.atomic():
            return steps.step(study)
    except (DatabaseError, InterfaceError):
        raise
    except Exception:  # Otherwise every worker would try it again each second, for ever.
        logger.exception("%s failed unexpectedly", study.pk)
        study.refresh_from_db()
        steps.stop(study, Run.Status.INTERRUPTED, FAILED_UNEXPECTEDLY)
        return False


def _go_on(study: Study) -> bool:
    _store_missing_inputs(study)
    try:
        procedure = _PROCEDURES[study.kind](study)
        plans = next(procedure)
        for ids in study.rounds:
            plans = procedure.send([_packs_of_run(study, run_id) for run_id in ids])
        study.rounds.append([run.pk for run in start_round(study, plans)])
        study.save(update_fields=["rounds"])
        return True
    except StopIteration as conclusion:
        end_study(study, Run.Status.FINISHED, conclusion.value["summary"], conclusion.value)
    except UserError as error:
        end_study(study, Run.Status.INTERRUPTED, f"It could not go on. {error}")
    except (DatabaseError, InterfaceError):
        raise
    except Exception:  # Otherwise every worker would try it again each second, for ever.
        logger.exception("%s failed unexpectedly", study.pk)
        end_study(study, Run.Status.INTERRUPTED, FAILED_UNEXPECTEDLY)
    return False


def _store_missing_inputs(study: Study) -> None:
    """Copies are made as runs finish, so only a study that an earlier release began lacks any."""
    of_sides = [pk for side in study.sides.values() for pk in side["pack_runs"]]
    pack_runs = PackRun.objects.filter(Q(pk__in=of_sides) | Q(run__study=study))
    store_inputs(study.pk, pack_runs.defer("snapshot"))


def _packs_of_run(study: Study, run_id: str) -> Packs:
    return read_packs(study.pk, PackRun.objects.filter(run=run_id).values_list("pk", flat=True))


def advance_all() -> None:
    """Advance the workers' studies. A command advances its own, so its study is touched only if it has died."""
    for study_id, worked_by in Study.objects.filter(status__in=ACTIVE).values_list("pk", "worked_by"):
        if (
            worked_by == Run.WorkedBy.WORKERS
            or awaited_runs(study_id).filter(status=Run.Status.INTERRUPTED).exists()
        ):
            _advance_if_free(study_id)


@transaction.atomic
def _advance_if_free(study_id: str) -> None:
    """A study that another process has locked is left for the next poll, so that it holds up no other."""
    if not Study.objects.select_for_update(no_key=True, skip_locked=True).filter(pk=study_id).exists():
        return
    growing = Run.objects.filter(study=study_id, study__evidence__isnull=False).order_by("pk")
    if all(map(lock_run_if_free, growing.values_list("pk", flat=True))):
        advance(study_id)


@transaction.atomic
def cancel_study(study_id: str) -> Study:
    study = Study.objects.select_for_update(no_key=True).get(pk=study_id)
    if study.is_active and has_tolerance(study):
        steps.stop(study, Run.Status.CANCELLED, CANCELLED)
    elif study.is_active:
        unfinished = awaited_runs(study_id).filter(finished_at=None)
        for run_id in unfinished.order_by("pk").values_list("pk", flat=True):
            cancel_run(run_id)
        end_study(study, Run.Status.CANCELLED, CANCELLED)
    return study


def progress_of(study: Study) -> tuple[int, int]:
    """Trials done and planned so far. Each round adds to both."""
    runs = study.runs.only("trial_count", "passed", "failed", "errors", "skipped", "study")
    return sum(run.done for run in runs), sum(run.trial_count for run in runs)
