"""Recording how an attempt to deliver a notice ended, and doing what the receiver's answer asks."""

from dataclasses import dataclass
from http import HTTPStatus

from django.db import transaction
from django.db.models import Q

from evals_app.models import Delivery, Webhook
from harnesses_app.core.activity_log import log_activity
from harnesses_app.models.base import in_seconds

# The wait after each failed attempt. After the last, the delivery is given up.
RETRY_AFTER_S = (5, 30, 300, 1800, 7200)
LONGEST_WAIT_S = 86_400
# Standard Webhooks asks a sender to slow down after these.
_OVERLOADED = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.BAD_GATEWAY, HTTPStatus.GATEWAY_TIMEOUT)


@dataclass(frozen=True)
class Attempt:
    delivery: Delivery
    # What went wrong. It is empty if the notice was delivered.
    problem: str = ""
    # None if the receiver did not answer.
    status: int | None = None
    # What the answer's Retry-After header asks for.
    asked_wait_s: float = 0

    @property
    def wait_s(self) -> float:
        """How long to leave the receiver alone after this attempt, if it failed."""
        step = min(self.delivery.attempts, len(RETRY_AFTER_S) - 1)
        return max(RETRY_AFTER_S[step], min(self.asked_wait_s, LONGEST_WAIT_S))


@transaction.atomic
def record_attempts(attempts: list[Attempt]) -> None:
    for attempt in attempts:
        _record(attempt)
    # These come second, since they also apply to the notices that have just been given a new time.
    for attempt in attempts:
        if attempt.status == HTTPStatus.GONE:
            _pause_webhook(attempt)
        elif attempt.asked_wait_s or attempt.status in _OVERLOADED:
            _postpone_queued_notices(attempt)


def _record(attempt: Attempt) -> None:
    delivery, problem = attempt.delivery, attempt.problem
    outcome = f"was not delivered: {problem}" if problem else "was delivered"
    log_activity("%s for %s %s", delivery.pk, delivery.webhook.pk, outcome, is_failure=bool(problem))
    if not problem:
        status, due_at = Delivery.Status.DELIVERED, None
    elif delivery.attempts < len(RETRY_AFTER_S):
        status, due_at = Delivery.Status.PENDING, in_seconds(attempt.wait_s)
    else:
        status, due_at = Delivery.Status.FAILED, None
    Delivery.objects.filter(pk=delivery.pk).update(
        attempts=delivery.attempts + 1, problem=problem, status=status, due_at=due_at
    )


def _pause_webhook(attempt: Attempt) -> None:
    webhook = attempt.delivery.webhook
    # If someone has changed the address since the notice was sent, the new one gets its own attempt.
    unchanged = Webhook.objects.filter(pk=webhook.pk, sealed_url=webhook.sealed_url)
    if not unchanged.update(is_enabled=False):
        return
    problem = (
        f"{webhook.host} answered 410 (Gone), so the webhook was paused. Fix its address, and resume it."
    )
    queued = webhook.deliveries.filter(Q(status=Delivery.Status.PENDING) | Q(pk=attempt.delivery.pk))
    queued.update(status=Delivery.Status.FAILED, due_at=None, problem=problem)


def _postpone_queued_notices(attempt: Attempt) -> None:
    later = in_seconds(attempt.wait_s)
    attempt.delivery.webhook.deliveries.filter(due_at__lt=later).update(due_at=later)
