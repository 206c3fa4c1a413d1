"""Sending queued notices, signed as the Standard Webhooks specification says."""

import asyncio
import base64
import hmac
import time
from collections import Counter

import aiohttp
from django.db.models import Min, Q
from django.db.models.functions import Now
from pydantic_core import to_json

from evals_app.models import Delivery
from evals_app.webhooks.attempts import Attempt, record_attempts
from evals_app.webhooks.subscriptions import SECRET_PREFIX, TEST_EVENT
from harnesses_app.core.connections import release_connection
from harnesses_app.core.encryption import unseal
from harnesses_app.lib.errors import UserError
from harnesses_app.models.base import in_seconds
from harnesses_app.runtime.address_guard import guarded_request
from harnesses_app.runtime.providers.waits import wait_hint
from harnesses_app.worker.wakeups import stopping

ANSWER_S = 20
# One webhook gets only a share, so that a receiver that hangs leaves room for the others.
AT_ONCE, AT_ONCE_PER_WEBHOOK = 200, 10
POLL_S = 1.0
KEPT_S = 30 * 86_400


def send_due_deliveries() -> None:
    """Send until nothing is in flight. While a receiver is slow, other notices are still sent and recorded."""
    claimed = _claim(in_flight=[])
    if not claimed:
        return
    sending: dict[asyncio.Task[Attempt], Delivery] = {}
    # The loop runs only during each wait, because Django forbids queries while it runs.
    with asyncio.Runner() as runner:
        while True:
            sending |= {runner.get_loop().create_task(_send(delivery)): delivery for delivery in claimed}
            release_connection()
            ended, _ = runner.run(asyncio.wait(sending, timeout=POLL_S))
            if ended:
                record_attempts([task.result() for task in sending if task in ended])
            sending = {task: delivery for task, delivery in sending.items() if task not in ended}
            if not sending:
                break
            claimed = [] if stopping.is_set() else _claim(in_flight=list(sending.values()))
    Delivery.objects.filter(due_at=None, created_at__lt=in_seconds(-KEPT_S)).delete()


def _claim(in_flight: list[Delivery]) -> list[Delivery]:
    # A paused webhook's notices wait for it to be resumed. Only a test that someone has asked for is sent.
    may_be_sent = Q(webhook__is_enabled=True) | Q(event=TEST_EVENT, attempts=0)
    due = Delivery.objects.filter(due_at__lte=Now())
    waiting = due.filter(may_be_sent).exclude(pk__in=[delivery.pk for delivery in in_flight])
    taken = Counter(delivery.webhook_id for delivery in in_flight)
    longest_waiting = waiting.values("webhook").annotate(since=Min("due_at")).order_by("since")
    claimed: list[Delivery] = []
    for webhook_id in longest_waiting.values_list("webhook", flat=True)[:AT_ONCE]:
        room = min(AT_ONCE_PER_WEBHOOK - taken[webhook_id], AT_ONCE - len(in_flight) - len(claimed))
        for delivery in (
            waiting.filter(webhook=webhook_id).select_related("webhook").order_by("due_at")[:room]
        ):
            # Moving the time is the claim. If this process dies, another sends the notice again under the same id.
            if due.filter(pk=delivery.pk).update(due_at=in_seconds(3 * ANSWER_S)):
                claimed.append(delivery)
    return claimed


def signed_headers(secret: str, delivery_id: str, body: bytes) -> dict[str, str]:
    stamp, key = str(int(time.time())), base64.b64decode(secret.removeprefix(SECRET_PREFIX))
    signature = hmac.digest(key, f"{delivery_id}.{stamp}.".encode() + body, "sha256")
    return {
        "Content-Type": "application/json",
        "webhook-id": delivery_id,
        "webhook-timestamp": stamp,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }


async def _send(delivery: Delivery) -> Attempt:
    """A problem never quotes the library's own message, which may hold the address."""
    webhook, body = delivery.webhook, to_json(delivery.body)
    try:
        headers = signed_headers(unseal(webhook.sealed_secret), delivery.pk, body)
        request = guarded_request("POST", unseal(webhook.sealed_url), data=body, headers=headers)
        async with asyncio.timeout(ANSWER_S), request as response:
            if 200 <= response.status < 300:
                return Attempt(delivery)
            problem = f"{webhook.host} answered {response.status}."
            return Attempt(delivery, problem, response.status, wait_hint(response.headers) or 0)
    except UserError as error:
        return Attempt(delivery, str(error))
    except TimeoutError:
        return Attempt(delivery, f"{webhook.host} did not answer in time.")
    except (aiohttp.ClientError, OSError, ValueError) as error:
        return Attempt(delivery, f"{webhook.host} could not be reached ({type(error).__name__}).")
