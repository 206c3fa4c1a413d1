"""How a worker carries out the health checks that were asked for in the console."""

import logging
import threading
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor, wait

from django.db import DatabaseError, InterfaceError, connections

from evals_app.grading.outcomes import Outcome
from evals_app.health.checkup import Checkup, is_recording, was_reached
from evals_app.health.requests import WORKER_STOPPED, checkup_of
from evals_app.health.tiers import Tier, TierResult
from evals_app.models import HealthCheck
from harnesses_app.core.connections import release_connection
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json
from harnesses_app.models.base import in_seconds
from harnesses_app.worker.database_thread import retry_on_outage
from harnesses_app.worker.wakeups import stopping

logger = logging.getLogger(__name__)
Status = HealthCheck.Status
CHECKS_AT_ONCE = 2
LEASE_S = 60
PROGRESS_EVERY_S = 0.5
_NOT_RECORDED = (
    "The server's operator has turned off the recording of health results, so the table is unchanged."
)


class HealthWorker:
    """A check cannot be handed on half done, so it has threads apart from those that runs take turns on."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(CHECKS_AT_ONCE, "health")
        self._working: dict[str, Future[None]] = {}
        self._stopped = threading.Event()

    def look_for_checks(self) -> None:
        self._working = {key: work for key, work in self._working.items() if not work.done()}
        queued = HealthCheck.objects.filter(status=Status.QUEUED).exclude(pk__in=self._working)
        for check_id in queued.order_by("created_at").values_list("pk", flat=True):
            if len(self._working) < CHECKS_AT_ONCE and not self._stopped.is_set():
                self._working[check_id] = self._threads.submit(self._work, check_id)

    def stop(self) -> None:
        self._stopped.set()
        self._threads.shutdown()

    def _work(self, check_id: str) -> None:
        try:
            work_check(check_id, self._stopped)
        except Exception:
            logger.exception("%s was dropped", check_id)
        finally:
            connections.close_all()


def work_check(check_id: str, stopped: threading.Event = stopping) -> None:
    """Does nothing if another worker has taken it, or if it was cancelled."""
    row = HealthCheck.objects.filter(pk=check_id)
    if not row.filter(status=Status.QUEUED).update(status=Status.RUNNING, expires_at=in_seconds(LEASE_S)):
        return
    check, progress, run_id = row.get(), _Progress(), None
    ending: Json = {"status": Status.INTERRUPTED}
    try:
        checkup = checkup_of(check.org_id, Tier(check.tier), check.targets, progress.add)
        checkup.tell_waiting = progress.set_waiting
        _carry_out_and_report(check, checkup, progress, stopped)
        run_id = (checkup.run_report or {}).get("run_id")
        if all(map(was_reached, checkup.results)):
            ending = {"status": Status.FINISHED, "note": "" if is_recording() else _NOT_RECORDED}
        elif checkup.stop.is_interrupted:
            ending["note"] = WORKER_STOPPED
        else:
            # Its run was cancelled.
            ending = {"status": Status.CANCELLED, "note": ""}
    except UserError as error:
        ending["note"] = str(error)
    except Exception:
        logger.exception("%s failed unexpectedly", check_id)
        ending["note"] = "Tackroom failed unexpectedly. The worker's log has the details."
    retry_on_outage(lambda: row.update(counts=progress.counts(), run=run_id))
    retry_on_outage(lambda: row.exclude(status=Status.CANCELLED).update(**ending))


class _Progress:
    """Filled from the check's event loop, which cannot use the database, and stored by another thread."""

    def __init__(self) -> None:
        self._outcomes: list[str] = []
        self.waiting = ""

    def add(self, result: TierResult) -> None:
        if was_reached(result):
            is_relaxed = result.outcome == Outcome.PASS and result.findings.relaxed
            self._outcomes.append("relaxed" if is_relaxed else result.outcome)

    def set_waiting(self, reason: str | None) -> None:
        self.waiting = reason or ""

    def counts(self) -> dict[str, int]:
        return dict(Counter(self._outcomes.copy()))


def _carry_out_and_report(
    check: HealthCheck, checkup: Checkup, progress: _Progress, stopped: threading.Event
) -> None:
    """The check gets a thread of its own. This one stores its progress, renews its lease and tells it to stop."""

    def carry_out() -> None:
        try:
            checkup.carry_out(created_by=check.created_by)
        finally:
            connections.close_all()

    running = HealthCheck.objects.filter(pk=check.pk, status=Status.RUNNING)
    with ThreadPoolExecutor(1, "health") as thread:
        release_connection()
        work = thread.submit(carry_out)
        while wait([work], PROGRESS_EVERY_S).not_done:
            checkup.stop.is_interrupted |= stopped.is_set()
            try:
                if not running.update(
                    counts=progress.counts(), note=progress.waiting, expires_at=in_seconds(LEASE_S)
                ):
                    checkup.stop.is_interrupted = True
                release_connection()
            except (DatabaseError, InterfaceError):
                logger.warning("The progress of %s could not be stored", check.pk, exc_info=True)
                connections.close_all()
        work.result()
