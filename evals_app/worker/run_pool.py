"""How a worker process takes its share of the runs that wait.

Every worker joins every run that has free trials, and works it on a thread of its own. When there are more
runs than threads, each gets a slice of time and then goes to the back of the line.
"""

import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from django.db import DatabaseError, InterfaceError, connections
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Now

from evals_app.grading.outcomes import PENDING
from evals_app.models import Run, Trial, Worker
from evals_app.models.runs import ACTIVE
from evals_app.runs.executor import StopFlags, work_runs
from evals_app.runs.leases import this_process
from evals_app.runs.lifecycle import fail_unclaimed
from evals_app.runs.study_inputs import is_growing
from evals_app.studies.rounds import advance
from evals_app.worker.health_checks import HealthWorker
from evals_app.worker.model_checks import ModelCheckWorker
from harnesses_app.core.connections import release_connection
from harnesses_app.core.outages import is_outage
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.ids import new_id
from harnesses_app.models.base import in_seconds
from harnesses_app.worker.wakeups import stopping

logger = logging.getLogger(__name__)
RUNS_AT_ONCE = 8
SLICE_S = 5
ALIVE_S = 10
FIRST_PAUSE_S, LONGEST_PAUSE_S = 1, 60


def runs_with_free_trials() -> QuerySet[Run]:
    free = Trial.objects.filter(run=OuterRef("pk"), outcome=PENDING, lease=None)
    return Run.objects.filter(Exists(free), status__in=ACTIVE, worked_by=Run.WorkedBy.WORKERS)


class RunWorker:
    def __init__(self, runs_at_once: int = RUNS_AT_ONCE) -> None:
        self._id, self._announced_at = new_id("worker"), -float(ALIVE_S)
        self._runs_at_once = runs_at_once
        self._threads = ThreadPoolExecutor(runs_at_once, "run")
        self._lock = threading.Lock()
        # The runs that are being worked here or are in line, and when each of the former began its slice.
        self._stop_flags: dict[str, StopFlags] = {}
        self._began: dict[str, float] = {}
        self._has_stopped = False
        self._pause_s = FIRST_PAUSE_S
        self._health = HealthWorker()
        self._model_checks = ModelCheckWorker()

    def join(self, run_id: str) -> None:
        """The runs of a study are joined together, by the study's id."""
        with self._lock:
            if run_id not in self._stop_flags and not self._has_stopped:
                self._stop_flags[run_id] = StopFlags()
                self._threads.submit(self._work_slice, run_id)

    def look_for_runs(self) -> None:
        self._announce()
        for run_id, study_id in runs_with_free_trials().order_by("created_at").values_list("pk", "study"):
            self.join(study_id or run_id)
        self._make_room()
        self._health.look_for_checks()
        self._model_checks.look_for_checks()

    def stop(self) -> None:
        """Trials in flight are dropped and handed back, for another worker to take at once."""
        with self._lock:
            self._has_stopped = True
            for stop in self._stop_flags.values():
                stop.is_interrupted = True
        self._model_checks.stop()
        self._health.stop()
        self._threads.shutdown(cancel_futures=True)
        with suppress(DatabaseError, InterfaceError):
            Worker.objects.filter(pk=self._id).delete()

    def _announce(self) -> None:
        if time.monotonic() - self._announced_at < ALIVE_S / 4:
            return
        if not Worker.objects.filter(pk=self._id).update(expires_at=in_seconds(ALIVE_S)):
            Worker.objects.create(pk=self._id, holder=this_process(), expires_at=in_seconds(ALIVE_S))
            Worker.objects.filter(expires_at__lt=Now()).delete()
        self._announced_at = time.monotonic()

    def _make_room(self) -> None:
        """Draining leaves slots idle, so a slice ends only when another run needs its thread."""
        with self._lock:
            in_line = max(len(self._stop_flags) - self._runs_at_once, 0)
            for run_id, began in list(self._began.items())[:in_line]:
                self._stop_flags[run_id].is_draining |= time.monotonic() - began >= SLICE_S

    def _work_slice(self, run_id: str) -> None:
        with self._lock:
            stop, self._began[run_id] = self._stop_flags[run_id], time.monotonic()
        has_more = False
        try:
            has_more = _work_or_fail(run_id, stop)
            self._pause_s = FIRST_PAUSE_S
        except (DatabaseError, InterfaceError, OSError):
            logger.exception("%s will be taken up again in %d s", run_id, self._pause_s)
            release_connection()
            # Each try may pay for answers that cannot be stored.
            stopping.wait(self._pause_s)
            self._pause_s = min(2 * self._pause_s, LONGEST_PAUSE_S)
        finally:
            connections.close_all()
            with self._lock:
                del self._stop_flags[run_id], self._began[run_id]
        if stop.is_draining or has_more:
            self.join(run_id)


def _work_or_fail(key: str, stop: StopFlags) -> bool:
    """Work the run or study with this id, and return whether a study's next round has begun.

    A run that cannot be started ends in errors. Otherwise it would be tried for ever.
    """
    runs = list(runs_with_free_trials().filter(Q(pk=key, study=None) | Q(study=key)).order_by("pk"))
    grow = None
    if runs and is_growing(runs[0]):
        # A side that has no free trial now is about to get some.
        runs, grow = list(Run.objects.filter(study=key).order_by("pk")), partial(advance, key)
    try:
        if runs:
            work_runs(runs, stop, grow=grow)
    except (DatabaseError, InterfaceError):
        raise
    except UserError as error:
        for run in runs:
            fail_unclaimed(run.pk, str(error), "misconfigured")
    except Exception as error:
        if is_outage(error):
            raise
        logger.exception("%s failed unexpectedly", key)
        for run in runs:
            fail_unclaimed(run.pk, f"Tackroom failed unexpectedly: {error!r}", "internal_error")
    return bool(runs and runs[0].study_id and advance(key))
