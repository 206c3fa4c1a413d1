import json
import signal
import sys
from collections import defaultdict
from itertools import cycle
from xml.etree import ElementTree

import pytest

from evals_app.models import CaseStats
from evals_app.packs.discovery import SHIPPED_EXAMPLES
from tests.support.model_server import fails, hangs
from tests.support.project import finish
from tests.support.waiting import wait_for

NEW = "model=openai/new"


def failing(*tasks, on="new"):
    """An agent that gets these tasks wrong on one model, or on any."""

    def reply(request):
        is_wrong = on in (None, request.body["model"]) and any(
            f"Task {task}" in request.last for task in tasks
        )
        return "no" if is_wrong else "yes"

    return reply


def compare(project, baseline, *more):
    return project.tackroom("compare", "--json", "--baseline", baseline, *more)


@pytest.mark.lengthy
def test_a_regression_is_confirmed_on_fresh_trials_and_a_known_failure_does_not_block(project, model):
    for name in ("broken", "mended", "known", "steady"):
        project.scenario(name)
    wrong = {"new": failing("broken", "known"), "tested": failing("mended", "known", on="tested")}
    model.agent = lambda request: wrong[request.body["model"]](request)
    outcome = compare(
        project, "current", "--candidate", NEW, "--concurrency", 1, "--junit", "j.xml", "--markdown", "m.md"
    )
    found = outcome.json
    assert (outcome.code, found["verdict"], found["regressed"], found["fixed"]) == (
        1,
        "worse",
        ["broken"],
        ["mended"],
    )
    assert found["still_failing"] == ["known"] and "The candidate is worse: broken regressed." in outcome.err
    assert [request.body["model"] for request in model.requests] == ["tested", "new"] * (4 * 3 + 2 * 10)
    red = [
        case.get("name")
        for case in ElementTree.parse("j.xml").iter("testcase")
        if case.find("failure") is not None
    ]
    assert red == ["verdict", "broken"] and "### Regressed (1)" in (project.folder / "m.md").read_text()
    assert (
        project.tackroom("runs", "show", found["candidate_run_id"], "--json").json["packs"][0]["model"]
        == "openai/new"
    )
    assert not CaseStats.objects.exists()
    plain = project.tackroom("compare", "--baseline", NEW, "--scenario", "broken", "--scenario", "steady")
    assert plain.code == 0 and plain.out.startswith("The candidate is better: broken got fixed.")


@pytest.mark.lengthy
def test_last_as_a_baseline_is_never_the_run_of_an_earlier_comparison(project, model):
    project.matrix(2)
    good = project.run("--repeat", 3).json["run_id"]
    model.agent = failing(0)
    for _ in range(2):
        found = compare(project, "last", "--candidate", NEW).json
        assert (found["baseline_run_id"], found["verdict"]) == (good, "worse")
    assert project.tackroom("runs", "pin", "last").out.startswith(good)
    assert project.tackroom("explain", "pinned", "last", "--json").json["causes"][0]["kind"] == "model"


@pytest.mark.lengthy
def test_a_stored_baseline_is_not_rechecked_on_an_mcp_server_that_may_have_changed(project, model):
    stdio = {
        "command": sys.executable,
        "args": [str(SHIPPED_EXAMPLES / "healthcare/mcp/mcp_providers/trial_registry.py")],
    }
    project.write("mcp_providers/registry.yaml", {"id": "registry", "stdio": stdio})
    project.scenario(mcp_providers=["registry"])
    good = project.run("--repeat", 3).json["run_id"]
    model.agent = "no"
    found = compare(project, good).json
    assert found["verdict"] == "worse" and found["cases"][0]["baseline_recheck"] is None


@pytest.mark.lengthy
def test_a_case_that_only_had_bad_luck_is_cleared(project, model):
    project.matrix(4)
    unlucky = iter(["no"] * 3)
    model.agent = lambda request: next(unlucky, "yes") if failing(0)(request) == "no" else "yes"
    outcome = compare(project, "current", "--candidate", NEW)
    assert (outcome.code, outcome.json["verdict"], outcome.json["cleared"]) == (
        0,
        "no_difference_found",
        ["ask[v0]"],
    )
    assert "could have been missed" in outcome.json["summary"]


@pytest.mark.parametrize(("repeat", "code"), [(1, 3), (3, 1)])
@pytest.mark.lengthy
def test_a_collapse_against_a_report_file_never_passes(project, model, repeat, code):
    project.scenario()
    report = project.run("--repeat", repeat).json["report_path"]
    model.agent, model.requests[:] = "no", []
    outcome = compare(project, report)
    assert (
        outcome.code == code
        and "evidence is weaker" in outcome.json["notes"][0]
        and len(model.requests) == 13
    )


