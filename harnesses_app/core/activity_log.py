"""The lines that `serve` and `worker` log about what happens. Other commands say it in their own words."""

import logging
from functools import partial

from django.db import transaction

logger = logging.getLogger("tackroom")


def log_activity(message: str, *arguments: object, is_failure: bool = False) -> None:
    """Once the transaction commits, so that the log tells of nothing that was rolled back."""
    if logger.isEnabledFor(level := logging.WARNING if is_failure else logging.INFO):
        transaction.on_commit(partial(logger.log, level, message, *arguments))
