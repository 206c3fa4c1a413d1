"""Finishing a comparison or an experiment that was killed, cancelled, or stopped by its budget or by errors."""

from django.db import transaction

from evals_app.grading.outcomes import Outcome
from evals_app.models import PackRun, Run, Study, Trial
from evals_app.preflight.plan import RunPlan, check_prices
from evals_app.runs.lifecycle import free_lapsed_leases, reopen_run
from evals_app.runs.store import lock_run
from evals_app.runs.study_inputs import store_inputs
from evals_app.studies.ending import STOPPED, end_study, reopen_study
from evals_app.studies.requests import ResumeRequest
from evals_app.studies.rounds import advance
from evals_app.studies.sequential.evidence import has_tolerance
from evals_app.studies.sequential.resume import resume_with_tolerance
from evals_app.studies.sides import LIMITS, UNCOUNTED_TRIALS, check_enough_for_arms, read_packs
from evals_app.studies.unfinished import ungraded, why_not_resumable
from evals_app.trials.snapshot import RunOptions
from harnesses_app.lib.errors import Conflict, NotFound
from harnesses_app.worker.wakeups import RUN_TASK, wake


@transaction.atomic
def resume_study(
    org_id: str,
    reference: str,
    worked_by: Run.WorkedBy,
    request: ResumeRequest,
    kind: Study.Kind = Study.Kind.COMPARISON,
) -> Study:
    """`reference` is the study's id, or `last`. One that the workers are already working is left as it is."""
    study = _lock_study(org_id, kind, reference)
    if study.is_active and study.worked_by == worked_by == Run.WorkedBy.WORKERS and not request.has_limits:
        return study
    for run_id in study.runs.order_by("pk").values_list("pk", flat=True):
        free_lapsed_leases(run := lock_run(run_id))
        if lease := run.leases.first():
            raise Conflict(f"{study.pk} is being worked by {lease.holder}. Wait for it, or cancel it.")
    if has_tolerance(study):
        resume_with_tolerance(study, worked_by, request)
    else:
        _redo_ungraded(study, worked_by, request)
    if worked_by == Run.WorkedBy.WORKERS:
        wake(RUN_TASK, study.pk)
    return study


def _lock_study(org_id: str, kind: Study.Kind, reference: str) -> Study:
    studies = Study.objects.select_for_update(no_key=True).filter(org=org_id, kind=kind)
    if reference == "last":
        if study := studies.filter(is_draft=False).order_by("-created_at").first():
            return study
        raise NotFound(f"There is no {kind} yet, so there is none to resume.")
    if study := studies.filter(pk=reference).first():
        return study
    raise NotFound(f'There is no {kind} "{reference}". Give its whole id, or `last`.')


def _redo_ungraded(study: Study, worked_by: Run.WorkedBy, request: ResumeRequest) -> None:
    """Every graded trial stays, so that going on again and again cannot turn a failure into a pass."""
    if study.is_active:
        end_study(study, Run.Status.INTERRUPTED, STOPPED)
    if reason := why_not_resumable(study):
        raise Conflict(f"{study.pk} cannot be resumed. {reason}")
    runs = list(study.runs.order_by("pk"))
    shares = _shares(study, runs, _renew_budget(study, runs, request))
    for run in runs:
        if ungraded(run) or run.finished_at is None:
            limits = {"max_trials": shares.get(run.pk), "max_cost": study.options["max_cost"]}
            # The study is still inactive here, or it would copy the run's trials as they were.
            reopen_run(run.pk, worked_by, limits, retry=True)
        Run.objects.filter(pk=run.pk).update(spent_usd=run.spent_usd)
    reopen_study(study, worked_by)
    stored = [pk for side in study.sides.values() if not side["is_live"] for pk in side["pack_runs"]]
    ended = PackRun.objects.filter(run__study=study, run__finished_at__isnull=False)
    store_inputs(study.pk, (ended | PackRun.objects.filter(pk__in=stored)).defer("snapshot"))
    advance(study.pk)
    study.refresh_from_db()


def _shares(study: Study, runs: list[Run], trials_left: int | None) -> dict[str, int]:
    """Each run's limit on trials. Earlier rounds are served first, and the runs of a round share alike."""
    if trials_left is None:
        return {}
    missing = {run.pk: ungraded(run) for run in runs}
    first_round = missing.keys() - {run_id for ids in study.rounds for run_id in ids}
    shares: dict[str, int] = {}
    for ids in (first_round, *study.rounds):
        wanted = sum(missing[run_id] for run_id in ids)
        shares |= {run_id: trials_left * missing[run_id] // max(wanted, 1) for run_id in ids}
        trials_left = max(trials_left - wanted, 0)
    return shares


def _renew_budget(study: Study, runs: list[Run], request: ResumeRequest) -> int | None:
    """Set the study's limits and what counts against them. Returns how many more trials it may run."""
    options = study.options
    used = sum(run.done - run.skipped for run in runs) - options.get(UNCOUNTED_TRIALS, 0)
    has_run_out = (
        Trial.objects.filter(run__in=runs, outcome=Outcome.SKIP, error_code__in=LIMITS).exists()
        or (options["max_trials"] and options["max_trials"] - used < len(study.sides))
        or (options["max_cost"] and sum(run.spent_usd for run in runs) >= options["max_cost"])
    )
    check_enough_for_arms(request.max_trials, len(study.sides))
    if request.has_limits:
        options |= request.model_dump()
        _check_prices(study)
    if request.has_limits or has_run_out:
        used = 0
        for run in runs:
            run.spent_usd = 0
    options[UNCOUNTED_TRIALS] = sum(run.passed + run.failed for run in runs) - used
    return options["max_trials"] - used if options["max_trials"] else None


def _check_prices(study: Study) -> None:
    for side in study.sides.values():
        for pack in read_packs(None, side["pack_runs"]).values():
            if pack.can_run_again:
                limited = RunOptions(
                    max_cost=study.options["max_cost"], use_judge=pack.frozen.options.use_judge
                )
                check_prices(RunPlan(study.org_id, limited, [pack.planned([])]))
