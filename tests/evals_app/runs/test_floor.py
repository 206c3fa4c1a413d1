"""`min_pack_pass_rate` gives one verdict everywhere, and never one that is falsely green."""

import re
from collections import Counter
from xml.etree import ElementTree

import pytest

from evals_app.history.export import run_record, trial_records
from evals_app.history.receive import receive_whole
from evals_app.history.records import RunRecord, TrialRecord
from evals_app.models import Delivery, PackRun, Run
from evals_app.packs.loader import load_pack
from evals_app.runs.leases import RunLease
from evals_app.runs.store import recount
from evals_app.trials.results import Result
from harnesses_app.core.actor import Actor
from tests.support.model_server import fails

EXIT_CODES = {"passed": 0, "failed": 1, "incomplete": 3}
MANIFEST = "harnesses/clerk/harness.yaml"


def dataset(project, model, replies, floor="3 of 5", **more):
    """A case for each letter of `replies`: `p` passes, `f` fails and `e` is an error."""
    project.matrix(len(replies), **more)
    project.write(MANIFEST, {"min_pack_pass_rate": floor})
    by_letter = {"p": "yes", "f": "no", "e": fails(400)}

    def reply(request):
        number = re.search(r"Task (\d+)", request.last)
        return by_letter[replies[int(number[1])]] if number else "no"

    model.agent = reply


@pytest.mark.parametrize(
    ("replies", "verdict", "state", "forgiven", "words"),
    [
        ("pppff", "passed", "met", 2, "meets its min_pack_pass_rate of 60%: 3 of 5 trials passed"),
        ("ppfff", "failed", "missed", 0, "is below its min_pack_pass_rate of 60%: 2 of 5 trials passed"),
        ("pppfe", "incomplete", "met", 1, "3 of 5 trials passed, and it needs 3."),
        ("ppffe", "incomplete", "undecided", 2, "2 of 5 trials passed, 1 went ungraded, and it needs 3."),
        ("pfffe", "failed", "missed", 0, "is below its min_pack_pass_rate"),
    ],
)
def test_every_way_of_asking_agrees(project, api, model, receiver, replies, verdict, state, forgiven, words):
    dataset(project, model, replies)
    api.create("/webhooks", url=receiver.url)
    outcome = project.run("--junit", "j.xml", "--markdown", "m.md")
    path, floor = f"/runs/{outcome.json['run_id']}", outcome.json["packs"][0]["floor"]
    stored, page = api.get(path), api.client.get(path).content.decode()
    assert (outcome.code, floor["state"], floor["forgiven"]) == (EXIT_CODES[verdict], state, forgiven)
    assert (stored["result"], stored["packs"][0]["floor"]) == (verdict, floor)
    assert Delivery.objects.get(event="run.finished").body["data"]["result"] == verdict
    assert verdict in page.partition('role="status">')[2].partition("</h1>")[0].lower()
    junit = (project.folder / "j.xml").read_text()
    for text in (outcome.err, page, junit, (project.folder / "m.md").read_text()):
        assert words in text
    tags = Counter(element.tag for element in ElementTree.fromstring(junit).iter())
    assert (tags["failure"], tags["error"]) == (replies.count("f") - forgiven, replies.count("e"))
    relaxed = {each["kind"]: each["count"] for each in outcome.json["relaxations"]}
    assert relaxed == ({"min_pack_pass_rate": forgiven} if forgiven else {})
    assert ("Relaxed" in page) == (state == "met")

    Run.objects.all().delete()
    project.tackroom("runs", "import", outcome.json["report_path"])
    assert (api.get(path)["result"], api.get(path)["packs"][0]["floor"]) == (verdict, floor)


def test_a_published_run_keeps_its_floor(project, model):
    dataset(project, model, "pppff")
    project.run()
    run = Run.objects.get()
    record = RunRecord.model_validate(run_record(run))
    trials = [TrialRecord.model_validate(trial) for trial in trial_records(run)]
    run.delete()
    receive_whole(Actor.operator(run.org_id), record, trials)
    assert (Run.objects.get().result, Run.objects.get().forgiven) == ("passed", 2)


def test_a_run_of_some_cases_gets_no_help_from_the_floor_even_once_imported(project, api, model):
    dataset(project, model, "pppfp")
    outcome = project.run("--scenario", "ask[v0]", "--scenario", "*v1*", "--scenario", "*v3*")
    assert (outcome.code, outcome.json["count"]) == (1, 3)
    assert "was not applied to clerk" in outcome.err
    Run.objects.all().delete()
    project.tackroom("runs", "import", outcome.json["report_path"])
    assert Run.objects.get().result == "failed"


def test_a_case_must_also_meet_its_own_rate(project, model):
    dataset(project, model, "ppppf")
    project.scenario("vital", min_pass_rate=1)
    outcome = project.run()
    assert (outcome.code, Run.objects.get().result, Run.objects.get().forgiven) == (1, "failed", 1)
    assert "does not forgive 1 failure of cases that are below their own min_pass_rate" in outcome.err


