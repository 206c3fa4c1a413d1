"""A run that reused: its limits, its reports, and all that it must not count in."""

import json

import pytest
from pydantic_core import to_json

from evals_app.history.export import run_record, trial_records
from evals_app.models import PackRun, Run
from evals_app.runs.executor import StopFlags
from tests.evals_app.runs.reuse.common import PRICE, RUBRIC, calls_made, reuse
from tests.support.model_server import fails
from tests.support.webhooks import notices

NOT_FRESH = "is not fresh evidence"


def trials_in_stats(project):
    stats = project.tackroom("stats", "--json").json
    return {case.partition("::")[2]: entry["runs"] + entry["errors"] for case, entry in stats.items()}


@pytest.fixture
def grown(project, model):
    """A pack that was run with the case `old`, and has since gained two that come before it."""
    project.agent(price=PRICE)
    project.scenario("old", optional_eval=RUBRIC)
    first = project.run().json["run_id"]
    for name in ("a", "b"):
        project.scenario(name, optional_eval=RUBRIC)
    return first


@pytest.mark.lengthy
def test_every_report_names_the_reuse(api, project, model, grown):
    said = project.tackroom("run", "--reuse", "last", "--junit", "out.xml", "--markdown", "out.md")
    relaxation = f"--reuse took the answer of 1 trial from {grown}"
    junit, markdown = ((project.folder / name).read_text() for name in ("out.xml", "out.md"))
    assert all(relaxation in text for text in (said.out, junit, markdown))
    assert (
        said.out.count(f"reused from {grown}")
        == junit.count('"reused_from"')
        == markdown.count(", reused")
        == 1
    )
    assert "Running 2 trials on openai/tested, and grading 1 stored answer" in said.err
    run = api.get("/runs/last")
    (trial,) = api.get("/runs/last/trials?case=old")["data"]
    assert (run["reused"], run["options"]["reuse"], trial["reused_from"], trial["cost_usd"]) == (
        1,
        grown,
        grown,
        0,
    )
    page = api.client.get(f"/runs/{run['id']}").text
    assert "a verdict of 1 trial" in page and page.count(">reused<") == 1 and "Pin as baseline" not in page
    assert api.client.get(f"/trials/{trial['id']}").text.count(f'href="/runs/{grown}"') == 2


def test_a_dry_run_counts_only_the_calls_that_are_still_needed(project, model, grown):
    whole, rest = project.run("--dry-run").json, reuse(project, model, "--dry-run").json
    assert (rest["trials"], rest["reuse"]["answers"], rest["reuse"]["verdicts"]) == (2, 1, 1)
    assert rest["cost_usd"] == pytest.approx(whole["cost_usd"] * 2 / 3)
    similar = {"type": "similar", "value": "yes", "min": 0.8, "model": "openai/embedder"}
    project.scenario("old", optional_eval={"rubric": "Be kind."}, assertions=[similar])
    graded = reuse(project, model, "--dry-run", "--scenario", "old").json
    assert (graded["trials"], graded["packs"], graded["reuse"]["grading_calls"]) == (1, [], 2)
    assert not model.requests and Run.objects.count() == 1


@pytest.mark.parametrize("limit", [("--max-trials", 1), ("--max-cost", 0.01)])
@pytest.mark.lengthy
def test_a_limit_is_spent_on_new_calls_alone(project, model, grown, limit):
    outcome = reuse(project, model, "--concurrency", 1, *limit)
    assert (outcome.code, [ending for ending, _ in outcome.endings]) == (3, ["pass", "skip", "pass"])
    assert project.tackroom("runs", "retry", "last").code == 0 and calls_made(model) == (2, 2)


