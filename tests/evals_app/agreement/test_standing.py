import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from console.accounts.models import Organisation
from evals_app.agreement.standing import Standings
from evals_app.labels.giving import undo_label
from evals_app.labels.sample import drawn_trials
from evals_app.runs.sized_cache import SizedCache
from tests.evals_app.agreement.common import (
    LABELLER,
    RUBRIC,
    judging,
    label,
    label_all,
    regrade_of,
    review,
    run_of,
)
from tests.support.model_server import fails


def standing(run):
    return str(Standings(run.org_id).of_pack_runs(list(run.pack_runs.all())))


@pytest.mark.lengthy
def test_it_carries_across_runs_and_counts_an_answer_once(project, model):
    project.matrix(4, optional_eval=RUBRIC)
    run = run_of(project, "--repeat", 2)
    assert standing(run) == "not checked yet"
    review(run, 4, lambda number: number > 0)
    assert standing(run) == "agreed with people on 3 of 4"
    again = run_of(project)
    changed = label(again.trials.get(case="ask[v0]"), True)
    assert standing(run) == standing(again) == "agreed with people on 4 of 4"
    undo_label(LABELLER, changed)
    model.agent = "yes, of course"
    other = run_of(project)
    review(other, 1, lambda number: True)
    assert standing(run) == standing(other) == "agreed with people on 4 of 5"
    elsewhere = Standings(Organisation.objects.create(name="other").pk)
    assert str(elsewhere.of_trial(run.trials.first())) == "not checked yet"


@pytest.mark.lengthy
def test_it_lapses_when_the_rubric_or_the_judge_changes(project, model):
    project.matrix(3, optional_eval=RUBRIC)
    run = run_of(project)
    label_all(run, lambda number: number > 0)
    assert standing(regrade_of(project, run)) == "agreed with people on 2 of 3"
    other_judge = regrade_of(project, run, "--judge-model", "openai/other")
    assert standing(other_judge) == "not checked yet, though it matches 2 of 3 earlier labels"
    project.matrix(3, optional_eval=RUBRIC | {"rubric": "Be strict."})
    model.judge = judging(bool)
    fixed = regrade_of(project, run)
    assert standing(fixed) == "not checked yet, though it matches 3 of 3 earlier labels"
    label(fixed.trials.first(), False, note="Still bad.")
    assert standing(fixed).startswith("not checked yet") and standing(run) == "agreed with people on 2 of 3"


@pytest.mark.lengthy
def test_a_chosen_label_counts_just_when_it_is_in_the_sample(project):
    project.matrix(24, optional_eval=RUBRIC)
    run = run_of(project)
    for trial in run.trials.all()[:12]:
        label(trial, False)
    assert standing(run) == "not checked yet"
    review(run, 8, lambda number: True)
    assert standing(run).startswith(f"agreed with people on 8 of {drawn_trials(run).count()}")


def test_a_lenient_judge_and_an_unchecked_rubric_are_named(project):
    project.matrix(6, optional_eval=RUBRIC)
    label_all(run_of(project), lambda number: number > 1)
    project.scenario("other", optional_eval=RUBRIC | {"rubric": "Is it kind?"})
    assert standing(run_of(project)) == (
        "agreed with people on 4 of 6, but passed 2 of the 2 that they failed (no labels yet for 1 of 2 rubrics)"
    )


@pytest.mark.lengthy
def test_it_follows_a_retry_and_a_deletion(project, model):
    project.matrix(3, optional_eval=RUBRIC)
    model.agent = lambda request: fails(400) if "Task 0" in request.last else "yes"
    run = run_of(project)
    label_all(run, bool)
    assert standing(run) == "agreed with people on 2 of 2"
    model.agent = "yes"
    project.tackroom("runs", "retry", run.pk)
    assert standing(run) == "not checked yet"
    label_all(run, bool)
    again = run_of(project)
    assert standing(again) == "agreed with people on 2 of 3"
    run.delete()
    assert standing(again).startswith("not checked yet")


def test_a_run_with_no_judge_costs_no_query(project, django_assert_num_queries):
    project.scenario()
    run = run_of(project)
    pack_runs = list(run.pack_runs.all())
    with django_assert_num_queries(0):
        assert Standings(run.org_id).of_pack_runs(pack_runs) is None


@pytest.mark.lengthy
def test_it_is_shown_wherever_a_judged_result_is(api, project, model):
    project.matrix(3, optional_eval=RUBRIC)
    model.judge = judging(bool)
    api.sync()
    run = run_of(project)
    trial = run.trials.first()
    label_all(run, lambda number: True)
    words = "agreed with people on 2 of 3"
    assert f"Judge of clerk: {words}" in project.tackroom("run").out
    assert f"Judge of clerk: {words}" in project.tackroom("stats").out
    assert words in project.tackroom("runs", "list").out
    compared = project.tackroom("compare", "--baseline", run.pk, "--candidate", "last", "--json")
    tried = project.tackroom(
        "experiment",
        "--model",
        "openai/a",
        "--model",
        "openai/b",
        "--judge-model",
        "openai/tested",
        "--repeat",
        1,
        "--json",
    )
    for outcome in (compared, tried):
        assert outcome.json["judge_standing"]["text"] == words and f"Judge: {words}" in outcome.err
    comparison, experiment = (api.get(f"/{kind}s")["data"][0]["id"] for kind in ("comparison", "experiment"))
    both = ["/runs", f"/runs/{run.pk}", f"/trials/{trial.public_id}", f"/comparisons/{comparison}"]
    both += [f"/experiments/{experiment}"]
    reports = [f"/runs/{run.pk}/report?format={name}" for name in ("json", "junit", "markdown")]
    reports += [f"/comparisons/{comparison}/report?format={name}" for name in ("json", "junit", "markdown")]
    reports += [f"/experiments/{experiment}/report?format={name}" for name in ("json", "markdown")]
    pages = ["/", "/stats", "/packs", "/packs/clerk", "/packs/clerk?tab=cases"]
    pages += ["/comparisons", "/experiments", f"/comparisons/{comparison}?brief=1"]
    addresses = [*pages, *both, *(f"/api/v1{path}" for path in both + reports)]
    assert [path for path in addresses if words not in api.client.get(path).content.decode()] == []


@pytest.mark.lengthy
def test_lists_make_no_more_queries_as_judged_runs_are_added(api, project, monkeypatch):
    # What a page finds in the cache depends on the pages before it.
    monkeypatch.setattr(SizedCache, "get", lambda self, key: None)

    def add_runs(agent):
        project.matrix(3, agent=agent, optional_eval=RUBRIC | {"rubric": agent})
        review(run_of(project), 1, bool)
        project.matrix(3, agent=agent, optional_eval=RUBRIC | {"rubric": f"{agent} again"})
        return run_of(project)

    def counts():
        found = {}
        for path in ("/", "/runs", "/stats", "/packs", "/api/v1/runs"):
            with CaptureQueriesContext(connection) as queries:
                assert api.client.get(path).status_code == 200
            found[path] = len(queries)
        return found

    add_runs("clerk")
    before = counts()
    add_runs("tutor")
    add_runs("guide")
    assert {path: now for path, now in counts().items() if now > before[path]} == {}
