"""Telling workers that there is work for them.

They also poll the database, so a lost message only delays it.
"""

import logging
import threading
from collections.abc import Callable
from functools import partial

from django.db import transaction

logger = logging.getLogger(__name__)
TURN_TASK = "tackroom.work_turn"
RUN_TASK = "tackroom.work_run"

# Set when this process has been asked to stop.
stopping = threading.Event()
_senders: list[Callable[[str, str], None]] = []


def send_wake_ups_with(sender: Callable[[str, str], None] | None) -> None:
    """Set the function that sends wake-ups.

    Without one, as in most commands, workers find the work when they next poll.
    """
    _senders[:] = [sender] if sender else []


def wake(task: str, key: str) -> None:
    """Send a wake-up for `task` once the current transaction commits."""
    for sender in _senders:
        transaction.on_commit(partial(_send, sender, task, key))


def _send(sender: Callable[[str, str], None], task: str, key: str) -> None:
    try:
        sender(task, key)
    except Exception as error:  # Brokers raise many kinds.
        logger.warning("The queue could not be reached, so %s waits for the next poll: %s", key, error)
