import json

import pytest
from django.utils.html import strip_tags
from pytest import approx

from evals_app.api.agreement import AgreementOut
from evals_app.models import Run
from evals_app.statistics.intervals import wilson
from tests.evals_app.agreement.common import (
    RUBRIC,
    judging,
    label,
    label_all,
    number_in,
    number_of,
    regrade_of,
    review,
    run_of,
)
from tests.support.model_server import fails
from tests.support.scored import check, criterion, scored_entry

ESTIMATES = ("agreement", "kappa", "false_pass_rate", "false_fail_rate", "corrected_pass_rate", "interval")


def agreement(api, run, query=""):
    found = api.get(f"/runs/{run.pk}/agreement{query}")
    assert AgreementOut.model_validate(found).model_dump(mode="json") == found
    return found


def page(api, run, query=""):
    response = api.client.get(f"/runs/{run.pk}/agreement{query}")
    assert response.status_code == 200
    return response.content.decode()


def is_good(number):
    return number < 30


@pytest.mark.lengthy
def test_drawn_labels_correct_a_lenient_judge_and_a_regrade_borrows_them(api, project, model):
    project.matrix(60, optional_eval=RUBRIC)
    model.judge = judging(lambda number: number < 48)
    run = run_of(project)
    drawn = review(run, 12, is_good)
    early = agreement(api, run)
    assert (early["labelled"], early["judge_pass_rate"]) == (12, 0.8) and early["labels_needed"] == 8
    assert [early[name] for name in ESTIMATES] == [None] * 6 and "needs 8 more" in page(api, run)

    drawn += review(run, 18, is_good)
    passes = [is_good(number_of(trial)) for trial in drawn if trial.judge_passed]
    share = wilson(sum(passes) / len(passes), len(passes))
    found = agreement(api, run)
    assert (found["labelled"], found["labels_needed"], found["basis"]) == (30, 0, "drawn")
    assert found["corrected_pass_rate"] == approx(0.8 * share.rate)
    assert found["interval"][0] == approx(0.8 * share.low)
    assert found["agreement"] == approx(0.8 * share.rate + 0.2) and found["false_fail_rate"] == 0
    assert found["disagreement_count"] == passes.count(False) and "flatters" not in page(api, run)
    assert project.tackroom("runs", "agreement", "last", "--json").json == found

    project.matrix(60, optional_eval=RUBRIC | {"rubric": "Be strict."})
    model.judge = judging(is_good)
    regrade = regrade_of(project, run)
    for each in (regrade, regrade_of(project, regrade)):
        after = agreement(api, each)
        assert (after["basis"], after["drawn_in"], after["labelled"]) == ("source", run.pk, 30)
        assert (after["agreement"], after["kappa"], after["judge_pass_rate"]) == (1, 1, 0.5)
        assert after["interval"] == approx(found["interval"]) and "flatters" in page(api, each)

    review(regrade, 29, is_good)
    fresh = agreement(api, regrade)
    assert (fresh["basis"], fresh["drawn_in"]) == ("drawn", regrade.pk) and fresh["labelled"] > 40


@pytest.mark.lengthy
def test_chosen_labels_are_listed_and_count_only_once_every_trial_has_one(api, project, model):
    project.matrix(5, optional_eval=RUBRIC)
    model.agent, model.judge = "yes <b>\x1b[2J", judging(lambda number: number != 4)
    run = run_of(project)
    first = run.trials.get(case="ask[v0]")
    label(first, False, note="<i>Too vague.")
    found = agreement(api, run)
    assert (found["labelled"], found["chosen"], found["labels_needed"], found["agreement"]) == (0, 1, 4, None)
    assert found["summary"].endswith("not drawn at random from this run, so it needs 4 more from review.")
    (only,) = found["disagreements"]
    assert {
        "trial_id": first.public_id,
        "task": "Task 0.",
        "answer": "yes <b>\x1b[2J",
        "judge_verdict": "pass",
        "judge_reason": "About 0.",
        "label": "fail",
        "note": "<i>Too vague.",
        "is_in_sample": False,
    }.items() <= only.items()
    shown = page(api, run)
    assert "&lt;i&gt;Too vague." in shown and "yes &lt;b&gt;" in shown
    for address in (f"/trials/{first.public_id}", f"/runs/{run.pk}/review", f"/runs/{run.pk}/rubric"):
        assert f'href="{address}"' in shown
    printed = project.tackroom("runs", "agreement", run.pk).out
    assert "note: <i>Too vague." in printed and "\x1b" not in printed

    label_all(run, lambda number: number > 1)
    found = agreement(api, run)
    assert (found["basis"], found["labelled"], found["chosen"], found["agreement"]) == ("all", 5, 0, 0.4)
    assert found["summary"].startswith("The judge is too lenient. With the judge, 80% of the trials pass.")
    assert found["interval"] == [0.6, 0.6] and found["false_pass_rate"] == 1
    assert [each["case"] for each in found["disagreements"]] == ["ask[v0]", "ask[v1]", "ask[v4]"]
    assert [each["case"] for each in agreement(api, run, "?offset=1&limit=1")["disagreements"]] == ["ask[v1]"]
    assert "ask[v4]" in page(api, run, "?offset=40")
    assert "Corrected pass rate  60%" in project.tackroom("runs", "agreement", run.pk).out