@pytest.mark.lengthy
def test_among_flaky_cases_a_fall_from_one_stored_trial_is_shown_and_does_not_block(project, model):
    project.matrix(9)
    report = project.run().json["report_path"]
    turns = defaultdict(lambda: cycle(["yes", "yes", "no"]))
    model.agent = lambda request: "no" if "Task 0" in request.last else next(turns[request.last])
    outcome = compare(project, report, "--junit", "j.xml")
    found = outcome.json
    assert (outcome.code, found["suspect"], found["cases"][0]["is_blocking"]) == (0, ["ask[v0]"], False)
    assert found["summary"].endswith("Unconfirmed: ask[v0] fell, which may be chance.")
    assert "Fell, but too little to tell from chance:" in outcome.err
    assert "8 flaky cases: 9 of the 9" in outcome.err and "--repeat 2 or more" in outcome.err
    assert ElementTree.parse("j.xml").getroot().get("errors") == "0"


@pytest.mark.parametrize(("repeat", "reason"), [(1, "neither confirmed nor cleared"), (3, "has drifted")])
@pytest.mark.lengthy
def test_drift_under_both_sides_clears_nobody(project, model, repeat, reason):
    project.matrix(3)
    project.run("--repeat", repeat)
    assert project.tackroom("runs", "pin", "last").code == 0
    model.agent = failing(0, on=None)
    outcome = compare(project, "pinned", "--repeat", 2)
    assert (outcome.code, outcome.json["suspect"]) == (3, ["ask[v0]"]) and reason in outcome.json["summary"]


@pytest.mark.lengthy
def test_a_collapse_of_one_case_or_of_both_sides_never_passes(project, model):
    project.scenario()
    model.agent = failing("ask")
    assert compare(project, "current", "--candidate", NEW, "--repeat", 1).code == 1
    model.agent = "no"
    assert compare(project, "current", "--candidate", NEW).json["summary"].endswith("passed no trial at all.")


@pytest.mark.lengthy
def test_cases_that_cannot_be_compared_never_pass_unseen(project, model):
    for name in ("steady", "stricter", "gone"):
        project.scenario(name)
    baseline = project.run().json["run_id"]
    (project.folder / "harnesses/clerk/scenarios/gone.yaml").unlink()
    project.scenario("added")
    project.scenario("stricter", assertions=[{"type": "max_chars", "value": 5}])
    found = compare(project, baseline).json
    assert [found[name] for name in ("exit_code", "compared", "new", "removed", "checks_changed")] == [
        0,
        1,
        ["added"],
        ["gone"],
        ["stricter"],
    ]
    for task in ("added", "stricter"):
        model.agent = lambda request, task=task: "no, never" if task in request.last else "yes"
        assert f"{task} failed and could not be compared" in compare(project, baseline).json["summary"]
    model.requests.clear()
    refused = compare(project, baseline, "--scenario", "added")
    assert refused.code == 2 and "no case in common" in refused.err and not model.requests


@pytest.mark.lengthy
def test_a_report_of_the_original_runner_is_matched_by_its_checks_names(project, model):
    project.matrix(2)
    kept = ("agent_provider_id", "scenario_id", "variant_id", "status", "timestamp", "assertion_results")
    project.write(
        "old.json",
        json.dumps({"results": [{key: entry[key] for key in kept} for entry in project.run().results]}),
    )
    assert compare(project, "old.json").json["compared"] == 2
    project.matrix(2, assertions=[{"type": "min_chars", "value": 1}])
    assert compare(project, "old.json").code == 3


@pytest.mark.lengthy
def test_the_pass_rate_says_how_many_cases_it_covers(project, model):
    project.scenario("steady")
    project.matrix(3)
    baseline = project.run().json["run_id"]
    assert "+0 points, over 4 cases" in compare(project, baseline).err
    project.matrix(3, assertions=[{"type": "max_chars", "value": 5}])
    outcome = compare(project, baseline, "--markdown", "m.md")
    (line,) = [line for line in outcome.err.splitlines() if line.startswith("Pass rate:")]
    for text in (line, outcome.json["summary"], (project.folder / "m.md").read_text()):
        assert "over 1 of 4 cases" in text


@pytest.mark.lengthy
def test_the_sides_share_one_judge(project, model):
    project.scenario(optional_eval={"rubric": "Polite.", "min_score": 0.5})
    project.agent(model=None)
    stored = project.run("--model", "openai/old").json["run_id"]
    for baseline in ("model=openai/old", stored):
        assert compare(project, baseline, "--candidate", NEW).json["compared"] == 1
    assert {request.body["model"] for request in model.judged} == {"old"}
    assert compare(project, stored, "--candidate", NEW, "--judge-model", "openai/other").json[
        "checks_changed"
    ] == ["ask"]


