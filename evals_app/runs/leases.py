"""A process's lease on the trials of a run: claiming them and storing their results.

Every method runs on the database thread.
"""

import os
import socket
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from math import ceil

from django.db import transaction
from django.db.models import F

from evals_app.models import Lease, Run, Trial, TrialDetail
from evals_app.runs.lifecycle import SUSPECT_LOSSES, pending, refuse_held, settle
from evals_app.runs.results import CLAIM_FIELDS, read_answer, read_findings, with_earlier_judgements
from evals_app.runs.store import lock_run, record
from evals_app.runs.study_inputs import spent_by_rest_of_study
from evals_app.trials.results import Claim, Result
from harnesses_app.core.activity_log import log_activity
from harnesses_app.lib.ids import new_id
from harnesses_app.models.base import in_seconds
from harnesses_app.worker import liveness

LEASE_S = 20
RENEW_AFTER_S = 2
# If a run stops for one of these reasons, its trials in flight are dropped. For any other, they are finished.
ABRUPT = ("cancelled", "lost")


@dataclass
class Exchange:
    """What one commit stored and claimed."""

    stored: list[Result] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)
    # The run's reason to stop, or `lost` when the lease lapsed and the run has ended or is another process's.
    stop_reason: str = ""
    # The ids of trials that went to another process while the lease had lapsed.
    lost_trials: set[int] = field(default_factory=set)


class RunLease:
    """One process's hold on some trials of one run."""

    def __init__(self, run_id: str) -> None:
        self._run_id = run_id
        self._lease_id = new_id("lease")
        self._renewed_at = 0.0
        self._held: set[int] = set()
        self._worked_by = ""
        # It holds a trial that may have killed earlier processes, and so must hold no other.
        self._holds_suspect = False
        # The last exchange raised an error, so its commit may or may not have happened.
        self._is_in_doubt = False

    def open(self) -> None:
        self._lock = liveness.hold(self._lease_id)
        try:
            self._take_lease()
        except BaseException:
            liveness.release(self._lease_id, self._lock)
            raise

    @transaction.atomic
    def _take_lease(self) -> None:
        run = lock_run(self._run_id)
        self._worked_by = run.worked_by
        # The workers' leases are left to their sweeps, which allow for an outage.
        if run.worked_by == Run.WorkedBy.CLI:
            refuse_held(run)
        self._create_lease(run)
        log_activity("%s is being worked here, with %d of %d trials done", run.pk, run.done, run.trial_count)

    def _create_lease(self, run: Run) -> None:
        Lease.objects.create(
            pk=self._lease_id, run=run, holder=this_process(), expires_at=in_seconds(LEASE_S)
        )
        Run.objects.filter(pk=run.pk, finished_at=None).update(status=Run.Status.RUNNING)

    def exchange(self, results: Sequence[Result], wanted: int) -> Exchange:
        """In one commit: renew the lease, store results and claim more. Safe to repeat after an error."""
        was_in_doubt, self._is_in_doubt = self._is_in_doubt, True
        with transaction.atomic():
            run = lock_run(self._run_id)
            has_lapsed = not self._renew()
            if has_lapsed and not self._take_back(run):
                return Exchange(stop_reason="lost")
            owned = self._still_owned(run) if has_lapsed or was_in_doubt else self._held
            # By trial, because one that was lost and then claimed again can end twice.
            ended = {result.claim.trial: result for result in results}
            stored = [result for trial, result in ended.items() if trial in owned]
            record(run, stored)
            _stop_if_due(run, stored)
            held = owned - ended.keys()
            claims = []
            if wanted > 0 and not run.stop_reason:
                claims = self._claim(run, wanted, is_idle=not held)
        lost_trials = self._held - owned - ended.keys()
        self._held = held | {claim.trial for claim in claims}
        self._is_in_doubt = False
        # A commit that was in doubt may have stored the other results.
        return Exchange(list(results) if was_in_doubt else stored, claims, run.stop_reason, lost_trials)

    def close(self) -> None:
        """Hand back whatever was not finished, and settle the run."""
        try:
            with transaction.atomic():
                run = lock_run(self._run_id)
                pending(run).filter(lease=self._lease_id).update(lease=None)
                Lease.objects.filter(pk=self._lease_id).delete()
                # Another run of its study may have used up their budget since this one last asked.
                if pending(run).exists():
                    _stop_if_due(run, [])
                settle(run)
        except BaseException:
            # The marker stays, so that the lease is known to be dead without waiting for it to lapse.
            self._lock.release()
            raise
        liveness.release(self._lease_id, self._lock)

    def _renew(self) -> bool:
        lease = Lease.objects.filter(pk=self._lease_id)
        if time.monotonic() - self._renewed_at < RENEW_AFTER_S:
            return lease.exists()
        self._renewed_at = time.monotonic()
        return bool(lease.update(expires_at=in_seconds(LEASE_S)))

    def _take_back(self, run: Run) -> bool:
        """Take a lapsed lease again, with those of its trials that are still free. Says whether it could."""
        is_another_commands = run.worked_by == Run.WorkedBy.CLI and run.leases.exists()
        if is_another_commands or run.worked_by != self._worked_by or not pending(run).exists():
            return False
        self._create_lease(run)
        free = pending(run).filter(pk__in=self._held, lease=None)
        # This process did not die, so its trials are not to blame.
        free.filter(losses__gt=0).update(losses=F("losses") - 1)
        count = free.update(lease=self._lease_id)
        log_activity("%s is being worked here again, with %d of the trials that it had lost", run.pk, count)
        return True

    def _still_owned(self, run: Run) -> set[int]:
        """The held trials that are still this lease's to finish.

        A commit whose answer was lost may have stored some, and claimed others that nobody here knows of.
        """
        mine = pending(run).filter(lease=self._lease_id)
        mine.exclude(pk__in=self._held).update(lease=None)
        return set(mine.values_list("pk", flat=True))

    def _claim(self, run: Run, wanted: int, *, is_idle: bool) -> list[Claim]:
        if self._holds_suspect and not is_idle:
            return []
        free = pending(run).filter(lease=None).order_by("pk")
        fields = (*CLAIM_FIELDS, "is_answered")
        rows = list(free.filter(losses__lt=SUSPECT_LOSSES).values_list(*fields)[:wanted])
        self._holds_suspect = not rows and is_idle
        if self._holds_suspect:
            rows = list(free.values_list(*fields)[:1])
        if rows:
            Trial.objects.filter(pk__in=[row[0] for row in rows]).update(lease=self._lease_id)
        answered = [row[0] for row in rows if row[-1]]
        details = TrialDetail.objects.in_bulk(answered) if answered else {}
        claims = [_with_kept_answer(Claim(*row[:5]), details.get(row[0])) for row in rows]
        return with_earlier_judgements(claims) if run.may_reuse else claims


