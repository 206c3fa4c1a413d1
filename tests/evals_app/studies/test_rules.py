"""A tolerance and limits mean the same from a flag, REST, a schedule and a form."""

import pytest

from evals_app.models import Run, Schedule, Study
from evals_app.studies.rules import GateRules
from evals_app.worker.schedules import fire_due_schedules
from harnesses_app.lib.validation import InvalidFields, parse
from tests.evals_app.studies.test_rounds import work_round
from tests.evals_app.worker.test_schedules import PAST


@pytest.fixture
def pinned(api, files, model):
    """Six cases that pass on every model but `new`, and on every prompt that does not ask for rhyme."""
    files.matrix(6)
    api.sync()
    model.agent = lambda request: (
        "no" if request.body["model"] == "new" or "rhyme" in request.system else "yes"
    )
    api.finish(run := api.run())
    api.expect(200, "POST", f"{run}/pin")
    return api


def decided():
    study = Study.objects.get()
    while study.is_active:
        work_round(study.pk)
        study.refresh_from_db()
    return study


def fire():
    Schedule.objects.update(next_at=PAST)
    fire_due_schedules()
    return Schedule.objects.get().problem


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ({"tolerance": "10%"}, {"tolerance": 0.1}),
        ({"tolerance": " 2.5 % "}, {"tolerance": 0.025}),
        ({"tolerance": ".1"}, {"tolerance": 0.1}),
        ({"max_cost_increase": "150%"}, {"max_cost_increase": 1.5}),
        ({"max_cost_increase": 1.5}, {"max_cost_increase": 1.5}),
        ({"max_latency_increase": 0}, {"max_latency_increase": 0}),
        ({"max_score_drop": 0.1}, {"max_score_drop": {"*": 0.1}}),
        ({"max_score_drop": {"tone": "5%"}}, {"max_score_drop": {"tone": 0.05}}),
    ],
)
def test_a_share_is_a_percentage_or_a_fraction(written, read):
    assert parse(GateRules, written).model_dump(exclude_defaults=True) == read


@pytest.mark.parametrize(
    "written",
    [
        *({"tolerance": value} for value in ("10", 10, "0%", "51%", "-1%", "nan", float("nan"), True, "ten")),
        *({"max_cost_increase": value} for value in ("20", -0.1, float("inf"), 10**400)),
        *({"max_score_drop": value} for value in ("100%", 1, 10**400, {"tone": None}, [0.1])),
    ],
)
def test_a_share_that_is_unclear_or_could_check_nothing_is_refused(written):
    with pytest.raises(InvalidFields, match=next(iter(written))):
        parse(GateRules, written)


@pytest.mark.lengthy
def test_a_schedule_with_a_tolerance_starts_a_comparison_in_place_of_a_run(pinned):
    pinned.create("/schedules", pack="clerk", cron="@daily", model="openai/new", tolerance="10%")
    assert fire() == ""
    assert "was still going" in fire()
    study = decided()
    assert (study.verdict, study.result["tolerance"]) == ("worse", 0.1)
    assert not Run.objects.filter(purpose="scheduled").exists()


@pytest.mark.lengthy
def test_a_schedules_limit_is_applied_to_its_run(pinned):
    pinned.create("/schedules", pack="clerk", cron="@daily", max_cost_increase="20%")
    assert fire() == ""
    study = decided()
    assert study.candidate_run.purpose == "scheduled"
    assert study.verdict == "incomplete" and "cost" in study.summary


def test_a_schedules_limit_is_checked_against_the_repeats_of_its_own_run(pinned):
    schedule = {"pack": "clerk", "cron": "@daily", "max_latency_increase": "50%"}
    schedule["scenarios"] = ["ask[v0]", "ask[v1]", "ask[v2]"]
    assert "too few trials" in pinned.expect(400, "POST", "/schedules", schedule)["error"]["message"]
    pinned.create("/schedules", **schedule, repeat=3)


def test_a_schedules_rules_need_a_baseline_when_it_is_saved_and_when_it_fires(pinned):
    pinned.create("/schedules", pack="clerk", cron="@daily", tolerance="10%")
    pinned.expect(200, "POST", "/runs/last/unpin")
    assert "clerk has none" in fire()
    refused = pinned.expect(400, "POST", "/schedules", {"pack": "clerk", "cron": "@daily", "tolerance": 0.1})
    assert refused["error"]["field"] == "tolerance"
    assert Run.objects.count() == 1


@pytest.mark.lengthy
def test_the_comparison_form_takes_a_tolerance_and_limits(pinned):
    form = {"action": "start", "baseline": "pinned", "tolerance": "30%", "max_latency_increase": "5000%"}
    refused = pinned.client.post("/comparisons", form | {"max_score_drop": "0.1, 0.2"})
    assert "Give each score one limit." in refused.text and 'value="30%"' in refused.text
    assert pinned.client.post("/comparisons", form).status_code == 303
    study = decided()
    assert (study.verdict, study.rules) == ("no_worse", {"tolerance": 0.3, "max_latency_increase": 50})


@pytest.mark.lengthy
def test_the_page_shows_the_evidence_and_goes_on_after_the_budget(pinned):
    path = pinned.client.post(
        "/comparisons", {"action": "start", "baseline": "pinned", "tolerance": "30%", "max_trials": 12}
    ).url
    assert '<progress id="toward-within"' in pinned.client.get(path).text
    assert decided().verdict == "incomplete" and "Go on" in pinned.client.get(path).text
    pinned.client.post(path, {"action": "resume", "max_trials": 500})
    assert decided().verdict == "no_worse" and "Go on" not in pinned.client.get(path).text


@pytest.mark.lengthy
def test_a_draft_is_tested_with_a_tolerance(pinned):
    pinned.create("/harnesses", name="shop", system_prompt="Be kind.")
    draft = {"name": "shop", "based_on": 1, "system_prompt": "Answer in rhyme.", "test_pack": "clerk"}
    pinned.client.post("/harnesses/shop/test", draft | {"test_tolerance": "10%"})
    study = decided()
    assert (study.verdict, study.result["tolerance"]) == ("worse", 0.1)
