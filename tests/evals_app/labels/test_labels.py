"""Giving labels over REST, and what becomes of them."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.conf import settings
from django.db import connection

from console.accounts.models import Organisation
from evals_app.history.prune import prune_run
from evals_app.labels.giving import MAX_NOTE, undo_label
from evals_app.labels.lookup import labels_by_answer
from evals_app.labels.queue import draw_next
from evals_app.labels.sample import drawn_trials
from evals_app.models import Label, Run
from harnesses_app.core.actor import Actor
from harnesses_app.lib.errors import Forbidden
from tests.support.labels import CRITERIA, LABELLER, REASON, RUBRIC, judged_run, label, run_of
from tests.support.model_server import fails


def address(trial):
    return f"/trials/{trial.public_id}/labels"


def history(api, trial):
    return [(each["verdict"], each["state"]) for each in api.get(address(trial))["data"]]


def test_a_change_of_mind_is_a_new_label_and_no_label_changes_an_outcome(api, project, model):
    run = judged_run(project, model, 1)
    trial, before = run.trials.get(), api.get(f"/runs/{run.pk}/report")["results"]
    first = api.create(address(trial), verdict="pass", note=None, criterion=None)
    second = api.create(address(trial), verdict="fail", note=" Too curt. ")
    assert (second["note"], second["created_by"], second["answer"]) == ("Too curt.", "local user", "yes 0")
    assert api.create(address(trial), verdict="fail", note="Too curt.") == second != first
    assert history(api, trial) == [("fail", "in_force"), ("pass", "replaced")]
    assert api.get(f"/runs/{run.pk}/report")["results"] == before
    assert api.expect(200, "POST", f"/labels/{second['id']}/undo")["undone_by"] == "local user"
    assert history(api, trial) == [("fail", "undone"), ("pass", "in_force")]


def test_bad_labels_are_refused(api, project, model):
    trial = judged_run(project, model, 1, rubric=CRITERIA).trials.get()
    for body, said in [
        ({"verdict": "maybe"}, "verdict"),
        ({"verdict": "pass", "critrion": "kind"}, "not a known field"),
        ({"verdict": "pass", "criterion": "knd"}, "Did you mean"),
        ({"verdict": "pass", "note": "x" * (MAX_NOTE + 1)}, "at most"),
    ]:
        assert said in str(api.expect(400, "POST", address(trial), body))
    api.expect(409, "POST", address(trial), {"verdict": "pass", "answer_key": "0" * 32})
    assert not Label.objects.exists()
    assert api.create(address(trial), verdict="fail", criterion="kind")["criterion"] == "kind"
    assert not labels_by_answer(LABELLER.org_id, [trial.answer_key])


@pytest.mark.lengthy
def test_a_label_follows_its_answer_through_prune_regrade_and_other_runs(api, project, model):
    run = judged_run(project, model, 1)
    label(run.trials.get(), "fail")
    prune_run(run)
    regrade = Run.objects.get(pk=project.tackroom("runs", "regrade", "last", "--json").json["run_id"])
    for later in (run, regrade, run_of(project, "--model", "openai/other")):
        assert history(api, later.trials.get()) == [("fail", "in_force")]
    model.agent = "yes, another"
    assert history(api, run_of(project).trials.get()) == []


@pytest.mark.lengthy
def test_a_label_outlasts_a_retry_whether_or_not_the_answer_does(api, project, model):
    project.scenario(optional_eval=RUBRIC)
    model.judge = fails(400)
    run = run_of(project)
    trial = draw_next(run)
    label(trial, "fail")
    project.tackroom("runs", "retry", "last")
    assert history(api, trial) == [("fail", "in_force")]

    # After any error but a grader's, a retry asks the agent again.
    run.trials.update(error_code="worker_lost")
    model.reset()
    model.agent = "yes, at last"
    assert project.tackroom("runs", "retry", "last").code == 0
    (kept,) = api.get(address(trial))["data"]
    assert (kept["state"], kept["task"], kept["answer"]) == ("earlier_answer", "Task ask", "yes")
    api.expect(409, "POST", address(trial), {"verdict": "pass", "answer_key": trial.answer_key})
    assert not drawn_trials(run) and draw_next(run) == trial


def test_a_trial_without_an_answer_cannot_be_labelled_or_drawn(api, project, model):
    project.scenario()
    model.agent = fails(400)
    run = run_of(project)
    assert "no answer" in str(api.expect(409, "POST", address(run.trials.get()), {"verdict": "fail"}))
    assert draw_next(run) is None


def test_only_its_author_or_an_admin_undoes_a_label(project, model):
    given = label(judged_run(project, model, 1).trials.get())
    with pytest.raises(Forbidden):
        undo_label(Actor(LABELLER.org_id, "another model", "editor"), given)
    assert undo_label(Actor(LABELLER.org_id, LABELLER.name, "editor"), given).undone_at


@pytest.mark.lengthy
def test_a_draw_is_blind_and_each_call_gives_another_answer(api, project, model):
    run = judged_run(project, model, 3, judge_fails=[0], rubric=RUBRIC | {"reference": "Say {n}."})
    queue = f"/runs/{run.pk}/review"
    named = api.expect(200, "POST", f"{queue}/next", {"reviewer": "script"})
    assert api.expect(200, "POST", f"{queue}/next", {"reviewer": "script"}) == named
    second, third, nothing = (api.expect(200, "POST", f"{queue}/next") for _ in range(3))
    assert {each["reference"] for each in (named, second, third)} == {"Say 0.", "Say 1.", "Say 2."}
    assert nothing["trial_id"] is None and nothing["progress"]["open"] == 3
    assert not any(secret in str(named) for secret in (REASON, "0.125", "0.875", "outcome", "score"))

    api.create(f"/trials/{second['trial_id']}/labels", verdict="pass")
    assert [trial.public_id for trial in drawn_trials(run)] == [second["trial_id"]]
    assert api.expect(200, "POST", f"{queue}/skips", {"trial_id": third["trial_id"]})["skipped"] == 1
    assert api.expect(200, "DELETE", f"{queue}/skips")["skipped"] == 0
    assert api.expect(200, "POST", f"{queue}/next")["trial_id"] == third["trial_id"]


def test_another_organisation_sees_nothing_of_a_label(api, project, model):
    run = judged_run(project, model, 1)
    trial = run.trials.get()
    given = label(trial, actor=Actor(Organisation.objects.create(name="other").pk, "model-labelled"))
    Label.objects.update(trial=None)
    assert history(api, trial) == [] and draw_next(run) == trial
    api.expect(404, "POST", f"/labels/{given.public_id}/undo")
    Run.objects.update(org=given.org_id)
    assert given.org_id != settings.DEFAULT_ORGANISATION_ID
    for path in (address(trial), f"/runs/{run.pk}/review/next", f"/runs/{run.pk}/labels"):
        api.expect(404, "POST", path, {"verdict": "pass"})
    for path in (f"/runs/{run.pk}/review", f"/runs/{run.pk}/labels?format=csv", address(trial)):
        assert api.client.get(path).status_code == 404


def at_once(count, work):
    barrier = threading.Barrier(count)

    def in_thread(_):
        barrier.wait()
        try:
            return work()
        finally:
            connection.close()

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(in_thread, range(count)))


def test_reviewers_at_the_same_moment_get_different_answers_and_a_double_send_labels_once(project, model):
    run = judged_run(project, model, 4, judge_fails=[0])
    drawn = at_once(4, lambda: draw_next(run))
    assert len(set(drawn)) == 4
    at_once(4, lambda: label(drawn[0]))
    assert Label.objects.count() == 1
