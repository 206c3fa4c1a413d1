"""`compare --tolerance`, through the command and REST. No verdict here depends on the order of the draws."""

import signal
import threading
from itertools import count
from xml.etree import ElementTree

import pytest

from evals_app.models import Run, Trial
from evals_app.runs.executor import StopFlags
from evals_app.worker.run_pool import _work_or_fail
from tests.evals_app.studies.test_compare import NEW, failing
from tests.support.model_server import Says, fails, hangs
from tests.support.project import finish
from tests.support.waiting import wait_for

pytestmark = pytest.mark.lengthy
SIDES = ("--baseline", "current", "--candidate", NEW)
# With this tolerance, about 20 tied pairs show that the pack is within it.
WIDE = ("--tolerance", "30%")


def compare(project, *flags):
    return project.tackroom("compare", "--json", *flags)


def on_new(reply):
    return lambda request: reply if request.body["model"] == "new" else "yes"


def assert_runs_are_whole(project, found):
    reports = [
        project.tackroom("runs", "show", found[f"{side}_run_id"], "--json").json
        for side in ("baseline", "candidate")
    ]
    assert sum(report["count"] for report in reports) == found["trials_used"]
    for report in reports:
        assert report["run_status"] == "finished" and not report["outcomes"]["skip"]


def test_a_large_drop_is_found_early_and_can_be_explained(project, model):
    project.matrix(300)
    model.agent = on_new("no")
    outcome = compare(project, *SIDES, "--tolerance", "10%", "--junit", "j.xml", "--markdown", "m.md")
    found = outcome.json
    assert (outcome.code, found["verdict"], found["compared"], found["tolerance"]) == (1, "worse", 8, 0.1)
    assert "fell from 100% to 0% over 8 of 300 cases" in found["summary"] and len(model.requests) < 120
    assert "has a budget of 7,400 trials" in outcome.err and "(user-harness) report" not in outcome.err
    assert ElementTree.parse("j.xml").find(".//failure").get("type") == "worse"
    assert_runs_are_whole(project, found)
    explained = project.tackroom("explain", found["baseline_run_id"], found["candidate_run_id"], "--json")
    assert explained.json["causes"][0]["kind"] == "model"
    assert "would not change" in compare(project, "--resume", "last").err


def test_three_cases_keep_every_slot_busy_until_no_worse_is_shown(project, model):
    project.matrix(3)
    full = threading.Event()

    def reply(request):
        if len(model.in_flight) >= 7:
            full.set()
        return Says("yes", gate=full)

    model.agent = reply
    outcome = compare(project, *SIDES, *WIDE, "--timeout", 20)
    found = outcome.json
    assert (outcome.code, found["verdict"], found["evidence"]["rounds"]) == (0, "no_worse", 7)
    assert model.most_in_flight == 8 and [case["candidate"]["trials"] for case in found["cases"]] == [7] * 3
    assert_runs_are_whole(project, found)


def test_one_broken_case_is_found_when_the_pack_is_within_the_tolerance(project, model):
    project.matrix(40)
    model.agent = failing("7.")
    found = compare(project, *SIDES, *WIDE).json
    assert (found["verdict"], found["regressed"]) == ("worse", ["ask[v7]"])
    assert found["cases"][0]["candidate_recheck"] == {"passes": 0, "trials": 6, "ungraded": 0}
    assert not project.tackroom("runs", "regrade", found["candidate_run_id"], "--json").json["outcomes"][
        "skip"
    ]


def test_a_budget_that_runs_out_says_what_the_rest_takes_and_a_resume_goes_on(project, model):
    project.matrix(30)
    outcome = compare(project, *SIDES, *WIDE, "--max-trials", 20)
    found = outcome.json
    assert (outcome.code, len(model.requests), found["still_needed"]["trials"]) == (3, 20, 40)
    assert "unlikely to show that it is not" in outcome.err and "about 40 more trials" in found["summary"]
    assert f"To go on: tackroom compare --resume {found['comparison_id']}" in outcome.err
    assert_runs_are_whole(project, found)
    assert compare(project, "--resume", "last").json["trials_used"] == 40
    found = compare(project, "--resume", found["comparison_id"], "--max-trials", 20).json
    assert (found["verdict"], len(model.requests)) == ("no_worse", 60)


