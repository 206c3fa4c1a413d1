"""A Celery worker on threads, with the poll that makes up for lost messages and dead workers."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from django.db import connections

from console.accounts.changes import log_waiting_changes
from console.celery_app import celery_app, connect_to_queue
from console.memory import release_free_memory
from evals_app.studies.rounds import advance_all
from evals_app.tasks import run_worker
from evals_app.webhooks.delivery import send_due_deliveries
from evals_app.worker.schedules import fire_due_schedules
from evals_app.worker.sweeper import Sweeper
from harnesses_app.core.connections import release_connection
from harnesses_app.lib.errors import UserError
from harnesses_app.sessions.turns import sweep_turns
from harnesses_app.worker.wakeups import RUN_TASK, TURN_TASK, stopping

logger = logging.getLogger(__name__)
POLL_S = 1.0
STOP_S = 5
TURNS_AT_ONCE = 32


@contextmanager
def working() -> Iterator[None]:
    """Work in the background of this process until the block ends."""
    connect_to_queue()
    app = celery_app()
    app.loader.import_default_modules()
    controller = app.WorkController(
        pool_cls="threads",
        concurrency=TURNS_AT_ONCE,
        queues=[TURN_TASK, RUN_TASK],
        without_heartbeat=True,
        without_mingle=True,
        without_gossip=True,
    )
    run_worker.look_for_runs()
    release_connection()
    celery = threading.Thread(target=controller.start, name="celery", daemon=True)
    celery.start()
    try:
        # On separate threads, so that a chore that waits for a lock, Redis or a webhook holds up no other.
        with (
            # With a connection of its own, a busy worker never looks dead, and its watchdog never pauses.
            polling(run_worker.look_for_runs, keeps_connection=True),
            polling(sweep_turns),
            polling(Sweeper().sweep_runs),
            polling(fire_due_schedules, advance_all, log_waiting_changes),
            polling(send_due_deliveries, release_free_memory),
        ):
            yield
    finally:
        from celery.worker import state

        # How Celery's own signal handlers ask for a warm shutdown.
        vars(state)["should_stop"] = 0
        run_worker.stop()
        celery.join(STOP_S)


@contextmanager
def polling(*chores: Callable[[], None], keeps_connection: bool = False) -> Iterator[None]:
    """Do these in turn, every second, until the block ends. The process is then stopping."""
    thread = threading.Thread(target=_poll, args=(chores, keeps_connection), name="poll", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join(STOP_S)


def _poll(chores: Sequence[Callable[[], None]], keeps_connection: bool) -> None:
    last_failure: dict[object, str] = {}
    while not stopping.is_set():
        for chore in chores:
            try:
                chore()
                last_failure.pop(chore, None)
            except Exception as error:  # Whatever it was, the next poll tries again.
                if last_failure.get(chore) != str(error):
                    _log_failure(chore.__name__, error)
                last_failure[chore] = str(error)
                connections.close_all()
        if not keeps_connection:
            release_connection()
        stopping.wait(POLL_S)
    connections.close_all()


def _log_failure(chore: str, error: Exception) -> None:
    if isinstance(error, UserError):
        logger.warning("%s failed, and will be tried again: %s", chore, error)
    else:
        logger.error("%s failed, and will be tried again", chore, exc_info=error)