@pytest.mark.lengthy
def test_an_error_or_a_limit_leaves_it_incomplete(project, model):
    project.matrix(10)
    project.agent(price={"input": 1000, "output": 0})
    model.script = [fails(400)]
    assert compare(project, "current").json["summary"].endswith("could not be graded (bad_request).")
    for flags, most in ((["--max-trials", 8], 8), (["--max-cost", 0.35, "--concurrency", 1], 4)):
        model.requests.clear()
        outcome = compare(project, "current", *flags)
        assert (
            outcome.code == 3
            and "because of the limit" in outcome.json["summary"]
            and len(model.requests) == most
        )
    model.requests.clear()
    assert compare(project, "current", "--dry-run").json["trials"] == 60 and not model.requests


@pytest.mark.parametrize(
    ("side", "complaint"),
    [
        ("modle=openai/x", 'Did you mean "model"'),
        ("temperature=0", "param.temperature"),
        ("model=", "with a value"),
        ("missing.json", "there is no file"),
        ("pinned", "runs pin"),
        ("run_" + "0" * 32, "There is no run"),
    ],
)
def test_a_side_that_makes_no_sense_exits_2(project, model, side, complaint):
    project.scenario()
    refused = compare(project, side)
    assert refused.code == 2 and complaint in refused.err and not model.requests


def test_a_signal_stops_it_cleanly(processes, model):
    processes.scenario()
    model.agent = hangs()
    command = processes.start("compare", "--baseline", NEW, "--json")
    wait_for(lambda: model.in_flight)
    command.send_signal(signal.SIGINT)
    stopped = finish(command)
    assert (stopped.code, stopped.json["verdict"]) == (130, "incomplete")


def test_on_a_server_against_a_report_and_then_explained(serve, processes, model):
    processes.matrix(2)
    server, report = serve(), processes.process("run", "--repeat", 3, "--json").json
    processes.agent(backstory="You are brief.\n\nYou refuse the first.")
    model.agent = lambda request: "no" if "refuse" in request.system and "Task 0" in request.last else "yes"
    for baseline in (report["report_path"], report["run_id"]):
        outcome = processes.process("compare", "--server", server.url, "--baseline", baseline, "--json")
        assert (outcome.code, outcome.json["regressed"]) == (1, ["ask[v0]"])
    runs = [outcome.json[f"{side}_run_id"] for side in ("baseline", "candidate")]
    explained = processes.process("explain", *runs, "--server", server.url, "--json")
    assert [cause["text"] for cause in explained.json["causes"]] == ["You refuse the first."]
    assert [each["verdict"] for each in server.get("/comparisons")["data"]] == ["worse"] * 2


class TestPolicy:
    @pytest.mark.parametrize("written", [0.8, "80%", "8 of 10", "4/5"])
    @pytest.mark.lengthy
    def test_min_pass_rate_decides_the_exit_code(self, project, model, written):
        project.scenario(min_pass_rate=written)
        model.script = ["no"] * 2
        outcome = project.run("--repeat", 10, "--junit", "j.xml", "--harness-fail-fast")
        assert outcome.code == 0 and "min_pass_rate forgave the failure of 2 trials" in outcome.err
        assert outcome.json["cases"][0]["interval"] == pytest.approx([0.4902, 0.9433], abs=1e-4)
        assert outcome.json["packs"][0]["pass_hat_k"]["2"] == pytest.approx(28 / 45)
        assert ElementTree.parse("j.xml").getroot().get("failures") == "0"
        model.script = ["no"] * 3
        assert project.run("--repeat", 10).code == 1
        model.script = ["no", fails(400)]
        assert project.run("--repeat", 10).code == 3

    @pytest.mark.lengthy
    def test_a_packs_rate_holds_for_each_case_and_a_scenario_can_differ(self, project, model):
        project.matrix(5)
        project.write("harnesses/clerk/harness.yaml", {"min_pass_rate": 0.5})
        model.agent = failing(0, on=None)
        assert project.run("--repeat", 2).code == 1
        answers = cycle(["yes"] * 5 + ["no"] * 5)
        model.agent = lambda request: next(answers)
        assert project.run("--repeat", 2, "--concurrency", 1).code == 0
        project.matrix(5, min_pass_rate=1)
        assert project.run("--repeat", 2, "--concurrency", 1).code == 1

    @pytest.mark.lengthy
    def test_limits_stop_a_run_that_can_then_be_finished(self, project, model):
        project.matrix(6)
        assert "no known price" in project.run("--max-cost", 1).err
        project.agent(price={"input": 1000, "output": 0})
        assert project.run("--max-trials", 2).endings == [("pass", None)] * 2 + [("skip", "max_trials")] * 4
        assert project.tackroom("runs", "retry", "last", "--max-cost", 0.15, "--concurrency", 1).code == 3
        assert len(model.requests) == 4 and project.tackroom("runs", "retry", "last").code == 0
        estimate = project.run("--dry-run", "--repeat", 2).json
        assert (estimate["trials"], estimate["cost_usd"], len(model.requests)) == (12, pytest.approx(1.2), 6)
