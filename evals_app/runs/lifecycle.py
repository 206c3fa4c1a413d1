"""How a run changes status: lapsed leases, finishing, cancelling and reopening."""

import re
from collections.abc import Collection, Sequence
from datetime import UTC, datetime

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from evals_app.grading.outcomes import PENDING, UNGRADED, Outcome
from evals_app.models import Lease, Run, Trial, TrialDetail
from evals_app.models.runs import ACTIVE
from evals_app.runs.results import CLAIM_FIELDS, read_summaries, with_masked_answers
from evals_app.runs.store import lock_run, lock_run_if_free, record, recount
from evals_app.runs.study_inputs import is_growing, store_input_of_own_study
from evals_app.trends import case_totals
from evals_app.trials.results import Claim, Result
from evals_app.trials.search_columns import SearchColumns
from evals_app.webhooks.outbox import announce_run
from harnesses_app.core.activity_log import log_activity
from harnesses_app.lib.errors import Conflict, NotFound, UserError
from harnesses_app.lib.text import Json, counted
from harnesses_app.worker.liveness import is_known_dead
from harnesses_app.worker.wakeups import RUN_TASK, wake

# After this many lost processes a trial runs alone, which shows whether it is the cause.
SUSPECT_LOSSES = 2
# A command takes its lease right after it creates its run.
UNCLAIMED_GRACE_S = 10
# The trials whose stored answer a retry grades, without asking the agent again.
ONLY_GRADING_FAILED = Q(outcome=Outcome.ERROR, error_code__regex="^(judge|check|embedding)_")
MOST_CHOICES = 10
STOP_REASONS = {
    "fail_fast": "not reached, because an earlier trial failed",
    "cancelled": "the run was cancelled",
    "max_trials": "not reached, because of the limit on trials",
    "max_cost": "not reached, because the limit on cost was used up, or a model stopped reporting its usage",
}


def is_short_id(text: str) -> bool:
    """Whether it could be the end of a run's id. Pages show the last seven characters."""
    return re.fullmatch("[0-9a-f]{7,32}", text) is not None


def find_run(org_id: str, reference: str, *, as_baseline: bool = False) -> Run:
    """The run with this id or short id, or the newest run if `reference` is `last`.

    The try of a draft rubric is never found, so it cannot be reviewed, compared, pinned, reused or published.
    """
    runs = Run.objects.filter(org=org_id).exclude(purpose=Run.Purpose.RUBRIC).order_by("-created_at")
    if is_short_id(reference):
        runs = runs.filter(pk__endswith=reference)
        _refuse_ambiguous(reference, runs)
    elif reference != "last":
        runs = runs.filter(pk=reference)
    else:
        runs = runs.exclude(purpose__in=[Run.Purpose.EXPLAIN, Run.Purpose.HEALTH])
        if as_baseline:
            # A comparison's newest run is the candidate's recheck, so a second one would compare it with itself.
            # An experiment's newest run is whichever arm was given last.
            runs = runs.exclude(purpose__in=[Run.Purpose.COMPARISON, Run.Purpose.EXPERIMENT])
    run = runs.first()
    if run is None and reference == "last":
        aside = ", those of comparisons and experiments aside" if as_baseline else ""
        raise NotFound(f"There are no runs yet{aside}. Start one with `tackroom run`.")
    if run is None:
        raise NotFound(f'There is no run "{reference}". `tackroom runs list` shows their ids.')
    # Workers sweep their own runs. If a command dies, only the next reader of its run can notice.
    if run.is_active and run.worked_by == Run.WorkedBy.CLI:
        sweep(run.pk)
        run.refresh_from_db()
    return run


def _refuse_ambiguous(reference: str, runs: QuerySet[Run]) -> None:
    found = runs.values_list("pk", "created_at")[:MOST_CHOICES]
    if len(found) > 1:
        choices = ", ".join(f"{pk} (started {moment:%Y-%m-%d %H:%M} UTC)" for pk, moment in found)
        raise UserError(f'More than one run\'s id ends in "{reference}". Give one of these: {choices}.')


def sweep_all(may_expire: Collection[str] | None = None) -> None:
    for run_id in Run.objects.filter(status__in=ACTIVE).values_list("pk", flat=True):
        sweep(run_id, may_expire)


