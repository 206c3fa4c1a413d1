import base64
import hmac
import json
import os
import sqlite3
import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from django.db import connections
from django.utils import timezone

from evals_app.automation.delivering import send_due_deliveries
from evals_app.automation.schedules import fire_due_schedules
from evals_app.models import Delivery, Schedule, Webhook
from tests.support.model_server import fails
from tests.support.waiting import wait_for

PAST = datetime(2020, 1, 1, tzinfo=UTC)


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.received.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.status)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.status, server.url = (
            [],
            200,
            f"http://127.0.0.1:{server.server_port}/T0/private",
        )
        os.environ["TACKROOM_FETCH_ALLOW"] = "127.0.0.1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def synced(api, files):
    files.scenario(id="<!channel>")
    api.sync()
    return api


def notices(receiver):
    receiver.received.clear()
    send_due_deliveries()
    return {(body := json.loads(raw))["type"]: body for _, raw in receiver.received}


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


def test_a_pack_is_said_to_start_failing_once_even_after_an_outage(synced, receiver, model):
    synced.create("/webhooks", url=receiver.url, events=["pack.failing"])
    told = []
    for model.agent in ("no", "yes", fails(400), "no", "no", "yes", "no"):
        synced.finish(synced.run())
        told.append(notices(receiver).get("pack.failing"))
    assert [index for index, notice in enumerate(told) if notice] == [3, 6]
    assert "&lt;!channel&gt;" in told[3]["text"] and told[3]["data"]["failing_cases"] == ["<!channel>"]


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


def test_a_firing_happens_once_however_many_workers_see_it(synced):
    made = synced.create("/schedules", pack="clerk", repeat=2, cron="0 6 * * *", timezone="Asia/Tokyo")
    assert made["next_at"].endswith("T21:00:00Z") and made["description"].startswith("At 06:00")
    fire_due_schedules()
    assert synced.get("/runs")["data"] == []
    Schedule.objects.update(next_at=PAST)
    workers = [
        threading.Thread(target=lambda: (fire_due_schedules(), connections.close_all())) for _ in range(6)
    ]
    for act in (threading.Thread.start, threading.Thread.join):
        for worker in workers:
            act(worker)
    (run,) = synced.get("/runs")["data"]
    assert (run["purpose"], run["trial_count"], run["schedule_id"]) == ("scheduled", 2, made["id"])
    assert timedelta(0) < Schedule.objects.get().next_at - timezone.now() <= timedelta(days=1)
    assert synced.patch(f"/schedules/{made['id']}", is_enabled=False)["next_at"] is None


def test_a_schedule_that_cannot_start_says_so(synced, files, receiver):
    synced.create("/webhooks", url=receiver.url)
    schedule = "/schedules/" + synced.create("/schedules", pack="clerk", cron="@hourly")["id"]
    files.scenario("broken", "description: [")
    synced.sync()
    Schedule.objects.update(next_at=PAST)
    fire_due_schedules()
    assert "is broken" in synced.get(schedule)["problem"] and list(notices(receiver)) == ["schedule.failed"]


@pytest.mark.parametrize(
    "fields", [{"cron": "* * * * * *"}, {"cron": "0 0 31 2 *"}, {"timezone": "../x"}, {"harness": "no"}]
)
def test_a_wrong_schedule_is_refused_when_it_is_saved(synced, fields):
    status, answer = synced.call("POST", "/schedules", {"pack": "clerk", "cron": "@daily"} | fields)
    assert status in (400, 404) and answer["error"]["field"] in fields


def test_a_scheduled_run_is_compared_with_the_baseline_and_its_notice_has_the_verdict(
    serve, processes, model, receiver
):
    processes.matrix(2)
    server = serve()
    server.ended(baseline := server.run(repeat=3))
    server.expect(200, "POST", f"{baseline}/pin")
    server.create("/webhooks", url=receiver.url, events=["run.finished", "comparison.finished"])
    model.agent = lambda request: (
        "no" if request.body["model"] == "new" and "Task 0" in request.last else "yes"
    )
    server.create("/schedules", pack="clerk", cron="@daily", model="openai/new")
    with closing(
        sqlite3.connect(f"{os.environ['TACKROOM_HOME']}/tackroom.sqlite3", isolation_level=None)
    ) as database:
        database.execute("UPDATE evals_app_schedule SET next_at = '2020-01-01'")
    wait_for(lambda: len(receiver.received) == 2)
    told = {(body := json.loads(raw))["type"]: body for _, raw in receiver.received}
    assert {(each["data"]["verdict"], *each["data"]["regressed"]) for each in told.values()} == {
        ("worse", "ask[v0]")
    }
    assert (
        "ask[v0] regressed" in told["run.finished"]["text"]
        and told["run.finished"]["data"]["purpose"] == "scheduled"
    )
