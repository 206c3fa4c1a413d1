import csv
import io
import json
import random
import shutil
from datetime import timedelta
from importlib import import_module

import pytest
from bs4 import BeautifulSoup
from django.apps import apps
from django.db import transaction
from django.utils import timezone

from evals_app.models import CaseStats, Run, Trial
from evals_app.packs.pack import Pack, Scenario
from evals_app.preflight.plan import plan_run
from evals_app.preflight.selection import Subject
from evals_app.runs.create import create_run
from evals_app.runs.lifecycle import settle
from evals_app.runs.results import CLAIM_FIELDS
from evals_app.runs.store import record
from evals_app.trials.results import Answer, Claim, Result
from evals_app.trials.snapshot import RunOptions
from harnesses_app.registry.lookup import Registry
from harnesses_app.runtime.layers import AgentProfile, Layer
from tests.support.api import zipped
from tests.support.forms import read_form
from tests.support.model_server import fails

OUTCOMES = {"p": "pass", "f": "fail", "e": "error"}


@pytest.fixture
def store(api, settings):
    """Stores a run in which each case's repeats end as its letters say."""

    def store(cases, model="openai/tested", pack="clerk", days_ago=0):
        org, at = settings.DEFAULT_ORGANISATION_ID, timezone.now() - timedelta(days=days_ago)
        scenarios = [Scenario(id=name, file="", description="Ask.") for name in cases]
        agent = AgentProfile(layer=Layer(kind="agent", name=pack))
        subject = Subject(Pack(name=pack, agent_id=pack, scenarios=scenarios), agent)
        options = RunOptions(model=model, repeat=len(next(iter(cases.values()))))
        with transaction.atomic():
            run = create_run(plan_run(Registry(org), [subject], options), Run.WorkedBy.CLI, created_at=at)
            results = []
            for claim in (Claim(*row) for row in run.trials.values_list(*CLAIM_FIELDS)):
                outcome = OUTCOMES[cases[claim.case][claim.repeat - 1]]
                code = "quota_exhausted" if outcome == "error" else ""
                results.append(Result(claim, timezone.now(), Answer("yes")).end(outcome, "", code))
            record(run, results)
            settle(run)

    return store


def page(api, path="/"):
    return BeautifulSoup(api.client.get(path).content, "html.parser")


def listed(api):
    return [(each.row.case, each.state) for each in api.client.get("/").context["troubled"]]


def exported(api, query=""):
    text = api.client.get(f"/stats?format=csv&{query}").content.decode("utf-8-sig")
    return [(row["case"], row["model"], row["state"]) for row in csv.DictReader(io.StringIO(text))]


def clear(api, path="/"):
    return api.client.post(*read_form(api.client, path, "clear"), follow=True).content.decode()


@pytest.mark.lengthy
def test_a_broken_case_leads_thirty_flaky_ones_which_are_not_new(api, store):
    chance = random.Random(1)
    for number in range(18):
        noise = {f"flaky{n}": "p" if chance.random() < 0.7 else "f" for n in range(30)}
        store(noise | {"real": "p" if number < 15 else "f"})
        if number == 14:
            assert exported(api, "state=newly_failing") == []
    first, *others = listed(api)
    assert first == ("real", "newly_failing") and {state for _, state in others} <= {"flaky", "failing"}
    assert "0 of 3 after 15 of 15" in page(api).select_one("#attention tbody tr").text
    assert (
        exported(api, "state=newly_failing")
        == exported(api)[:1]
        == [("real", "openai/tested", "newly_failing")]
    )
    assert "real" not in [case for case, _, _ in exported(api, "state=failing")]


@pytest.mark.parametrize(
    ("runs", "state"),
    [
        ("f f p p p", ""),
        ("p p f", "failing"),
        ("p f p", "flaky"),
        ("p f p p p p p", ""),
        ("p p e", "erroring"),
        ("ep", "erroring"),
        ("f e", "failing"),
        ("fp", "flaky"),
        ("p" * 15 + "fffff", "flaky"),
        ("ppppp ppppp ffffp", "newly_failing"),
        (f"{'p' * 25} {'f' * 25}", "newly_failing"),
        (f"ppppp fffff {'e' * 25}", "newly_failing"),
    ],
)
def test_the_state_of_a_case_after_its_runs(api, store, runs, state):
    for letters in runs.split():
        store({"ask": letters})
    assert exported(api) == [("ask", "openai/tested", state)]


@pytest.mark.lengthy
def test_retrying_an_old_run_does_not_hide_a_newer_failure(api, files, model):
    files.scenario()
    api.sync()
    model.agent = fails(400)
    api.finish(old := api.run())
    model.agent = "no"
    api.finish(api.run())
    model.agent = "yes"
    api.call("POST", f"{old}/retry")
    assert api.finish(old)["passed"] == 1
    entry = api.get("/user-harness-stats")["clerk::ask"]
    assert (entry["last_outcome"], entry["rolling_outcomes"]) == ("fail", ["pass", "fail"])
    assert listed(api) == [("ask", "failing")]


