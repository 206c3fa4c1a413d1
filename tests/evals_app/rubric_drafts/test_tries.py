import pytest

from evals_app.history.prune import prune_run
from evals_app.models import Run, Trial
from evals_app.models.rubric_drafts import RubricDraft
from evals_app.rubric_drafts import tries
from evals_app.rubric_drafts.fields import MAX_RUBRIC_CHARACTERS
from tests.evals_app.rubric_drafts.conftest import LENIENT, STRICT, judge
from tests.support.model_server import fails

pytestmark = pytest.mark.lengthy


def agreed(draft, key="agreement"):
    return [
        (each["before"]["agreed"], each["after"]["agreed"], each["after"]["labelled"]) for each in draft[key]
    ]


def test_a_try_judges_each_labelled_answer_once_and_shows_what_flipped_each_way(bench):
    bench.pack(6)
    bench.start(label=False, repeat=2)
    bench.label(bench.trials()[:4])
    draft = bench.tried(rubric=f"{STRICT} Fail a short one, for case {{n}} of {{total}}.")
    assert agreed(draft) == [(2, 3, 4)] and (len(bench.model.judged), bench.model.asked) == (4, [])
    flips = {each["case"]: (each["change"], each["after"]["reasons"]["judge"]) for each in draft["changes"]}
    rude, short = ("fixed", "It is rude."), ("broken", "It is short.")
    assert flips == {"ask[v0]": rude, "ask[v1]": short, "ask[v2]": rude}
    assert any("for case 3 of {total}" in request.last for request in bench.model.judged)
    assert draft["warnings"] == ["{total} matches no input of ask[v0], so the judge reads it as it is."]


def test_verdicts_that_cannot_have_changed_are_not_asked_for_again(bench):
    bench.pack()
    bench.start()
    assert agreed(bench.tried(min_score=0.9)) == [(2, 2, 4)] and not bench.model.requests
    criteria = [{"name": "polite", "rubric": STRICT, "min_score": 0.5}]
    bench.tried(criteria=criteria)
    again = bench.tried(criteria=criteria, min_score=0.6)
    bench.api.expect(200, "POST", f"/rubric-drafts/{again['id']}/save", {})
    run = bench.api.finish("/runs/" + bench.api.create(f"{bench.run}/regrade")["id"])
    assert (run["failed"], len(bench.model.requests)) == (2, 4)


def test_a_judge_that_errors_half_way_agrees_with_nothing_and_is_asked_only_about_the_rest(bench):
    bench.pack()
    bench.start()
    bench.model.judge = lambda request: fails(400) if "Yes" in request.last else judge(request)
    draft = bench.tried(judge_model="openai/strict")
    assert draft["agreement"][0]["after"] == {
        "labelled": 4,
        "agreed": 2,
        "passed_bad": 0,
        "failed_good": 0,
        "unjudged": 2,
    }
    page = bench.text(f"{bench.page}?draft={draft['id']}")
    assert "Not judged 2" in page and "scripted failure" in page and "better" not in page
    bench.model.judge = judge
    bench.model.requests.clear()
    assert agreed(bench.tried(judge_model="openai/strict")) == [(2, 4, 4)] and len(bench.model.requests) == 2


def test_labels_given_after_the_first_try_are_told_from_those_used_for_tuning(bench):
    bench.pack(6)
    bench.start(label=False)
    trials = bench.trials()
    bench.label(trials[:4])
    first = bench.tried(rubric=STRICT)
    assert first["fresh_agreement"] == [] and "flatters" in bench.text(f"{bench.page}?draft={first['id']}")
    bench.label(trials[4:])
    bench.label(trials[:1], note="Looked again.")
    assert "2 fresh answers have been labelled" in bench.text(f"{bench.page}?draft={first['id']}")
    assert agreed(bench.tried(rubric=STRICT), "fresh_agreement") == [(1, 2, 2)]
    assert bench.tried(rubric=f"{STRICT} Really.")["fresh_agreement"] == []
    listed = bench.text(bench.page)
    assert (
        "…Fail a rude answer. Really. openai/judge 6 of 6" in listed
        and "answer. openai/judge 4 of 4" in listed
    )


