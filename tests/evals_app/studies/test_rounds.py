"""A retry of a run that a study reads never changes what the study finds."""

import pytest

from evals_app.models import Run, Study, StudyInput
from evals_app.runs.executor import work_runs
from evals_app.runs.study_inputs import awaited_runs
from evals_app.studies.rounds import advance
from tests.support.model_server import fails


@pytest.fixture
def synced(api, files, model):
    """On the baseline's model, v0 errors at first. On the new model, v0 and v1 fail."""
    files.matrix(3)
    api.sync()
    model.is_down = True

    def reply(request):
        if request.body["model"] == "new":
            return "yes" if "Task 2" in request.last else "no"
        return fails(400) if model.is_down and "Task 0" in request.last else "yes"

    model.agent = reply
    return api


def work_round(study_id):
    if runs := list(awaited_runs(study_id).filter(finished_at=None).order_by("pk")):
        work_runs(runs)
    advance(study_id)


def retry(api, model, run_id, *, is_finished):
    model.is_down = False
    api.expect(200, "POST", f"/runs/{run_id}/retry")
    if is_finished:
        assert api.finish(f"/runs/{run_id}")["errors"] == 0


def findings(api, study_id):
    study = api.get(f"/comparisons/{study_id}")
    return study["status"], study["verdict"], study["regressed"], study["ungraded"], study["compared"]


@pytest.mark.parametrize("is_finished", [True, False], ids=["retry finished", "retry still queued"])
@pytest.mark.parametrize("retried_before_round", [0, 1])
@pytest.mark.lengthy
def test_retrying_a_stored_baseline_does_not_change_its_comparison(
    synced, model, retried_before_round, is_finished
):
    baseline = synced.finish(synced.run(repeat=3))["id"]
    study_id = synced.create("/comparisons", baseline=baseline, candidate="model=openai/new")["id"]
    for number in range(2):
        if number == retried_before_round:
            retry(synced, model, baseline, is_finished=is_finished)
        work_round(study_id)
    assert findings(synced, study_id) == ("finished", "worse", ["ask[v1]"], ["ask[v0]"], 2)
    assert not StudyInput.objects.exists()


@pytest.mark.parametrize("is_finished", [True, False], ids=["retry finished", "retry still queued"])
@pytest.mark.lengthy
def test_retrying_a_side_that_the_comparison_ran_does_not_change_it(synced, model, is_finished):
    study = synced.create("/comparisons", pack="clerk", baseline="current", candidate="model=openai/new")
    synced.finish(f"/runs/{study['baseline_run_id']}")
    retry(synced, model, study["baseline_run_id"], is_finished=is_finished)
    for _ in range(2):
        work_round(study["id"])
    assert findings(synced, study["id"]) == ("finished", "worse", ["ask[v1]"], ["ask[v0]"], 2)


@pytest.mark.lengthy
def test_cancelling_a_retry_does_not_cancel_the_comparison(synced, model):
    study = synced.create("/comparisons", pack="clerk", baseline="current", candidate="model=openai/new")
    work_round(study["id"])
    retry(synced, model, study["baseline_run_id"], is_finished=False)
    synced.expect(200, "POST", f"/runs/{study['baseline_run_id']}/cancel")
    work_round(study["id"])
    assert findings(synced, study["id"])[:3] == ("finished", "worse", ["ask[v1]"])


@pytest.mark.lengthy
def test_a_retry_gives_the_comparison_no_fresh_budget(synced, model):
    study = synced.create(
        "/comparisons", pack="clerk", baseline="current", candidate="model=openai/new", max_trials=22
    )
    work_runs(list(Run.objects.order_by("pk")))
    retry(synced, model, study["baseline_run_id"], is_finished=False)
    for _ in range(2):
        work_round(study["id"])
    (recheck_ids,) = Study.objects.get().rounds
    assert [run.done - run.skipped for run in Run.objects.filter(pk__in=recheck_ids)] == [2, 2]


@pytest.mark.lengthy
def test_an_explanation_keeps_to_the_cases_that_it_began_with(synced, model):
    good = synced.finish(synced.run(repeat=3))["id"]
    bad = synced.finish(synced.run(repeat=3, model="openai/new"))["id"]
    study_id = synced.create("/explanations", good_run_id=good, bad_run_id=bad)["id"]
    work_round(study_id)
    retry(synced, model, good, is_finished=True)
    while Study.objects.get().is_active:
        work_round(study_id)
    (cause,) = synced.get(f"/explanations/{study_id}")["causes"]
    asked = Run.objects.filter(study=study_id).values_list("trials__case", flat=True)
    assert (cause["kind"], cause["cases"], set(asked)) == ("model", ["ask[v1]"], {"ask[v1]"})
