"""`tackroom run --only-failed`."""

import pytest

from evals_app.models import PackRun, Run
from tests.support.model_server import fails


@pytest.fixture
def first(project, model):
    """A run in which `a` passed, `b` failed once in two, `c` errored and `d` was skipped once."""
    for name in "abcd":
        project.scenario(name, tags=[f"tag-{name}"])
    model.script = ["yes", "yes", fails(400), "yes", "yes", "no"]
    run_id = project.run("--repeat", 2, "--concurrency", 1, "--max-trials", 7).json["run_id"]
    model.requests.clear()
    return run_id


def cases(outcome):
    return [each["scenario_id"] for each in outcome.results]


def remove(project, name):
    (project.folder / f"harnesses/clerk/scenarios/{name}.yaml").unlink()


@pytest.mark.lengthy
def test_it_runs_what_did_not_pass_and_stays_out_of_the_trend(project, model, first):
    project.scenario("added")
    outcome = project.run("--only-failed", "last")
    assert (outcome.code, cases(outcome), len(model.asked)) == (0, ["b", "c", "d"], 3)
    assert outcome.json["only_failed"] == first and f"did not pass in {first}" in outcome.err
    pack_run = PackRun.objects.get(run=outcome.json["run_id"])
    assert pack_run.is_partial and not pack_run.is_in_trends
    regrade = project.tackroom("runs", "regrade", "last", "--json")
    assert (regrade.code, cases(regrade)) == (0, ["b", "c", "d"])


def test_cases_that_are_gone_or_not_chosen_are_named(project, model, first):
    remove(project, "b")
    outcome = project.run("--only-failed", first, "--tag", "tag-a", "--tag", "tag-c")
    gone, left_out = outcome.json["warnings"]
    assert cases(outcome) == ["c"]
    assert "No longer" in gone and "(clerk/b)" in gone and "Not among" in left_out and "(clerk/d)" in left_out


@pytest.mark.lengthy
def test_nothing_left_to_run_is_not_a_pass(project, model, first):
    nothing_chosen = project.run("--only-failed", first, "--scenario", "a")
    for name in "bcd":
        remove(project, name)
    all_gone = project.run("--only-failed", first)
    assert not model.requests and project.run().code == 0
    all_passed = project.run("--only-failed", "last")
    for outcome, why in ((nothing_chosen, "Not among"), (all_gone, "No longer"), (all_passed, "passed")):
        assert outcome.code == 2 and "Nothing was run" in outcome.err and why in outcome.err
    assert Run.objects.count() == 2


@pytest.mark.lengthy
def test_with_reuse_an_unchanged_failure_stands(project, model, first):
    outcome = project.run("--only-failed", "last", "--reuse", "last", "--repeat", 2)
    assert (outcome.code, outcome.json["count"], len(model.asked)) == (1, 6, 2)


@pytest.mark.lengthy
def test_it_takes_the_failures_of_an_imported_report(project, model, first):
    Run.objects.all().delete()
    assert project.tackroom("runs", "import", "harness_runs").code == 0
    assert project.run("--only-failed", first, "--dry-run").json["trials"] == 3