@pytest.mark.parametrize(("floor", "code", "kinds"), [(0.5, 0, ["min_pass_rate"]), (0.9, 1, [])])
def test_a_cases_own_rate_does_not_lower_the_floor(project, model, floor, code, kinds):
    dataset(project, model, "p", floor, min_pass_rate=0.5)
    model.script = ["yes", "no"]
    outcome = project.run("--repeat", 2)
    assert (outcome.code, Run.objects.get().result.exit_code) == (code, code)
    assert [each["kind"] for each in outcome.json["relaxations"]] == kinds


@pytest.mark.parametrize(("replies", "code", "skipped"), [("ffppp", 0, 0), ("fffpp", 1, 2), ("epppp", 3, 4)])
def test_fail_fast_stops_when_the_floor_is_out_of_reach(project, model, replies, code, skipped):
    dataset(project, model, replies)
    outcome = project.run("--harness-fail-fast", "--concurrency", 1)
    assert (outcome.code, outcome.json["skipped"]) == (code, skipped)


def test_a_retry_decides_the_floor(project, model):
    dataset(project, model, "ppffe")
    assert project.run().code == 3
    model.agent = "no"
    assert (project.tackroom("runs", "retry", "last").code, Run.objects.get().forgiven) == (1, 0)


def work(*endings):
    """Store these endings for the first trials of the only run, and leave the rest unfinished."""
    lease = RunLease(Run.objects.get().pk)
    lease.open()
    claims = lease.exchange([], len(endings)).claims
    results = [Result(claim, Run.objects.get().created_at) for claim in claims]
    lease.exchange([result.end(*ending) for result, ending in zip(results, endings, strict=True)], 0)
    lease.close()
    recount(run := Run.objects.get())
    return run


def test_an_unfinished_run_is_incomplete_although_it_has_met_the_floor(api, files, model):
    dataset(files, model, "ppppp")
    api.sync()
    path = api.run()
    run = work(["pass"], ["pass"], ["pass"], ["fail"])
    assert (run.result, api.get(f"{path}/report")["exit_code"]) == ("incomplete", 3)


def test_forgiven_skips_leave_no_room_for_failures(api, files, model):
    dataset(files, model, "ppppp")
    api.sync()
    path = api.run(allow_skips=True)
    run = work(["fail"], *[["skip", "", "no_credentials"]] * 4)
    assert (run.result, api.get(f"{path}/report")["exit_code"]) == ("failed", 1)
    assert PackRun.objects.get().floor.trials == 1


@pytest.mark.parametrize(
    ("floor", "more", "verdict"),
    [(0.5, [], "no_difference_found"), (0.9, [], "incomplete"), (0.5, ["--tag", "some"], "incomplete")],
)
def test_a_new_failing_case_blocks_a_comparison_unless_the_floor_holds(project, model, floor, more, verdict):
    dataset(project, model, "ppp", floor, tags=["some"])
    project.scenario("other", assertions=[{"type": "min_chars", "value": 1}])
    baseline = project.run().json["run_id"]
    project.scenario("added", tags=["some"])
    candidate = project.run().json["run_id"]
    found = project.tackroom(
        "compare", "--json", "--baseline", baseline, "--candidate", candidate, *more
    ).json
    assert found["verdict"] == verdict
    assert any("min_pack_pass_rate forgave added" in note for note in found["notes"]) == (
        verdict != "incomplete"
    )


@pytest.mark.parametrize(
    ("manifest", "scenario", "words"),
    [
        ("min_pack_pass_rate:", {}, "has no value"),
        ("min_pack_pass_rate: 90", {}, "at most 1"),
        ("min_pack_pass_rate: 0", {}, "more than 0"),
        ("min_pack_pas_rate: 0.9", {}, 'Did you mean "min_pack_pass_rate"'),
        ("defaults: {min_pack_pass_rate: 0.9}", {}, "at the top level of harness.yaml"),
        ("", {"min_pack_pass_rate": 0.9}, "at the top level of harness.yaml"),
        ("", {"inputs": {"min_pack_pass_rate": 0.9}}, "at the top level of harness.yaml"),
        ("", {"inputs": {"matrix": [{"min_pack_pass_rate": 0.9}]}}, "at the top level of harness.yaml"),
    ],
)
def test_a_floor_that_would_be_lost_is_an_error(files, manifest, scenario, words):
    files.scenario(**scenario)
    folder = files.write(MANIFEST, manifest).parent
    assert words in " ".join(map(str, load_pack(folder).problems.errors))


@pytest.mark.parametrize("written", ["0.9", "90%", "9 of 10"])
def test_the_floor_is_part_of_the_packs_version_only_when_it_is_set(files, written):
    folder = files.scenario().parents[1]
    without = load_pack(folder).pack
    files.write(MANIFEST, f"min_pack_pass_rate: {written}")
    pack = load_pack(folder).pack
    assert (pack.min_pack_pass_rate, pack.settings) == (0.9, {})
    assert pack.digest != without.digest
    assert "min_pack_pass_rate" not in without.model_dump_json(exclude_defaults=True)
