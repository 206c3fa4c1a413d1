"""The review page, and the label controls beside a trial."""

import re

import pytest
from bs4 import BeautifulSoup
from django.test import Client

from evals_app.history.prune import prune_run
from evals_app.models import Label, Run
from tests.support.forms import read_form
from tests.support.labels import CRITERIA, RUBRIC, judged_run, run_of
from tests.support.model_server import calls


def text_of(response, selector="main"):
    return " ".join(BeautifulSoup(response.content, "html.parser").select_one(selector).text.split())


def press(client, path, action, **more):
    address, fields = read_form(client, path, action)
    return client.post(address, fields | {"action": action} | more, follow=True)


def shown(client, path):
    return read_form(client, path, "label")[1]["trial"]


def test_the_judge_is_hidden_until_the_label_is_given(api, project, model):
    path = f"/runs/{judged_run(project, model, 1, judge_fails=[0]).pk}/review"
    before = api.client.get(path)
    assert all(part in text_of(before) for part in ("Task 0.", "yes 0", "It is polite.", "needs 1 more"))
    assert not any(secret in before.text for secret in ("own reason", "0.125", "0.12", "badge", "/trials/"))
    after = press(api.client, path, "label", verdict="pass", note="<b>Fine</b>")
    assert text_of(after, "#last").startswith("You labelled the last answer pass. The judge said fail.")
    assert "Every answer has a label" in text_of(after) and Label.objects.get().note == "<b>Fine</b>"


@pytest.mark.lengthy
def test_no_byte_of_an_unlabelled_answers_page_or_draw_depends_on_the_judge(api, project, model):
    def without_ids(text):
        return re.sub(r'(run|trial|form)_\w+|Run \w+|name="csrf\w+" value="\w+"', "", text)

    seen = []
    for judge_fails in ([], [0]):
        run = judged_run(project, model, 1, judge_fails=judge_fails, rubric=CRITERIA)
        drawn = api.expect(200, "POST", f"/runs/{run.pk}/review/next", {})
        run.review_draws.all().delete()
        pages = [api.client.get(f"/runs/{run.pk}/review?criterion={name}").text for name in ("", "kind")]
        assert run.failed == len(judge_fails) and all("yes 0" in page for page in pages)
        event_types = [event["type"] for event in drawn.pop("events")]
        seen.append([*map(without_ids, [*pages, str(drawn)]), event_types])
    assert seen[0] == seen[1]


def test_review_never_asks_for_more_labels_than_there_are_answers(api, project, model):
    path = f"/runs/{judged_run(project, model, 2, '--repeat', 3).pk}/review"
    assert "needs 2 more" in text_of(api.client.get(path), "#progress")
    assert "needs 1 more" in text_of(press(api.client, path, "label", verdict="pass"), "#progress")


@pytest.mark.lengthy
def test_a_reload_keeps_its_answer_and_another_browser_gets_another(api, project, model):
    path = f"/runs/{judged_run(project, model, 2).pk}/review"
    assert shown(api.client, path) == shown(api.client, path) != shown(Client(), path)
    assert "Other reviewers have 2 answers open" in text_of(Client().get(path))


@pytest.mark.lengthy
def test_undo_goes_back_through_labels_and_skips(api, project, model):
    path, client = f"/runs/{judged_run(project, model, 3).pk}/review", api.client
    first = shown(client, path)
    address, fields = read_form(client, path, "label")
    for _ in range(2):
        client.post(address, fields | {"verdict": "fail", "note": "Curt."})
    second = shown(client, path)
    assert "judge" not in text_of(press(client, path, "skip"), "#last")
    press(client, path, "undo")
    assert shown(client, path) == second
    press(client, path, "undo")
    assert shown(client, path) == first and Label.objects.get().undone_at
    assert text_of(client.get(path), "#note") == "Curt."
    for _ in range(3):
        ending = press(client, path, "skip")
    assert "Review 3 skipped answers" in text_of(ending, "#ending")
    press(client, path, "put_back")
    assert shown(client, path) == first


def test_a_stale_tab_cannot_label_an_answer_that_it_did_not_show(api, project, model):
    run = judged_run(project, model, 1)
    paths = (f"/runs/{run.pk}/review", f"/trials/{run.trials.get().public_id}/labels")
    forms = [read_form(api.client, path, "label") for path in paths]
    run.trials.update(answer_key="1" * 32)
    for address, fields in forms:
        refused = text_of(api.client.post(address, fields | {"verdict": "pass", "note": "Kept."}))
        assert "replaced the answer that you read" in refused and "Kept." in refused
    assert not Label.objects.exists()


def test_review_shows_turns_and_tool_calls_and_the_answer_once(api, project, model):
    tool = {"name": "look_up", "description": "Finds it.", "returns": "It is late."}
    history = [{"role": "user", "content": "Hello there"}, {"role": "assistant", "content": "Good day"}]
    project.scenario(tools=[tool], history=history, turns=[{"say": "Sure?"}])
    model.script = [calls("look_up"), "At first", "yes, finally"]
    run = run_of(project)
    page = api.client.get(path := f"/runs/{run.pk}/review")
    task = text_of(page, "#task") + text_of(page, "#steps")
    assert all(
        part in task for part in ("Good day", "Task ask", "look_up", "It is late.", "At first", "Sure?")
    )
    assert "finally" not in task and "No judge scored this run" in text_of(page)
    prune_run(run)
    task = text_of(api.client.get(path))
    assert all(part in task for part in ("Good day", "Task ask", "Sure?", "pruned"))


@pytest.mark.lengthy
def test_one_criterion_is_reviewed_alone(api, project, model):
    path = f"/runs/{judged_run(project, model, 1, rubric=CRITERIA).pk}/review?criterion="
    assert text_of(api.client.get(path + "kind"), "#rubric") == "Rubric kindIt is kind."
    assert "The judge agreed." in text_of(press(api.client, path + "kind", "label", verdict="pass"))
    assert Label.objects.get().criterion == "kind" and api.client.get(path + "nice").status_code == 400


def test_a_run_that_is_still_going_says_when_review_starts(api, project, model):
    run = judged_run(project, model, 1, rubric=RUBRIC)
    Run.objects.update(status=Run.Status.RUNNING, worked_by=Run.WorkedBy.WORKERS)
    assert (
        "still going" in text_of(api.client.get(f"/runs/{run.pk}/review")) and not run.review_draws.exists()
    )


def test_the_controls_beside_a_trial_label_and_undo(api, project, model):
    path = f"/trials/{judged_run(project, model, 1).trials.get().public_id}/labels"
    client = Client(headers={"HX-Request": "true"})
    labelled = press(client, path, "label", verdict="fail", note="<i>Curt</i>")
    assert "by local user, just now" in text_of(labelled, "#labels") and "&lt;i&gt;Curt" in labelled.text
    assert "Undone by local user" in text_of(press(client, path, "undo"), "#labels")
