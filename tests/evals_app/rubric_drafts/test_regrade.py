import pytest

from evals_app.models import Run, StoredPack
from tests.evals_app.rubric_drafts.conftest import STRICT
from tests.support.forms import read_form
from tests.support.model_server import fails

pytestmark = pytest.mark.lengthy


def regraded(bench, source=None, **fields):
    return bench.api.finish("/runs/" + bench.api.create(f"{source or bench.run}/regrade", **fields)["id"])


def test_the_button_regrades_once_on_the_workers_and_never_calls_the_agent(bench):
    bench.pack()
    bench.start(label=False)
    bench.pack(rubric=STRICT)
    bench.api.sync()
    address, fields = read_form(bench.api.client, bench.run, "regrade")
    first, second = (bench.api.client.post(address, fields) for _ in range(2))
    assert first.url == second.url and Run.objects.get(purpose="regrade").worked_by == "workers"
    run = bench.api.finish(first.url)
    assert (run["passed"], run["failed"], len(bench.model.judged), bench.model.asked) == (2, 2, 4, [])


def test_it_says_beforehand_that_nothing_changed_and_what_would_be_skipped(bench):
    bench.pack()
    bench.start(label=False)
    assert "Nothing has changed" in bench.text(bench.send(bench.run, "regrade").url)
    assert bench.api.expect(200, "POST", f"{bench.run}/regrade", {"dry_run": True})["nothing_changed"]
    bench.pack(5, min_score=0.9)
    bench.api.sync()
    page = bench.text(bench.send(bench.run, "regrade").url)
    assert "4 cases will be graded with new" in page and "1 case will be skipped" in page
    assert Run.objects.count() == 1
    run = regraded(bench)
    assert (run["failed"], run["skipped"], bench.model.requests) == (4, 1, [])


def test_it_says_beforehand_that_trials_without_an_answer_will_be_skipped(bench):
    bench.pack(2)
    bench.model.script = [fails(400)]
    bench.start(label=False, concurrency=1)
    bench.pack(2, min_score=0.9)
    bench.api.sync()
    assert "1 trial of this run got no answer" in bench.text(bench.send(bench.run, "regrade").url)


def test_a_regrade_with_only_skips_ends_without_a_worker(bench):
    bench.files.scenario(description="Task 1")
    bench.start(label=False)
    bench.files.scenario(description="Task 2")
    bench.api.sync()
    run = bench.api.create(f"{bench.run}/regrade")
    assert (run["status"], run["result"]) == ("finished", "incomplete")


def test_the_runs_judge_stays_until_a_request_or_the_rubric_names_another(bench):
    bench.pack(2)
    bench.start(label=False)
    assert "has changed since" in regraded(bench)["warnings"][0] and not bench.model.requests
    assert regraded(bench, judge_model="strict")["failed"] == 1
    bench.pack(2, model="openai/strict")
    bench.api.sync()
    by_rubric = regraded(bench)
    assert by_rubric["failed"] == regraded(bench, f"/runs/{by_rubric['id']}")["failed"] == 1


def test_it_is_admitted_as_a_run_is(bench):
    bench.pack(1)
    bench.start(label=False)
    path = f"{bench.run}/regrade"
    first = bench.api.expect(201, "POST", path, {}, **{"Idempotency-Key": "k"})
    assert bench.api.expect(201, "POST", path, {}, **{"Idempotency-Key": "k"})["id"] == first["id"]
    assert "still going" in str(bench.api.expect(409, "POST", f"/runs/{first['id']}/regrade", {}))
    assert "not registered" in str(bench.api.expect(403, "POST", path, {"judge_model": "local/some/model"}))
    bench.api.expect(400, "POST", path, {"base_url": "http://127.0.0.1:1"})
    StoredPack.objects.update(current=None, source="")
    assert "only the history" in bench.text(bench.send(bench.run, "regrade").url)
    Run.objects.update(worked_by="nobody")
    assert "history only" in str(bench.api.expect(409, "POST", path, {}))