@transaction.atomic
def sweep(run_id: str, may_expire: Collection[str] | None = None) -> None:
    """Free the trials of processes that have died, and bring the run's status up to date.

    If `may_expire` is given, only the leases with those ids can lapse because their time has passed.
    """
    # Waiting for this run's lock delays the other runs, so that is done only if there are trials to free.
    run = lock_run(run_id) if _expired_leases(run_id, may_expire).exists() else lock_run_if_free(run_id)
    if run is None:
        return
    free_lapsed_leases(run, may_expire)
    is_starting = (
        run.status == Run.Status.QUEUED
        and (timezone.now() - run.created_at).total_seconds() < UNCLAIMED_GRACE_S
    )
    if run.is_active and not is_starting:
        settle(run)


def pending(run: Run) -> QuerySet[Trial]:
    return Trial.objects.filter(run=run.pk, outcome=PENDING)


def _expired_leases(run_id: str, may_expire: Collection[str] | None) -> QuerySet[Lease]:
    expired = Lease.objects.filter(run=run_id, expires_at__lt=Now())
    return expired if may_expire is None else expired.filter(pk__in=may_expire)


def free_lapsed_leases(run: Run, may_expire: Collection[str] | None = None) -> None:
    expired = set(_expired_leases(run.pk, may_expire))
    for lease in Lease.objects.filter(run=run.pk):
        if lease not in expired and not is_known_dead(lease.pk):
            continue
        held = pending(run).filter(lease=lease.pk)
        reason = "the process running this trial died, even when it ran alone"
        _record_errors(run, held.filter(losses__gte=SUSPECT_LOSSES), reason, "worker_lost")
        held.update(lease=None, losses=F("losses") + 1)
        log_activity("%s lost %s, whose trials are free again", run.pk, lease.holder, is_failure=True)
        lease.delete()


def _record_errors(run: Run, trials: QuerySet[Trial], reason: str, error_code: str) -> None:
    results = [Result(Claim(*row), datetime.now(UTC)) for row in trials.values_list(*CLAIM_FIELDS)]
    record(run, [result.end(Outcome.ERROR, reason, error_code) for result in results])


def settle(run: Run) -> None:
    """Give a locked run the status that its trials and leases call for."""
    # Only its study can tell when a growing run has all its trials.
    is_open = run.stop_reason != "cancelled" and is_growing(run)
    if run.stop_reason and not is_open:
        _skip(pending(run).filter(lease=None), run.stop_reason)
    was_unfinished = run.finished_at is None
    if not is_open and not pending(run).exists():
        run.status = Run.Status.CANCELLED if run.stop_reason == "cancelled" else Run.Status.FINISHED
        run.finished_at = run.finished_at or timezone.now()
    elif run.worked_by == Run.WorkedBy.CLI and not run.leases.exists():
        run.status = Run.Status.INTERRUPTED
    else:
        return
    run.save(update_fields=["status", "finished_at"])
    recount(run)
    if was_unfinished:
        _log_ending(run)
    if was_unfinished and run.status == Run.Status.FINISHED:
        store_input_of_own_study(run)
        announce_run(run)


def _log_ending(run: Run) -> None:
    codes = (
        run.trials.filter(outcome=Outcome.ERROR).order_by("error_code").values_list("error_code", flat=True)
    )
    causes = f" ({', '.join(codes.distinct())})" if run.errors else ""
    totals = f"{run.passed} passed, {run.failed} failed, {run.skipped} skipped, {run.errors} errors{causes}"
    log_activity("%s is %s: %s", run.pk, run.status, totals, is_failure=bool(run.errors))


@transaction.atomic
def fail_unclaimed(run_id: str, reason: str, error_code: str) -> None:
    """End a run that cannot be worked at all. Its trials become errors, which can be retried later."""
    run = lock_run(run_id)
    _record_errors(run, pending(run).filter(lease=None), reason, error_code)
    settle(run)


def refuse_history(run: Run) -> None:
    if run.is_history:
        raise Conflict(f"{run.pk} was published or imported, so it is history only. Start a new run.")


def refuse_active(run: Run, doing: str) -> None:
    if run.is_active:
        raise Conflict(f"{run.pk} is still going, so it cannot be {doing}. Wait for it, or cancel it.")


def refuse_held(run: Run) -> None:
    """Raises Conflict if a living process has a lease on this locked run. The leases of dead ones are freed."""
    free_lapsed_leases(run)
    if lease := run.leases.first():
        raise Conflict(f"{run.pk} is being worked by {lease.holder}. Wait for it, or cancel the run.")


def refuse_health_check(run: Run, doing: str) -> None:
    if run.is_health_check:
        raise Conflict(
            f"{run.pk} is a health check, so it cannot be {doing}. `tackroom health` makes a new one."
        )


