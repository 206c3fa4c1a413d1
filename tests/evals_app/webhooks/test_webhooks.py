import base64
import hmac
import os
import socket
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from threading import Event
from types import SimpleNamespace

import pytest

from evals_app.models import Delivery, Webhook
from evals_app.webhooks.attempts import record_attempts
from tests.support.model_server import fails
from tests.support.webhooks import notices

PAST = datetime(2020, 1, 1, tzinfo=UTC)


def test_a_notice_is_signed_and_the_address_stays_secret(synced, receiver):
    made = synced.create("/webhooks", url=receiver.url)
    run = synced.finish(synced.run())
    assert notices(receiver)["run.finished"]["text"] == f"clerk passed: 1 of 1 passed. {run['id']}"
    ((headers, body),) = receiver.received
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    digest = hmac.digest(base64.b64decode(made["secret"].removeprefix("whsec_")), signed, "sha256")
    assert (
        headers["webhook-signature"] == "v1," + base64.b64encode(digest).decode() and notices(receiver) == {}
    )
    everything = str([synced.get("/webhooks"), *Webhook.objects.values()])
    assert "private" not in everything and made["secret"] not in everything


@pytest.mark.lengthy
def test_a_pack_is_said_to_start_failing_once_even_after_an_outage(synced, receiver, model):
    synced.create("/webhooks", url=receiver.url, events=["pack.failing"])
    told = []
    for model.agent in ("no", "yes", fails(400), "no", "no", "yes", "no"):
        synced.finish(synced.run())
        told.append(notices(receiver).get("pack.failing"))
    assert [index for index, notice in enumerate(told) if notice] == [3, 6]
    assert "&lt;!channel&gt;" in told[3]["text"] and told[3]["data"]["failing_cases"] == ["<!channel>"]


@pytest.mark.lengthy
def test_passing_some_scenarios_does_not_make_a_failing_pack_news_again(synced, receiver, model, files):
    files.scenario("other", assertions=[{"type": "min_chars", "value": 1}])
    synced.sync()
    synced.create("/webhooks", url=receiver.url, events=["pack.failing"])
    model.agent = "no"
    for scenarios in ([], ["other"], []):
        synced.finish(synced.run(scenarios=scenarios))
    assert notices(receiver) == {}


def test_a_delivery_is_retried_then_given_up_and_always_guarded(api, receiver):
    webhook = "/webhooks/" + api.create("/webhooks", url=receiver.url)["id"]
    api.expect(202, "POST", f"{webhook}/test")
    receiver.status = 500
    assert len(notices(receiver)) == 1 and notices(receiver) == {}
    del os.environ["TACKROOM_FETCH_ALLOW"]
    while Delivery.objects.exclude(due_at=None).update(due_at=PAST):
        assert notices(receiver) == {}
    (delivery,) = api.get(f"{webhook}/deliveries")["data"]
    assert (delivery["status"], delivery["attempts"]) == ("failed", 6) and "not a public" in delivery[
        "problem"
    ]
    api.expect(400, "POST", "/webhooks", {"url": receiver.url})


def queue_tests(api, receiver, count=1):
    webhook = "/webhooks/" + api.create("/webhooks", url=receiver.url)["id"]
    for _ in range(count):
        api.expect(202, "POST", f"{webhook}/test")
    return webhook


@pytest.mark.lengthy
def test_a_receiver_that_is_gone_is_sent_nothing_until_it_is_resumed(synced, receiver, monkeypatch):
    monkeypatch.setattr("evals_app.webhooks.delivery.AT_ONCE", 1)
    webhook, other = queue_tests(synced, receiver, 2), queue_tests(synced, receiver, 0)
    receiver.status = 410
    assert list(notices(receiver)) == ["webhook.test"]
    assert (synced.get(webhook)["is_enabled"], synced.get(other)["is_enabled"]) == (False, True)
    deliveries = synced.get(f"{webhook}/deliveries")["data"]
    assert [(each["status"], "was paused" in each["problem"]) for each in deliveries] == [
        ("failed", True)
    ] * 2
    synced.expect(200, "PATCH", other, {"is_enabled": False})
    synced.finish(synced.run())
    assert notices(receiver) == {}
    synced.expect(200, "PATCH", webhook, {"is_enabled": True})
    synced.finish(synced.run())
    assert list(notices(receiver)) == ["run.finished"]


