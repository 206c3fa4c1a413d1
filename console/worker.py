"""A Celery worker on threads, with the poll that makes up for lost messages and dead workers."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.db import connections

from console.queue import celery_app, connect_to_queue
from harnesses_app.sessions.turns import sweep_turns
from harnesses_app.waking import TURN_TASK, stopping

logger = logging.getLogger(__name__)
POLL_S = 1.0
TURNS_AT_ONCE = 32


@contextmanager
def working(*chores: Callable[[], None]) -> Iterator[None]:
    """Work in the background of this process until the block ends. `chores` are done at every poll too."""
    connect_to_queue()
    app = celery_app()
    app.loader.import_default_modules()
    controller = app.WorkController(
        pool_cls="threads",
        concurrency=TURNS_AT_ONCE,
        queues=[TURN_TASK],
        without_heartbeat=True,
        without_mingle=True,
        without_gossip=True,
    )
    threads = [
        threading.Thread(target=controller.start, name="celery", daemon=True),
        threading.Thread(target=_poll, args=([sweep_turns, *chores],), name="poll", daemon=True),
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        _stop(threads)


def _stop(threads: list[threading.Thread]) -> None:
    from celery.worker import state

    # How Celery's own signal handlers ask for a warm shutdown.
    vars(state)["should_stop"] = 0
    for thread in threads:
        thread.join(timeout=10)


def _poll(chores: list[Callable[[], None]]) -> None:
    last_failure: dict[object, str] = {}
    while not stopping.is_set():
        for chore in chores:
            try:
                chore()
                last_failure.pop(chore, None)
            except Exception as error:  # Whatever it was, the next poll tries again.
                if last_failure.get(chore) != str(error):
                    logger.warning(
                        "%s failed, and will be tried again: %s", getattr(chore, "__name__", chore), error
                    )
                last_failure[chore] = str(error)
                connections.close_all()
        stopping.wait(POLL_S)
    connections.close_all()
