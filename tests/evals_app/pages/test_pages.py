import csv
import io
import json
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils.html import strip_tags

from evals_app.pages.trials import highlighted
from tests.evals_app.history.test_history import entry
from tests.support.api import zipped
from tests.support.forms import FORM_KEY


def test_overlapping_spans_are_marked_once_and_stay_text():
    assert highlighted("a<b>cd", [[2, 5], [1, 3], [9, 12]]).startswith(
        "a<mark>&lt;b</mark><mark>&gt;c</mark>d"
    )


def test_the_csv_is_safe_in_a_spreadsheet_and_follows_the_filters(api, files, model):
    names = ["=SUM(1)", "+1", "@x", "a;-2", "Łódź"]
    for number, name in enumerate(names):
        files.scenario(f"s{number}", id=name)
    model.agent = lambda request: "no" if "s4" in request.last else "yes"
    api.sync()
    api.finish(api.run())

    def cases(query):
        text = api.client.get(f"/stats?format=csv&{query}").content.decode("utf-8-sig")
        return [row["case"] for row in csv.DictReader(io.StringIO(text))]

    assert set(cases("")) == {"'=SUM(1)", "'+1", "'@x", "a;'-2", "Łódź"}
    assert cases("state=failing") == cases("sort=rolling")[:1] == cases("sort=-rolling")[-1:] == ["Łódź"]


@pytest.mark.lengthy
def test_trends_are_marked_where_something_changed(api, files, model):
    files.scenario()
    for change, options in [
        (None, {}),
        (None, {"harness": "generic"}),
        (lambda: files.agent(role="Other"), {"harness": "generic"}),
        (lambda: files.scenario("more"), {"harness": "generic"}),
        (None, {"harness": "generic", "model": "openai/<b>"}),
        (None, {"harness": "generic"}),
    ]:
        change and change()
        api.sync()
        api.finish(api.run(**options))
    page = api.client.get("/packs/clerk").content.decode()
    assert (
        re.findall(r'text-anchor="middle">([A-Z]+)<', page)[:5] == [*"HAPM", "H"] and "openai/<b>" not in page
    )
    assert api.client.get("/packs/clerk?model=openai/<b>&days=7").context["run_count"] == 1


@pytest.mark.lengthy
def test_no_page_makes_more_queries_as_history_grows(api, files, model):
    def counts():
        run = api.get("/runs/last")["id"]
        paths = ["/", "/packs", "/packs/clerk", "/runs", f"/runs/{run}", "/stats", "/agents", "/playground"]
        found = []
        for path in [
            *paths,
            "/history?pack=clerk&case=ask[v0]",
            "/api/v1/packs",
            "/api/v1/user-harness-stats",
        ]:
            with CaptureQueriesContext(connection) as queries:
                assert api.client.get(path).status_code == 200
            found.append((path[:6], len(queries)))
        return found

    def grow(cases, *agents):
        files.matrix(cases)
        for agent in agents:
            files.scenario(agent=agent)
        api.sync()
        for _ in range(cases):
            api.finish(api.run(pack=None, packs=["clerk", *agents]))
            api.session()

    model.agent = "no"
    grow(2)
    few = counts()
    grow(4, "second", "third")
    assert counts() == few


def test_forms_upload_schedule_and_say_what_is_wrong(api, files):
    api.create("/agents", name="clerk", system_prompt="x")

    def upload(scenario):
        (file := io.BytesIO(zipped({"harness.yaml": "", "scenarios/a.yaml": scenario}))).name = "clerk.zip"
        return api.client.post("/packs", {"action": "upload", "file": file})

    assert "scenarios/a.yaml:1" in upload("descriptoin: Go.").content.decode()
    assert upload("description: Go.").url == "/packs/clerk?tab=cases"
    refused = api.client.post(
        "/packs/clerk?tab=schedules", {"action": "schedule", "cron": "daily", "repeat": "3"}
    )
    assert refused.context["errors"].keys() == {"cron"} and 'value="3"' in refused.content.decode()
    api.client.post("/packs/clerk?tab=schedules", {"action": "schedule", "cron": "@daily", "repeat": "3"})
    assert api.get("/schedules")["data"][0]["options"] == {"repeat": 3}
    twice = {
        api.client.post("/runs/new", {"action": "start", "pack": "clerk", "_form": FORM_KEY}).url
        for _ in range(2)
    }
    assert len(twice) == 1 and "No worker is alive" in api.client.get(*twice).content.decode()


def text_of(api, path):
    return " ".join(strip_tags(api.client.get(path).content.decode()).split())


@pytest.mark.parametrize(
    ("runs", "told"),
    [
        (
            "a:yes a:no b:yes a:no b:yes",
            "2 runs on openai/a. Between its last run without a failure and then, nothing",
        ),
        (
            "a:yes b:no a:yes",
            "in 1 run on openai/b. Between its last run without a failure and then, the model went",
        ),
        ("a:no b:no", "in 1 run on openai/b. It has no earlier run"),
    ],
)
@pytest.mark.lengthy
def test_a_failure_is_dated_on_its_own_model(api, files, model, runs, told):
    files.scenario()
    api.sync()
    for run in runs.split():
        name, model.agent = run.split(":")
        api.finish(api.run(model=f"openai/{name}"))
    assert told in text_of(api, "/history?pack=clerk&case=ask")


@pytest.mark.lengthy
def test_a_run_of_some_scenarios_does_not_pass_for_the_whole_pack(api, files, model):
    files.scenario("good")
    files.scenario("bad")
    model.agent = lambda request: "yes" if "good" in request.last else "no"
    api.sync()
    api.finish(api.run())
    assert "1/2 part" not in text_of(api, "/")
    api.finish(api.run(scenarios=["good"], model="openai/other"))
    assert "1/1 part" in text_of(api, "/") and text_of(api, "/runs").count("clerk part") == 1
    shown = api.client.get("/packs/clerk").context
    assert [case for case, _ in shown["heat"]] == ["bad", "good"]
    assert len({sign for _, sign in shown["columns"]}) == 2


def test_pages_claim_no_more_than_an_imported_report_says(api, files):
    failed = entry("ask", "fail", eval={"score": 0.2}, timestamp="2025-03-02T10:00:00+00:00")
    for number, result in enumerate((entry("ask"), failed)):
        files.write(f"user_batch_{number}.json", json.dumps({"results": [result]}))
    files.tackroom("runs", "import", ".")
    judged = text_of(api, "/trials/" + api.get("/runs/last/trials")["data"][0]["id"])
    assert "Judge 0.20" in judged and "shop history only" in text_of(api, "/runs")
    assert "An imported report does not hold" in text_of(api, "/history?pack=shop&case=ask")
    assert "only the history" in text_of(api, "/packs/shop?tab=cases")