def test_a_limit_on_cost_stops_it_without_skips(project, model):
    project.agent(model="gpt-4o-mini")
    project.matrix(30)
    model.agent = Says("yes", input_tokens=100_000)
    sides = ("--baseline", "current", "--candidate", "param.temperature=0")
    found = compare(project, *sides, *WIDE, "--max-cost", 0.3, "--concurrency", 2).json
    assert found["verdict"] == "incomplete" and 0.3 <= found["cost_usd"] < 0.35
    assert found["still_needed"]["cost_usd"] == pytest.approx(0.9 - found["cost_usd"], abs=0.05)
    assert_runs_are_whole(project, found)
    assert compare(project, "--resume", "last", "--max-cost", 5).json["verdict"] == "no_worse"


def test_one_lost_call_costs_a_few_trials_and_a_case_that_always_errors_is_never_green(project, model):
    project.matrix(40)
    calls = count()
    model.agent = lambda request: fails(400) if next(calls) == 5 else "yes"
    found = compare(project, *SIDES, *WIDE).json
    assert (found["verdict"], found["compared"]) == ("no_worse", 40)
    assert "1 trial could not be graded" in found["notes"][0]

    model.agent = lambda request: fails(400) if "Task 7." in request.last else "yes"
    found = compare(project, *SIDES, *WIDE).json
    assert (found["verdict"], found["ungraded"]) == ("incomplete", ["ask[v7]"])
    assert "ask[v7] could not be graded, even when tried again" in found["summary"]
    model.agent = "yes"
    project.tackroom("runs", "retry", found["candidate_run_id"])
    resumed = compare(project, "--resume", "last").json
    (case,) = [case for case in resumed["cases"] if case["name"] == "ask[v7]"]
    assert (resumed["verdict"], case["candidate"]["ungraded"]) == ("no_worse", 4)


def test_a_provider_that_is_down_does_not_use_up_the_budget(project, model):
    project.matrix(300)
    model.agent = on_new(fails(400))
    found = compare(project, *SIDES, *WIDE).json
    assert "20 pairs in a row" in found["summary"] and found["can_resume"] and len(model.requests) < 140


def test_a_pin_is_run_again_and_cases_that_cannot_be_compared_must_pass(project, model):
    for name in ("kept", "stricter", "gone"):
        project.scenario(name)
    project.tackroom("runs", "pin", pinned := project.run().json["run_id"])
    (project.folder / "harnesses/clerk/scenarios/gone.yaml").unlink()
    project.scenario("stricter", assertions=[{"type": "min_chars", "value": 3}])
    project.scenario("added")
    project.agent(model="new")
    found = compare(project, "--baseline", "pinned", *WIDE).json
    assert [found[name] for name in ("verdict", "new", "checks_changed", "removed")] == [
        "no_worse",
        ["added"],
        ["stricter"],
        ["gone"],
    ]
    assert pinned in found["notes"][0] and found["baseline"]["models"] == ["openai/tested"]
    model.agent = failing("added")
    found = compare(project, "--baseline", "pinned", *WIDE).json
    assert found["verdict"] == "incomplete" and "added failed and could not be compared" in found["summary"]
    assert not found["can_resume"]


def test_skips_are_forgiven_only_on_request_and_tags_choose_among_several_packs(project, model, monkeypatch):
    project.scenario("one", tags=["some"])
    project.scenario("untagged")
    project.agent("keyless", type="anthropic")
    project.scenario("two", agent="keyless", tags=["some"])
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    flags = ("--baseline", project.run().json["run_id"], *WIDE, "--tag", "some")
    assert "no_credentials" in compare(project, *flags).json["summary"]
    found = compare(project, *flags, "--allow-skips").json
    assert (found["verdict"], found["ungraded"], len(found["cases"])) == ("no_worse", ["two"], 2)
    assert any("--allow-skips" in note for note in found["notes"])
    assert compare(project, *flags, "--allow-skips", "--scenario", "two").code == 3


