import json
import os
import sqlite3
import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from django.db import connections
from django.utils import timezone

from evals_app.models import Schedule
from evals_app.worker.schedules import fire_due_schedules
from tests.support.waiting import wait_for
from tests.support.webhooks import notices

PAST = datetime(2020, 1, 1, tzinfo=UTC)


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