@transaction.atomic
def cancel_run(run_id: str) -> Run:
    """Whoever is working the run notices within a second, and drops the trials in flight."""
    run = lock_run(run_id)
    if run.finished_at is None:
        run.stop_reason = "cancelled"
        run.save(update_fields=["stop_reason"])
        free_lapsed_leases(run)
        settle(run)
    return run


@transaction.atomic
def reopen_run(run_id: str, worked_by: Run.WorkedBy, changes: Json, *, retry: bool) -> Run:
    """Make a run ready to be worked again. With `retry`, its errors and skips are pending again too."""
    run = lock_run(run_id)
    refuse_history(run)
    refuse_health_check(run, "worked again")
    if is_growing(run):
        raise Conflict(
            f"{run.pk} is a side of a comparison that has not ended. "
            f"If it was stopped, go on with `tackroom compare --resume {run.study_id}`."
        )
    refuse_held(run)
    if run.status == Run.Status.FINISHED:
        # A run that finished under an earlier release has not been copied yet.
        store_input_of_own_study(run)
    # A limit on trials or cost applies only to the command that gave it.
    run.options |= {"max_trials": None, "max_cost": None} | changes
    Run.objects.filter(pk=run.pk).update(spent_usd=0)
    if retry:
        _requeue_errors_and_skips(run)
        run.stop_reason = ""
        if lasting_skips := why_skips_stay(run):
            add_warnings(run, [lasting_skips])
    if pending(run).exists():
        run.status, run.worked_by, run.finished_at, run.is_pruned = Run.Status.QUEUED, worked_by, None, False
    run.save(update_fields=["options", "stop_reason", "status", "worked_by", "finished_at", "is_pruned"])
    recount(run)
    make_ready(run)
    return run


def why_skips_stay(run: Run) -> str | None:
    """Say why a retry cannot redo some of a run's skips, and what to run instead. None if it can redo all."""
    if run.purpose != Run.Purpose.REGRADE:
        return None
    unanswered = run.trials.filter(outcome=Outcome.SKIP, is_answered=False)
    count = unanswered.count()
    if not count:
        return None
    return (
        f"A retry cannot redo {counted(count, 'skipped trial')}: {run.pk} is a regrade, which never calls the "
        "agent, and it has no answer to the task as it is now. Get new answers with `tackroom run`."
    )


def add_warnings(run: Run, warnings: Sequence[str]) -> None:
    """Store those of the warnings that the run does not have yet."""
    new = [warning for warning in warnings if warning not in run.warnings]
    if new:
        run.warnings = [*run.warnings, *new]
        run.save(update_fields=["warnings"])


def make_ready(run: Run) -> None:
    """Skip the trials past the run's limit, and wake the workers if they are to work it."""
    limit = run.options.get("max_trials")
    if limit is not None and not run.is_history:
        _skip_past_limit(run, limit)
    if run.is_active and run.worked_by == Run.WorkedBy.WORKERS:
        wake(RUN_TASK, run.study_id or run.pk)


def _skip_past_limit(run: Run, limit: int) -> None:
    first_past_limit = pending(run).order_by("pk").values_list("pk", flat=True)[limit:].first()
    if first_past_limit is None:
        return
    _skip(pending(run).filter(pk__gte=first_past_limit), "max_trials")
    if limit:
        recount(run)
    else:
        settle(run)


def _skip(trials: QuerySet[Trial], code: str) -> None:
    trials.update(outcome=Outcome.SKIP, error_code=code, reason=STOP_REASONS[code])


def _requeue_errors_and_skips(run: Run) -> None:
    trials = run.trials.filter(outcome__in=UNGRADED)
    if run.purpose == Run.Purpose.REGRADE:
        # A regrade never calls the agent.
        trials = trials.filter(is_answered=True)
    else:
        # An answer that had a secret masked in it has to be asked for again.
        masked = with_masked_answers(trials.filter(ONLY_GRADING_FAILED))
        only_grading_failed = ONLY_GRADING_FAILED & ~Q(pk__in=masked)
        never_regraded = Q(outcome=Outcome.SKIP, is_answered=True)
        trials.exclude(only_grading_failed | never_regraded).update(is_answered=False)
        trials.filter(only_grading_failed).update(is_answered=True)
    case_totals.withdraw(run, read_summaries(trials))
    TrialDetail.objects.filter(trial__in=trials.filter(is_answered=False)).delete()
    trials.update(
        outcome=PENDING,
        error_code="",
        reason="",
        score=None,
        scores=None,
        losses=0,
        tokens=0,
        cost_usd=0,
        judge_cost_usd=0,
        user_cost_usd=0,
        **SearchColumns()._asdict(),
    )