def test_a_run_that_stopped_before_it_reached_a_pack_can_still_be_used(project, model, api):
    project.matrix(3)
    project.scenario(agent="other")
    found = compare(project, *SIDES, *WIDE, "--max-trials", 2).json
    assert_runs_are_whole(project, found)
    run_id = found["candidate_run_id"]
    shown = project.tackroom("runs", "show", run_id, "--junit", "j.xml", "--markdown", "m.md")
    assert (
        "1 passed, 0 failed of 1 trial" in shown.out and api.client.get(f"/runs/{run_id}").status_code == 200
    )
    assert project.tackroom("runs", "regrade", run_id, "--json").json["outcomes"]["pass"] == 1
    assert project.tackroom("explain", found["baseline_run_id"], run_id).code == 3


def test_what_cannot_work_is_refused_before_any_call(project, model):
    project.matrix(2)
    report = project.run().json["report_path"]
    project.scenario(
        "ask", inputs={"matrix": [{"label": "v0"}]}, assertions=[{"type": "min_chars", "value": 1}]
    )
    model.requests.clear()
    for flags, said in [
        (("--baseline", report, *WIDE), "the baseline cannot be run again: it is a report file"),
        (("--baseline", "last", *WIDE), "No case can be compared"),
        ((*SIDES, *WIDE, "--repeat", 3), "takes no number of repeats"),
        ((*SIDES, *WIDE, "--max-trials", 1), "at least 2"),
        (("--resume", "last", "--concurrency", 2), "takes no --concurrency"),
        (("--resume", "last"), "none to resume"),
        (WIDE, "--baseline is required"),
    ]:
        outcome = project.tackroom("compare", *flags)
        assert outcome.code == 2 and said in outcome.err
    estimate = compare(project, *SIDES, "--tolerance", "10%", "--dry-run").json
    assert (estimate["trials"], estimate["max_trials"], model.requests) == (104, 5008, [])


def test_rest_shows_the_evidence_and_resumes_after_a_cancel(api, files, model):
    files.matrix(30)
    api.sync()
    request = {"pack": "clerk", "baseline": "current", "candidate": NEW, "tolerance": "30%"}
    assert "repeats" in str(api.call("POST", "/comparisons", request | {"repeat": 3})[1])
    study = api.create("/comparisons", **request, max_trials=20)
    path = f"/comparisons/{study['id']}"
    api.expect(409, "POST", f"/runs/{study['candidate_run_id']}/retry")
    api.expect(200, "POST", f"/runs/{study['candidate_run_id']}/cancel")
    _work_or_fail(study["id"], StopFlags())
    assert api.get(path)["status"] == "cancelled" and not Trial.objects.exists()
    assert api.client.get(f"/runs/{study['baseline_run_id']}").status_code == 200
    for body, verdict, pairs in [({}, "incomplete", 10), ({"max_trials": 100}, "no_worse", 30)]:
        assert api.get(path)["can_resume"]
        assert api.expect(200, "POST", f"{path}/resume", body)["status"] == "running"
        _work_or_fail(study["id"], StopFlags())
        found = api.get(path)
        assert (found["verdict"], found["evidence"]["pairs"]) == (verdict, pairs)
        assert api.client.get(path).status_code == 200
    api.expect(409, "POST", f"{path}/resume", {})
    assert set(Run.objects.values_list("status", "skipped")) == {("finished", 0)}


def test_it_goes_on_after_a_kill_and_after_ctrl_c(processes, model):
    processes.matrix(30)
    model.agent = hangs()

    def stopped(number, *flags):
        model.script, before = ["yes"] * 20, len(model.requests)
        process = processes.start("compare", "--json", *flags)
        wait_for(lambda: len(model.requests) == before + 22)
        process.send_signal(number)
        return finish(process)

    stopped(signal.SIGKILL, *SIDES, *WIDE, "--concurrency", 2)
    outcome = stopped(signal.SIGINT, "--resume", "last")
    assert outcome.code == 130 and f"--resume {outcome.json['comparison_id']}" in outcome.err
    model.agent, before = "yes", len(model.requests)
    found = processes.process("compare", "--json", "--resume", "last").json
    assert (found["verdict"], found["evidence"]["pairs"]) == ("no_worse", 30)
    assert len(model.requests) - before < 45
