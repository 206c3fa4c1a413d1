"""Sending queued notices, signed as the Standard Webhooks specification says."""

import asyncio
import base64
import hmac
import time

import aiohttp
from django.db.models.functions import Now
from pydantic_core import to_json

from evals_app.models import Delivery
from evals_app.webhooks.attempts import Attempt, record_attempts
from evals_app.webhooks.subscriptions import SECRET_PREFIX
from harnesses_app.core.connections import release_connection
from harnesses_app.core.encryption import unseal
from harnesses_app.lib.errors import UserError
from harnesses_app.models.base import in_seconds
from harnesses_app.runtime.address_guard import guarded_request
from harnesses_app.runtime.providers.waits import wait_hint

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
    record_attempts(asyncio.run(_send_all(mine)))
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


async def _send_all(deliveries: list[Delivery]) -> list[Attempt]:
    return await asyncio.gather(*map(_send, deliveries))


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
