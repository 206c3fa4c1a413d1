"""Finishing a comparison or an experiment, and what the pages offer where that cannot help."""

from html import unescape

import pytest
from bs4 import BeautifulSoup

from evals_app.models import Run, Study, Trial
from evals_app.reports.comparisons import sections
from evals_app.runs.executor import work_runs
from tests.evals_app.studies.test_rounds import work_round
from tests.support.forms import read_form
from tests.support.model_server import fails

NEW = "model=openai/new"
pytestmark = pytest.mark.lengthy


@pytest.fixture
def console(api, files):
    files.matrix(3)
    api.sync()
    return api


def on_new(**replies):
    """An agent that is right, except for these tasks on the new model."""

    def reply(request):
        own = replies.get(f"v{request.last.partition('Task ')[2][0]}", "yes")
        return "yes" if request.body["model"] != "new" else own() if callable(own) else own

    return reply


def work(path):
    study_id = path.rpartition("/")[2]
    while Study.objects.get(pk=study_id).is_active:
        work_round(study_id)
    return path


def start(api, **body):
    body = {"pack": "clerk", "baseline": "current", "candidate": NEW} | body
    return "/comparisons/" + api.create("/comparisons", **body)["id"]


def page(api, path):
    return BeautifulSoup(api.client.get(path).content, "html.parser")


def press(api, path, action, **typed):
    address, fields = read_form(api.client, path, action)
    return api.client.post(address, fields | typed)


def test_finishing_redoes_only_the_errors_and_rechecks_a_case_that_then_falls(console, model):
    unlucky = iter(["no"] * 3)
    model.agent = on_new(v0=fails(400), v1=lambda: next(unlucky, "yes"))
    path = work(start(console))
    assert console.get(path)["cleared"] == ["ask[v1]"] and console.get(path)["can_resume"]
    assert "runs the 3 trials" in page(console, path).find(id="finish").text
    run = f"/runs/{console.get(path)['candidate_run_id']}"
    assert page(console, run).find(id="study").a["href"] == path
    assert console.client.post(run, {"action": "retry"})["Location"] == path
    assert not Trial.objects.filter(outcome="").exists()

    model.agent, model.requests[:] = on_new(v0="no"), []
    press(console, path, "resume")
    found = console.get(work(path))
    assert (found["verdict"], found["regressed"], found["cleared"]) == ("worse", ["ask[v0]"], ["ask[v1]"])
    assert len(model.requests) == 3 + 20 and all("Task 0" in each.last for each in model.requests)
    console.expect(409, "POST", f"{path}/resume", {})


def test_a_suspect_keeps_its_recheck_when_its_first_trials_recover(console, model):
    first = iter(["no", fails(400), fails(400)])
    model.agent = on_new(v0=lambda: next(first, "no"))
    path = start(console)
    work_round(study_id := path.rpartition("/")[2])
    work_runs(list(Run.objects.filter(study=study_id, finished_at=None).order_by("pk")))
    console.expect(200, "POST", f"{path}/cancel")
    model.agent, model.requests[:] = "yes", []
    console.expect(200, "POST", f"{path}/resume", {})
    found = console.get(work(path))
    assert (found["verdict"], found["cases"][0]["candidate"]["passes"], len(model.requests)) == (
        "worse",
        2,
        2,
    )


def test_a_budget_that_ran_out_is_given_again_and_covers_the_rechecks(project, model):
    project.matrix(3)
    model.agent = on_new(v0="no")
    stopped = project.tackroom("compare", "--baseline", "current", "--candidate", NEW, "--max-trials", 12)
    assert stopped.code == 3 and "To go on: tackroom compare --resume" in stopped.out
    assert project.tackroom("compare", "--resume", "last").code == 3 and len(model.requests) == 24
    finished = project.tackroom("compare", "--resume", "last", "--max-trials", 100, "--json")
    assert (finished.code, finished.json["regressed"], len(model.requests)) == (1, ["ask[v0]"], 38)


def test_a_comparison_whose_command_was_killed_is_taken_over(console, model):
    path = start(console)
    for table in (Study, Run):
        table.objects.update(worked_by="cli", status="running")
    console.expect(200, "POST", f"{path}/resume", {})
    assert console.get(work(path))["verdict"] == "no_difference_found" and len(model.requests) == 18


def test_a_stored_side_with_errors_is_retried_on_its_own_page_and_then_counts(console, model):
    model.script = ["yes", fails(400)]
    baseline = console.finish(console.run(repeat=3))["id"]
    assert "only 8 of 9 graded" in page(console, f"/runs/{baseline}").text
    assert "1 error" in page(console, "/runs").text
    path = work(start(console, baseline=baseline[-7:]))
    shown = page(console, path)
    assert not shown.find(id="finish") and shown.find(id="next-steps").a["href"] == f"/runs/{baseline}"
    console.expect(409, "POST", f"{path}/resume", {})
    press(console, f"/runs/{baseline}", "retry")
    console.finish(f"/runs/{baseline}")
    model.requests.clear()
    press(console, path, "resume")
    assert console.get(path)["verdict"] == "no_difference_found" and not model.requests


