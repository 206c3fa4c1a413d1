"""Adding, changing and trying webhooks."""

import asyncio
import base64
import secrets

from django.db.models import QuerySet
from pydantic import Field, field_validator

from evals_app.models import Webhook
from evals_app.webhooks.outbox import EVENTS, queue_notice
from harnesses_app.core.actor import Actor
from harnesses_app.core.encryption import seal, unseal
from harnesses_app.definitions.fields import Input, Title
from harnesses_app.lib.errors import Conflict, NotFound, suggest
from harnesses_app.lib.text import Json
from harnesses_app.lib.validation import parse

MAX_WEBHOOKS = 50
SECRET_PREFIX = "whsec_"
TEST_EVENT = "webhook.test"


class WebhookFields(Input):
    url: str = Field(max_length=2048, description="Stored encrypted, and never shown again.")
    name: Title = ""
    events: list[str] = Field(list(EVENTS), min_length=1, json_schema_extra={"items": {"enum": list(EVENTS)}})
    is_enabled: bool = True

    @field_validator("events")
    @classmethod
    def _are_known(cls, events: list[str]) -> list[str]:
        if unknown := set(events) - EVENTS.keys():
            raise ValueError(f'there is no event "{min(unknown)}". {suggest(min(unknown), EVENTS)}')
        return [event for event in EVENTS if event in events]


def all_webhooks(org_id: str) -> QuerySet[Webhook]:
    return Webhook.objects.filter(org=org_id).order_by("pk")


def find_webhook(org_id: str, webhook_id: str) -> Webhook:
    if webhook := all_webhooks(org_id).filter(pk=webhook_id).first():
        return webhook
    raise NotFound("There is no such webhook.")


def create_webhook(actor: Actor, written: Json) -> tuple[Webhook, str]:
    """With its signing secret, which is shown only now."""
    if all_webhooks(actor.org_id).count() >= MAX_WEBHOOKS:
        raise Conflict(f"An organisation can have {MAX_WEBHOOKS} webhooks. Delete one first.")
    secret = SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
    webhook = Webhook(org_id=actor.org_id, sealed_secret=seal(secret))
    return _save(webhook, parse(WebhookFields, written), is_new_address=True), secret


def update_webhook(webhook: Webhook, changes: Json) -> Webhook:
    current = {"url": unseal(webhook.sealed_url), "name": webhook.name, "events": webhook.events}
    fields = parse(WebhookFields, current | {"is_enabled": webhook.is_enabled} | changes)
    return _save(webhook, fields, is_new_address="url" in changes)


def try_webhook(webhook: Webhook) -> None:
    queue_notice([webhook], TEST_EVENT, "This is a test of a Tackroom webhook.", {})


def _save(webhook: Webhook, fields: WebhookFields, *, is_new_address: bool) -> Webhook:
    from harnesses_app.runtime.address_guard import checked_addresses, parse_url

    url = parse_url(fields.url)
    if is_new_address:
        # Only to say so early. Each delivery is checked again.
        asyncio.run(checked_addresses(url))
    webhook.host, webhook.sealed_url = str(url.raw_host)[:255], seal(str(url))
    webhook.name, webhook.events, webhook.is_enabled = fields.name, fields.events, fields.is_enabled
    webhook.save()
    return webhook