@pytest.mark.lengthy
def test_a_mistyped_model_is_one_row_below_failures_and_can_be_cleared(api, files, model):
    files.matrix(3)
    api.sync()
    model.agent = lambda request: "no" if "Task 0" in request.last else "yes"
    api.finish(api.run())
    model.agent = fails(404, message="There is no such model")
    api.finish(run := api.run(model="openai/typo"))
    assert listed(api) == [("ask[v0]", "failing")]
    (row,) = page(api).select("#errors li")
    assert "3 cases" in row.text and "Check the model's name" in row.text and row.a["href"] == run
    assert "runs are kept" in row.button["data-confirm"]

    assert "Cleared 3 rows" in clear(api)
    assert not page(api).select("#errors") and Trial.objects.count() == 6
    assert len(exported(api)) == len(exported(api, "state=cleared")) == 3
    api.finish(api.run(model="openai/typo"))
    assert len(exported(api, "state=erroring")) == 3

    model.agent = "yes"
    api.finish(api.run())
    assert not page(api).select("#errors") and "model never worked" in page(api).select_one("#gone").text


def test_an_outage_is_one_row_for_all_packs_and_models_of_its_provider(api, store):
    for pack, model in [("clerk", "openai/a"), ("clerk", "openai/b"), ("writer", "openai/a")]:
        store({"ask": "peeeee"}, model, pack)
    overview = page(api)
    (row,) = overview.select("#errors li")
    assert "3 cases of clerk, writer, on openai/a, openai/b" in row.text and not row.button
    assert [each.parent.text.strip() for each in overview.select(".left-out")] == ["100% 5 errors"] * 2
    assert len(page(api, "/stats").select(".left-out")) == 3


@pytest.mark.lengthy
def test_a_removed_case_or_pack_is_marked_until_it_comes_back(api, files, model):
    extra, model.agent = files.scenario("extra"), "no"
    files.scenario()
    api.sync()
    api.finish(api.run())
    waiting = api.run()
    extra.unlink()
    api.sync()
    api.finish(waiting)
    assert listed(api) == [("ask", "failing")]
    assert exported(api, "state=gone") == [("extra", "openai/tested", "gone")]
    stale_form = read_form(api.client, "/stats", "clear")

    files.scenario("extra")
    api.sync()
    assert "Nothing was cleared" in api.client.post(*stale_form, follow=True).content.decode()
    assert len(listed(api)) == 2

    shutil.rmtree(files.folder / "harnesses/clerk")
    api.sync()
    assert listed(api) == [] and "The pack clerk was removed." in page(api).select_one("#gone").text
    assert "Cleared 2 rows" in clear(api) and exported(api) == []


def test_the_newest_run_says_which_cases_a_pack_without_files_has(api, store):
    store({"ask": "f", "old": "f"}, days_ago=2)
    store({"ask": "f"})
    store({"ask": "p", "old": "f", "older": "f"}, days_ago=1)
    assert listed(api) == [("ask", "flaky")]


def test_an_imported_report_of_some_cases_removes_no_other(project, model, api):
    project.scenario()
    project.scenario("other")
    model.agent = "no"
    project.run()
    report = project.run("--scenario", "ask").json
    project.write("report.json", json.dumps(report | {"run_id": ""}))
    assert project.tackroom("runs", "import", "report.json").code == 0
    assert Run.objects.latest("created_at").is_history and len(listed(api)) == 2


def test_a_model_that_is_no_longer_run_is_gone(api, store):
    store({"ask": "f"}, "openai/earlier", days_ago=20)
    assert listed(api) == [("ask", "failing")]
    store({"ask": "p"})
    assert listed(api) == [] and "model not in use" in page(api).select_one("#gone").text


@pytest.mark.parametrize("change", [{"name": "renamed"}, {"status": "archived"}])
@pytest.mark.lengthy
def test_the_cases_of_an_agent_that_is_gone_are_marked(api, model, change):
    agent = api.create("/agents", name="clerk", system_prompt="Help.")
    scenario = "description: Go.\nassertions: [{type: contains_any, values: [never]}]"
    (file := io.BytesIO(zipped({"harness.yaml": "", "scenarios/a.yaml": scenario}))).name = "clerk.zip"
    api.client.post("/packs", {"action": "upload", "file": file})
    api.finish(api.run())
    assert listed(api) == [("a", "failing")]
    api.patch(f"/agents/{agent['id']}", **change)
    assert listed(api) == [] and "agent gone" in page(api, "/stats").select_one("tbody tr").text


@pytest.mark.lengthy
def test_the_migration_makes_the_rows_that_storing_makes(store):
    chance = random.Random(2)
    for model, repeats in [("openai/a", [1, 2, 3]), ("openai/b", [1, 8, 25])]:
        for days_ago in range(12, 0, -1):
            repeat = chance.choice(repeats)
            cases = {f"c{n}": "".join(chance.choices("pfe", [8, n, n % 3], k=repeat)) for n in range(8)}
            store(cases, model, days_ago=days_ago)
    stored = list(CaseStats.objects.order_by("pk").values())
    CaseStats.objects.update(window=[], overflow=[], frozen_at=0, recent_runs=0, trouble="newly_failing")
    import_module("evals_app.migrations.0010_order_windows_by_setup").order_windows(apps, None)
    assert list(CaseStats.objects.order_by("pk").values()) == stored