class LeaseGroup:
    """Several runs worked as one. Their trials are handed out in turn, so a change at the provider hits all alike."""

    def __init__(self, run_ids: Mapping[int, str]) -> None:
        """`run_ids` gives the id of each pack run's run."""
        self._run_ids = run_ids
        self._opened: dict[str, RunLease] = {}
        self._exchanged: list[Exchange] = []

    def open(self) -> None:
        for run_id in dict.fromkeys(self._run_ids.values()):
            lease = RunLease(run_id)
            lease.open()
            self._opened[run_id] = lease

    def exchange(self, results: Sequence[Result], wanted: int) -> Exchange:
        """If this is called again after an error, it goes on with the run at which it stopped."""
        for run_id, lease in list(self._opened.items())[len(self._exchanged) :]:
            own = [result for result in results if self._run_ids[result.claim.pack_run] == run_id]
            self._exchanged.append(lease.exchange(own, ceil(wanted / len(self._opened))))
        done, self._exchanged = self._exchanged, []
        stored = [result for each in done for result in each.stored]
        claims_in_turn = zip_longest(*(each.claims for each in done))
        claims = [claim for turn in claims_in_turn for claim in turn if claim]
        reasons = [each.stop_reason for each in done if each.stop_reason]
        abrupt = [reason for reason in reasons if reason in ABRUPT]
        lost_trials = {trial for each in done for trial in each.lost_trials}
        stop_reason = (abrupt or reasons)[-1] if reasons else ""
        return Exchange(stored, claims, stop_reason, lost_trials)

    def close(self) -> None:
        for run_id in list(self._opened):
            self._opened[run_id].close()
            del self._opened[run_id]


def _stop_if_due(run: Run, stored: Sequence[Result]) -> None:
    """Stop the run if a trial failed under --harness-fail-fast, or if the limit on cost is used up."""
    if run.stop_reason:
        return
    limit = run.options.get("max_cost")
    if run.options["fail_fast"] and any(result.stops_fail_fast for result in stored):
        run.stop_reason = "fail_fast"
    elif limit and run.spent_usd + spent_by_rest_of_study(run) >= limit:
        run.stop_reason = "max_cost"
    else:
        return
    run.save(update_fields=["stop_reason"])


def this_process() -> str:
    return f"process {os.getpid()} on {socket.gethostname()}"


def _with_kept_answer(claim: Claim, detail: TrialDetail | None) -> Claim:
    if detail is None:
        return claim
    findings = read_findings(detail)
    return replace(
        claim,
        answer=read_answer(detail),
        judge_usage=findings.judge_usage,
        judgements=findings.scored_criteria,
    )
