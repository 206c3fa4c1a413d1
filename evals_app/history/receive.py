"""Storing a run from elsewhere: first the run, then its trials in batches. Each step is safe to repeat."""

from collections.abc import Sequence

from django.db import IntegrityError, transaction

from evals_app.grading.outcomes import PENDING, UNGRADED, Outcome
from evals_app.history.records import MAX_BATCH, RunRecord, TrialRecord
from evals_app.models import Run
from evals_app.packs.pack import digest_of
from evals_app.preflight.plan import PlannedPack, RunPlan
from evals_app.runs.create import create_run
from evals_app.runs.frozen import shared_frozen_pack
from evals_app.runs.lifecycle import settle
from evals_app.runs.results import CLAIM_FIELDS, read_summaries
from evals_app.runs.store import lock_run, record
from evals_app.trends import case_totals
from evals_app.trials.results import Claim, Result
from harnesses_app.core.actor import Actor
from harnesses_app.lib.batches import batches
from harnesses_app.lib.errors import Conflict, UserError
from harnesses_app.lib.text import quoted


def receive_whole(actor: Actor, received: RunRecord, trials: Sequence[TrialRecord]) -> tuple[str, bool]:
    run, is_new = receive_run(actor, received)
    if run.is_history:
        for batch in batches(trials, MAX_BATCH):
            receive_trials(run.pk, batch)
    return run.pk, is_new


def receive_run(actor: Actor, received: RunRecord) -> tuple[Run, bool]:
    """Returns the run, and whether it is new here. It shows as interrupted until all its trials have arrived."""
    # Another organisation may have been sent the same run.
    other_id = f"run_{digest_of(actor.org_id + received.id)}"
    known = Run.objects.filter(org=actor.org_id, pk__in=[received.id, other_id])
    if run := known.first():
        return run, False
    plan = RunPlan(actor.org_id, received.options, warnings=received.warnings)
    for each in received.packs:
        cases = [
            (position, case) for position, case in enumerate(each.pack.cases()) if case.name in each.repeats
        ]
        snapshot = each.snapshot.model_copy(update={"folder": None})
        plan.packs.append(PlannedPack(each.pack, snapshot, cases, repeats=each.repeats))
    try:
        run = create_run(
            plan,
            Run.WorkedBy.NOBODY,
            pk=other_id if Run.objects.filter(pk=received.id).exists() else received.id,
            status=Run.Status.INTERRUPTED,
            purpose=received.purpose,
            created_at=received.created_at,
            finished_at=received.finished_at,
            created_by=actor.name,
            **received.provenance.model_dump(),
        )
    except IntegrityError:
        if run := known.first():
            return run, False
        raise Conflict(f"The id {received.id} is taken.") from None
    return run, True


@transaction.atomic
def receive_trials(run_id: str, trials: Sequence[TrialRecord]) -> Run:
    """A trial that is here already stays, unless it was an error or a skip and has since been retried."""
    run = lock_run(run_id)
    if not run.is_history:
        raise Conflict(f"{run.pk} was run here, so it takes no results from elsewhere.")
    if not run.may_reuse and any(trial.reused_from for trial in trials):
        raise UserError(f"A trial is reused, but the options of {run.pk} name no run that it reused.")
    pack_runs = dict(run.pack_runs.values_list("pack__agent_id", "pk"))
    stored = run.trials.filter(pack_run__in=pack_runs.values(), case__in={trial.case for trial in trials})
    stored = stored.filter(repeat__in={trial.repeat for trial in trials})
    claims = [Claim(*row) for row in stored.values_list(*CLAIM_FIELDS)]
    unmatched = {(claim.pack_run, claim.case, claim.repeat): claim for claim in claims}
    summaries = {summary.id: summary for summary in read_summaries(stored)}
    results, replaced = [], []
    for trial in trials:
        claim = unmatched.pop((pack_runs.get(trial.pack, 0), trial.case, trial.repeat), None)
        if claim is None:
            raise UserError(
                f"The run has no trial {quoted(trial.case)} #{trial.repeat}, or it is given twice."
            )
        earlier = summaries[claim.trial]
        if earlier.outcome in UNGRADED and earlier.started_at != trial.started_at:
            replaced.append(earlier)
        elif earlier.outcome != PENDING:
            continue
        results.append(trial.result(claim))
    _add_keys(run, results)
    case_totals.withdraw(run, replaced)
    record(run, results)
    if results:
        run.stop_reason = "cancelled" if _is_whole_and_was_cancelled(run) else ""
        settle(run)
    run.refresh_from_db()
    return run


def _add_keys(run: Run, results: Sequence[Result]) -> None:
    """Worked out from the run's packs, so that a label follows an answer between published runs and others."""
    pack_runs = run.pack_runs.filter(pk__in={result.claim.pack_run for result in results})
    pack_runs = pack_runs.select_related("version").defer("version__content")
    packs = {each.pk: shared_frozen_pack(each) for each in pack_runs}
    for result in results:
        frozen = packs[result.claim.pack_run]
        case = frozen.case(result.claim.case)
        result.answer.task_digest, result.judge_key = frozen.task_digest(case), frozen.judge_key(case)


def _is_whole_and_was_cancelled(run: Run) -> bool:
    trials = run.trials
    return (
        not trials.filter(outcome=PENDING).exists()
        and trials.filter(outcome=Outcome.SKIP, error_code="cancelled").exists()
    )