def test_labels_on_a_criterion_are_counted_apart(bench):
    bench.pack(criteria={"polite": {"rubric": LENIENT, "min_score": 0.5}})
    bench.start()
    bench.label(bench.trials()[:3], criterion="polite")
    draft = bench.tried(criteria=[{"name": "polite", "rubric": STRICT, "min_score": 0.5}])
    assert agreed(draft) == [(2, 4, 4), (1, 3, 3)]
    assert agreed(bench.tried(criteria=[])) == [(2, 2, 4)]


def test_an_answer_that_cannot_be_shown_as_it_was_is_not_judged(bench):
    bench.files.scenario(
        description="Task 1", turns=["Task 2"], optional_eval={"rubric": LENIENT, "reference": "Old"}
    )
    bench.start()
    prune_run(Run.objects.get())
    bench.files.scenario(
        description="Task 1", turns=["Task 2"], optional_eval={"rubric": LENIENT, "reference": "New"}
    )
    bench.api.sync()
    draft = bench.api.get(bench.begin(rubric=STRICT))
    assert (draft["status"], agreed(draft)) == ("finished", [(0, 0, 1)])
    assert "pruned" in draft["changes"][0]["after"]["error"] and "reference of ask" in draft["warnings"][0]


def test_a_try_is_no_run_to_anyone_else(bench, receiver):
    bench.pack(2)
    bench.start()
    bench.api.create("/webhooks", url=receiver.url, events=["run.finished"])
    draft = bench.begin(rubric=STRICT)
    run_id = RubricDraft.objects.get().run_id
    assert run_id[-7:] not in bench.text("/")
    bench.work(draft)
    assert [
        f"/runs/{run['id']}" for run in (*bench.api.get("/runs")["data"], bench.api.get("/runs/last"))
    ] == [bench.run] * 2
    bench.api.expect(404, "POST", f"/runs/{run_id}/review/next")
    assert set(Trial.objects.filter(run=run_id).values_list("answer_key", "judge_key")) == {("", "")}
    (webhook,) = bench.api.get("/webhooks")["data"]
    assert bench.api.get(f"/webhooks/{webhook['id']}/deliveries")["data"] == []
    assert run_id[-7:] not in bench.text(bench.run)
    assert run_id not in bench.files.tackroom("runs", "list").out


def test_a_try_shows_progress_and_can_be_cancelled(bench):
    bench.pack()
    bench.start()
    page = bench.send(bench.page, "try", rubric_text=STRICT).url
    assert "0 of 4 answers" in bench.text(page) and "No worker is alive" in bench.text(page)
    bench.send(page, "cancel")
    assert "agrees with 0 of 4 labels" in bench.text(page) and "The try was cancelled" in bench.text(page)


def test_what_cannot_be_tried_is_refused_with_the_reason(bench, monkeypatch):
    bench.pack()
    bench.start(label=False)

    def refusal(status, **fields):
        return str(bench.api.expect(status, "POST", f"{bench.run}/rubric-drafts", fields))

    assert "Review some first" in refusal(400, rubric=STRICT)
    bench.label(bench.trials())
    assert "just this rubric and judge" in refusal(400)
    assert "should look for" in refusal(400, rubric=" ")
    assert "at most" in refusal(400, rubric="x" * (MAX_RUBRIC_CHARACTERS + 1))
    assert "another criterion" in refusal(400, criteria=[{"name": "a", "rubric": "b"}] * 2)
    assert "not registered" in refusal(403, judge_model="local/some/model")
    page = bench.send(bench.page, "try", rubric_text="<b>Mine</b>", new_name="kind", new_min_score="2")
    assert "Its minimum score: must be 1 or less" in bench.text(page) and b"&lt;b&gt;Mine" in page.content
    monkeypatch.setattr(tries, "MAX_ANSWERS_TRIED", 3)
    draft = bench.api.get(bench.begin(rubric=STRICT))
    assert draft["answers"] == 3 and "Only the 3 answers" in draft["warnings"][0]
    Run.objects.update(worked_by="nobody")
    assert "history only" in refusal(409, rubric=STRICT)