def test_it_asks_for_no_more_labels_than_there_are_answers(api, project):
    project.matrix(2, optional_eval=RUBRIC)
    run = run_of(project, "--repeat", 3)
    for needed in (2, 1):
        assert agreement(api, run)["labels_needed"] == needed
        review(run, 1, bool)
    found = agreement(api, run)
    assert (found["labels_needed"], found["labelled"], found["agreement"]) == (0, 6, 0.5)


def test_failed_checks_stay_fails_and_what_was_not_judged_is_named(api, project, model):
    project.matrix(7, optional_eval=RUBRIC)
    project.scenario("plain", description="Task 99")
    answers = {0: "no", 1: "no", 2: "", 3: fails(400)}
    model.agent = lambda request: answers.get(number_in(request.last), "yes")
    model.judge = judging(lambda number: number not in (1, 4))
    run = run_of(project)
    for trial in run.trials.exclude(judge_passed=None):
        label(trial, True)
    found = agreement(api, run)
    assert found["left_out"] == {"errors": 1, "skipped": 0, "unfinished": 0, "unjudged": 1}
    assert (found["judged"], found["failed_anyway"], found["agreement"]) == (5, 3, 0.6)
    assert (found["judge_pass_rate"], found["corrected_pass_rate"]) == approx((2 / 6, 3 / 6))
    assert [each["can_pass"] for each in found["disagreements"]] == [False, True]
    assert "Left out of the pass rates: 1 error and 1 unjudged trial." in found["notes"]


def test_a_judge_that_cannot_fail_is_said_to_be_so(api, project):
    project.matrix(3, optional_eval={"rubric": "Is it right?"})
    run = run_of(project)
    label_all(run, lambda number: True)
    found = agreement(api, run)
    assert (found["can_fail"], found["agreement"], found["kappa"]) == (False, 1, None)
    assert "cannot fail an answer" in page(api, run) and "undefined" in page(api, run)


@pytest.mark.lengthy
def test_a_run_with_no_verdicts_or_that_is_still_going_has_no_figures(api, project):
    project.matrix(2)
    unjudged = run_of(project)
    label_all(unjudged, bool)
    found = agreement(api, unjudged)
    assert [found[name] for name in (*ESTIMATES, "judge_pass_rate", "judge_standing")] == [None] * 8
    assert "no judge to check" in page(api, unjudged)
    assert "no judge to check" in project.tackroom("runs", "agreement", "last").out

    project.matrix(2, optional_eval=RUBRIC)
    run = run_of(project)
    assert agreement(api, run)["agreement"] == 0.5
    Run.objects.filter(pk=run.pk).update(status="running", worked_by="workers")
    assert agreement(api, run)["agreement"] is None and "still going" in page(api, run)


@pytest.mark.lengthy
def test_each_criterion_pack_and_rubric_has_its_own_figures(api, project, model):
    criteria = {name: {"rubric": name.upper(), "min_score": 0.5} for name in ("kind", "exact")}
    project.matrix(4, optional_eval={"criteria": criteria})
    project.matrix(2, agent="tutor", optional_eval=RUBRIC)
    model.agent = lambda request: f"yes, {len(model.requests)}"
    strict = judging(lambda number: number < 2)
    model.judge = lambda request: (strict if "EXACT" in request.last else judging(lambda _: True))(request)
    run = run_of(project)
    label_all(run, lambda number: number < 3)
    for trial in run.trials.filter(pack_run__pack__agent_id="clerk"):
        label(trial, number_of(trial) < 1, criterion="exact")
    found = agreement(api, run)

    def rates(part):
        return part["agreement"], part["judge_pass_rate"], part["corrected_pass_rate"]

    assert {each["criterion"]: rates(each) for each in found["criteria"]} == {
        "exact": (0.75, 0.5, 0.25),
        "kind": (None, 1, None),
    }
    assert {each["pack"]: rates(each) for each in found["packs"]} == {
        "clerk": (0.75, 0.5, 0.75),
        "tutor": (1, 1, 1),
    }
    assert [(each["scenarios"], each["agreed"]) for each in found["rubrics"]] == [
        ([{"pack": "clerk", "id": "ask"}], 3),
        ([{"pack": "tutor", "id": "ask"}], 2),
    ]
    assert [(each["case"], each["criterion"]) for each in found["disagreements"]] == [
        ("ask[v1]", "exact"),
        ("ask[v2]", None),
    ]
    assert f"/runs/{run.pk}/review?criterion=kind" in page(api, run)
    assert "needs 4 more labels" in project.tackroom("runs", "agreement", "last").out


def test_an_imported_run_is_checked_without_its_rubric(api, project):
    entries = [
        scored_entry("a", "fail", criteria={"kind": criterion(0.2)}, output_excerpt="A"),
        scored_entry("b", "fail", [check("regex", False)], {"kind": criterion(0.2)}, output_excerpt="B"),
        scored_entry("c", criteria={"kind": criterion(1)}, output_excerpt="C"),
    ]
    project.write("report.json", json.dumps({"kind": "user", "results": entries}))
    assert project.tackroom("runs", "import", "report.json", "--model", "openai/tested").code == 0
    run = Run.objects.get()
    for trial in run.trials.all():
        label(trial, True)
    found = agreement(api, run)
    assert (found["judge_pass_rate"], found["corrected_pass_rate"]) == approx((1 / 3, 2 / 3))
    assert "agreed with people on 1 of 3" in strip_tags(page(api, run))