@pytest.mark.parametrize(
    ("status", "header", "wait_s", "holds_others"),
    [
        (429, "600", 600, True),
        (503, timedelta(hours=1), 3600, True),
        (503, "1", 5, True),
        (429, "9" * 30, 86_400, True),
        (502, None, 5, True),
        (503, "soon", 5, False),
        (503, "-7", 5, False),
    ],
)
def test_the_next_attempt_waits_as_the_receiver_asks(
    api, receiver, monkeypatch, status, header, wait_s, holds_others
):
    monkeypatch.setattr("evals_app.webhooks.delivery.AT_ONCE", 1)
    queue_tests(api, receiver, 2)
    queue_tests(api, receiver)
    tried, queued, unrelated = Delivery.objects.order_by("created_at")
    Delivery.objects.filter(pk=tried.pk).update(due_at=PAST)
    before = datetime.now(UTC)
    if isinstance(header, timedelta):
        header = format_datetime(before + header, usegmt=True)
    receiver.status, receiver.retry_after = status, header
    notices(receiver)
    after = datetime.now(UTC)
    # An HTTP date has whole seconds.
    earliest, latest = before + timedelta(seconds=wait_s - 1), after + timedelta(seconds=wait_s)
    due = dict(Delivery.objects.values_list("pk", "due_at"))
    assert earliest <= due[tried.pk] <= latest
    assert (due[queued.pk] >= earliest, due[unrelated.pk]) == (holds_others, unrelated.due_at)


def test_a_paused_webhook_gets_a_test_but_no_retry_until_it_is_resumed(api, receiver):
    webhook = queue_tests(api, receiver)
    api.expect(200, "PATCH", webhook, {"is_enabled": False})
    receiver.status = 500
    assert len(notices(receiver)) == 1
    Delivery.objects.update(due_at=PAST)
    assert notices(receiver) == {}
    page = api.client.get("/settings/webhooks").text
    assert "<p>127.0.0.1 answered 500.</p>" in page and "once the webhook is resumed" in page
    api.expect(200, "PATCH", webhook, {"is_enabled": True})
    assert len(notices(receiver)) == 1


def test_a_webhook_with_no_events_is_refused_in_words(api, receiver):
    page = api.client.post("/settings/webhooks", {"action": "create", "url": receiver.url}).text
    assert "Tick at least one" in page and receiver.url in page and not Webhook.objects.exists()


def test_a_receiver_that_hangs_holds_up_no_other(api, receiver, monkeypatch):
    """It stays silent until the other has had a notice recorded, and then one that was queued later."""
    for name, value in {"AT_ONCE": 3, "AT_ONCE_PER_WEBHOOK": 2, "POLL_S": 0.01, "stopping": Event()}.items():
        monkeypatch.setattr(f"evals_app.webhooks.delivery.{name}", value)
    silent = socket.create_server(("127.0.0.1", 0))
    queue_tests(api, SimpleNamespace(url=f"http://127.0.0.1:{silent.getsockname()[1]}/"), 3)
    Delivery.objects.update(due_at=PAST)
    healthy = queue_tests(api, receiver)
    were_delivered = []

    def record_and_go_on(attempts):
        record_attempts(attempts)
        were_delivered.extend(not attempt.problem for attempt in attempts)
        if len(were_delivered) == 1:
            api.expect(202, "POST", f"{healthy}/test")
        else:
            silent.close()

    monkeypatch.setattr("evals_app.webhooks.delivery.record_attempts", record_and_go_on)
    with silent:
        notices(receiver)
    assert were_delivered[:4] == [True, True, False, False]