def test_a_resumed_run_still_reuses(project, model, grown, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("evals_app.management.foreground.StopFlags", lambda: StopFlags(is_interrupted=True))
        assert reuse(project, model).json["run_status"] == "interrupted"
    resumed = project.tackroom("runs", "resume", "last", "--json")
    assert (resumed.code, calls_made(model), resumed.results[2]["reused_from"]) == (0, (2, 2), grown)


@pytest.mark.lengthy
def test_only_fresh_trials_count_in_statistics_also_after_a_retry(project, model, grown):
    project.scenario("old", optional_eval={"rubric": "Be kind."})
    model.judge = fails(400)
    assert reuse(project, model).json["errors"] == 3
    model.judge = '{"score": 1, "verdict": "fine"}'
    retried = project.tackroom("runs", "retry", "last", "--json")
    assert (retried.code, len(model.asked), retried.results[2]["usage"]["cost_usd"]) == (0, 2, 0)
    assert trials_in_stats(project) == {"a": 1, "b": 1, "old": 1}
    assert [each.run_id for each in PackRun.objects.filter(is_in_trends=True)] == [grown]


def test_a_run_that_found_nothing_to_reuse_is_like_any_other(project, model, grown):
    outcome = reuse(project, model, "--param", "temperature=1", "--scenario", "a")
    assert "takes no answer" in outcome.err and not outcome.json["relaxations"]
    assert project.tackroom("runs", "pin", "last").code == 0
    assert PackRun.objects.filter(is_in_trends=True).count() == 2


@pytest.mark.lengthy
def test_it_is_no_side_and_no_baseline_under_any_name(project, model, grown):
    report = reuse(project, model).json
    regrade = project.tackroom("runs", "regrade", "last", "--json")
    assert regrade.results[2]["relaxed"] == ["reused_answer", "reused_verdict"]
    model.requests.clear()
    for command in (
        ("compare", "--baseline", report["run_id"]),
        ("compare", "--baseline", grown, "--candidate", "last"),
        ("compare", "--baseline", report["report_path"]),
        ("compare", "--baseline", grown, "--candidate", regrade.json["report_path"]),
        ("explain", grown, report["run_id"]),
        ("runs", "pin", report["run_id"]),
        ("runs", "pin", regrade.json["run_id"]),
    ):
        outcome = project.tackroom(*command)
        assert outcome.code == 2 and NOT_FRESH in outcome.err, command
    assert not model.requests


@pytest.mark.parametrize("way", ["published", "imported"])
@pytest.mark.lengthy
def test_it_is_still_reused_on_another_console(api, project, model, grown, way):
    report = reuse(project, model).json
    run = Run.objects.get(pk=report["run_id"])
    record, trials = to_json(run_record(run)), json.loads(to_json(list(trial_records(run))))
    PackRun.objects.first().pack.stats.all().delete()
    Run.objects.all().delete()
    if way == "published":
        api.expect(201, "POST", "/published-runs", record)
        api.expect(200, "POST", f"/published-runs/{run.pk}/trials", {"trials": trials})
    else:
        assert project.tackroom("runs", "import", report["report_path"]).code == 0
    assert api.get(f"/runs/{run.pk}/report")["relaxations"] == report["relaxations"]
    assert trials_in_stats(project) == {"a": 1, "b": 1} and not PackRun.objects.filter(is_in_trends=True)
    assert NOT_FRESH in project.tackroom("compare", "--baseline", run.pk).err


@pytest.mark.lengthy
def test_workers_reuse_and_no_webhook_says_that_the_pack_started_to_fail(api, files, model, receiver):
    files.scenario()
    api.sync()
    api.create("/webhooks", url=receiver.url, events=["run.finished", "pack.failing"])
    api.finish(api.run())
    notices(receiver)
    files.scenario(assertions=[{"type": "contains_any", "values": ["no"]}])
    api.sync()
    assert (
        api.expect(200, "POST", "/runs", {"pack": "clerk", "reuse": "last", "dry_run": True})["trials"] == 0
    )
    done = api.finish(api.run(reuse="last", only_failed=None))
    assert (done["result"], done["reused"], len(model.requests)) == ("failed", 1, 1)
    ((event, notice),) = notices(receiver).items()
    assert event == "run.finished" and "1 reused" in notice["text"]
    status, refusal = api.call(
        "POST", "/comparisons", {"pack": "clerk", "baseline": "current", "reuse": "last"}
    )
    assert status in (400, 422) and "reuse" in str(refusal)
