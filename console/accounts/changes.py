"""The record of changes to users, members and tokens."""

import logging

from django.db import transaction

from console.accounts.models import AccessChange
from harnesses_app.core.activity_log import log_activity, logger
from harnesses_app.core.actor import Actor


def record_change(actor: Actor, summary: str) -> None:
    # A command has no log of its own, so its changes wait for `log_waiting_changes`.
    is_logged = logger.isEnabledFor(logging.INFO)
    change = AccessChange.objects.create(
        org_id=actor.org_id, author=actor.name, summary=summary, is_logged=is_logged
    )
    _log(change)


def log_waiting_changes() -> None:
    """A worker writes to its log what commands have changed. Only one worker logs each change."""
    waiting = AccessChange.objects.filter(is_logged=False)
    for change in waiting.order_by("pk")[:100]:
        with transaction.atomic():
            if waiting.filter(pk=change.pk).update(is_logged=True):
                _log(change)


def _log(change: AccessChange) -> None:
    at = change.at.isoformat(timespec="seconds")
    log_activity("%s %s, in %s at %s", change.author, change.summary, change.org_id, at)