def test_drift_leads_to_a_form_that_runs_both_sides(console, model):
    baseline = console.finish(console.run(repeat=5))["id"]
    model.agent = lambda request: "no" if "Task 0" in request.last else "yes"
    path = work(start(console, baseline=baseline, repeat=1))
    assert console.get(path)["verdict"] == "incomplete"
    form = page(console, path).find(id="next-steps").a["href"]
    again = work(press(console, form, "start")["Location"])
    assert console.get(again)["verdict"] == "no_difference_found"


def test_a_cancelled_experiment_is_finished(console, model):
    path = "/experiments/" + console.create("/experiments", pack="clerk", models=["a", "b"], repeat=1)["id"]
    work_runs([Run.objects.order_by("pk").first()])
    assert console.expect(200, "POST", f"{path}/cancel")["can_resume"]
    press(console, path, "resume")
    assert console.get(work(path))["verdict"] == "complete" and len(model.requests) == 6
    console.expect(409, "POST", f"{path}/resume", {})


def test_an_experiment_that_its_budget_stopped_is_finished_by_its_command(project, model):
    project.matrix(3)
    stopped = project.tackroom("experiment", "--model", "a", "--model", "b", "--max-trials", 10)
    assert stopped.code == 3 and "tackroom experiment --resume" in stopped.err
    assert project.tackroom("experiment", "--resume", "last", "--model", "c").code == 2
    assert project.tackroom("experiment", "--resume", "last").code == 0 and len(model.requests) == 18


def test_explain_asks_first_and_is_not_paid_for_twice(console, model):
    model.agent = on_new(v0="no")
    path = work(start(console))
    assert not page(console, path).find(attrs={"value": "explain"})
    assert "first round takes 20 trials" in page(console, f"{path}?explain=1").find(id="explain").text
    cancelled = press(console, f"{path}?explain=1", "explain")["Location"]
    press(console, cancelled, "cancel")
    assert "reached a verdict" not in page(console, path).text + page(console, cancelled).text
    found = work(press(console, cancelled, "explain")["Location"])
    assert page(console, path).select_one(".head .primary")["href"] == found
    assert console.client.post(path, {"action": "explain"})["Location"] == found


def test_pinning_some_cases_asks_first(console):
    run = console.finish(console.run(scenarios=["ask[v0]"]))["id"]
    asked = press(console, f"/runs/{run}", "pin")
    assert (
        "only 1 of the 3 cases" in asked.content.decode()
        and "Unpin" not in page(console, f"/runs/{run}").text
    )
    press(console, f"/runs/{run}", "pin", is_confirmed="yes")
    assert "Unpin" in page(console, f"/runs/{run}").text


def test_a_short_id_names_a_run_unless_two_share_it(console):
    run = console.finish(console.run())["id"]
    assert console.get(f"/runs/{run[-7:]}")["id"] == run
    twin = Run.objects.get()
    twin.pk = f"run_{'0' * 25}{run[-7:]}"
    twin.save()
    for typed, said in ((run[-7:], [run, twin.pk]), ("abcdef0", ["There is no run"])):
        refused = unescape(press(console, "/comparisons", "start", baseline=typed).content.decode())
        assert all(each in refused for each in said) and f'value="{typed}"' in refused
        assert "tackroom runs" not in refused


def test_titles_are_true_of_their_cases_and_a_broad_drop_leads_with_the_largest_fall():
    def case(name, state, *tallies):
        sides = ("baseline", "candidate", "baseline_recheck", "candidate_recheck")
        found = dict.fromkeys(sides) | {
            side: {"passes": passes, "trials": trials}
            for side, (passes, trials) in zip(sides, tallies, strict=False)
        }
        return found | {"name": name, "state": state, "is_blocking": False}

    cases = [
        case("flaky", "still_failing", (2, 3), (2, 3)),
        case("known", "still_failing", (0, 3), (0, 3)),
        case("slid", "still_failing", (2, 3), (1, 3)),
        case("fell twice", "cleared", (3, 3), (0, 3), (9, 10), (5, 10)),
        case("unlucky", "cleared", (3, 3), (1, 3), (9, 10), (9, 10)),
    ]
    found = sections({"verdict": "worse", "cases": cases})
    assert [(title, [each["name"] for each in listed]) for title, listed in found] == [
        ("Fell", ["fell twice", "slid"]),
        ("Still failing", ["known"]),
        ("Fell at first, but not on fresh trials", ["unlucky"]),
        ("Not always passing, but no lower than before", ["flaky"]),
    ]
