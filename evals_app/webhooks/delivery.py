"""Sending queued notices, signed as the Standard Webhooks specification says."""

import asyncio
import base64
import hmac
import time

import aiohttp
from django.db.models.functions import Now
from pydantic_core import to_json

from evals_app.models import Delivery
from evals_app.webhooks.subscriptions import SECRET_PREFIX
from harnesses_app.core.activity_log import log_activity
from harnesses_app.core.connections import release_connection
from harnesses_app.core.encryption import unseal
from harnesses_app.lib.errors import UserError
from harnesses_app.models.base import in_seconds
from harnesses_app.runtime.address_guard import guarded_request

# The wait after each failed attempt. After the last, the delivery is given up.
RETRY_AFTER_S = (5, 30, 300, 1800, 7200)
ANSWER_S = 20
AT_ONCE = 20
KEPT_S = 30 * 86_400


def send_due_deliveries() -> None:
    due = Delivery.objects.filter(due_at__lte=Now())
    # Moving the time is the claim. If this process dies, another sends the notice again under the same id.
    mine = [
        delivery
        for delivery in due.select_related("webhook").order_by("due_at")[:AT_ONCE]
        if due.filter(pk=delivery.pk).update(due_at=in_seconds(3 * ANSWER_S))
    ]
    if not mine:
        return
    release_connection()
    for delivery, problem in zip(mine, asyncio.run(_send_all(mine)), strict=True):
        will_retry = problem and delivery.attempts < len(RETRY_AFTER_S)
        outcome = f"was not delivered: {problem}" if problem else "was delivered"
        log_activity("%s for %s %s", delivery.pk, delivery.webhook.pk, outcome, is_failure=bool(problem))
        ended = Delivery.Status.FAILED if problem else Delivery.Status.DELIVERED
        Delivery.objects.filter(pk=delivery.pk).update(
            attempts=delivery.attempts + 1,
            problem=problem,
            status=Delivery.Status.PENDING if will_retry else ended,
            due_at=in_seconds(RETRY_AFTER_S[delivery.attempts]) if will_retry else None,
        )
    Delivery.objects.filter(due_at=None, created_at__lt=in_seconds(-KEPT_S)).delete()


def signed_headers(secret: str, delivery_id: str, body: bytes) -> dict[str, str]:
    stamp, key = str(int(time.time())), base64.b64decode(secret.removeprefix(SECRET_PREFIX))
    signature = hmac.digest(key, f"{delivery_id}.{stamp}.".encode() + body, "sha256")
    return {
        "Content-Type": "application/json",
        "webhook-id": delivery_id,
        "webhook-timestamp": stamp,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }


async def _send_all(deliveries: list[Delivery]) -> list[str]:
    return await asyncio.gather(*map(_send, deliveries))


async def _send(delivery: Delivery) -> str:
    """What went wrong, if anything. Never the library's own message, which may hold the address."""
    webhook, body = delivery.webhook, to_json(delivery.body)
    try:
        headers = signed_headers(unseal(webhook.sealed_secret), delivery.pk, body)
        request = guarded_request("POST", unseal(webhook.sealed_url), data=body, headers=headers)
        async with asyncio.timeout(ANSWER_S), request as response:
            return "" if 200 <= response.status < 300 else f"{webhook.host} answered {response.status}."
    except UserError as error:
        return str(error)
    except TimeoutError:
        return f"{webhook.host} did not answer in time."
    except (aiohttp.ClientError, OSError, ValueError) as error:
        return f"{webhook.host} could not be reached ({type(error).__name__})."
