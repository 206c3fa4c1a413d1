"""A comparison's page starts with the cases that fell most, and shows their answers."""

import json
from collections import Counter

import pytest

from evals_app.runs.executor import StopFlags
from evals_app.worker.run_pool import _work_or_fail
from tests.evals_app.studies.test_resume import page, start

pytestmark = pytest.mark.lengthy


def largest_drops(api, **options):
    api.sync()
    path = start(api, **options)
    while api.get(path)["status"] == "running":
        _work_or_fail(path.rpartition("/")[2], StopFlags())
    shown = page(api, path)
    assert shown.select_one(".case").find_parent("section")["id"] == "largest-drops"
    names = [each.text for each in shown.select(".case .row b")]
    assert len(names) == len(set(names))
    return [
        [each.text for each in case.select(".row b, pre")] for case in shown.select("#largest-drops .case")
    ]


@pytest.mark.parametrize("gate", [{"repeat": 4}, {"tolerance": "10%", "max_trials": 24}], ids=str)
def test_the_largest_drop_is_first_whatever_the_gate_made_of_it(api, files, model, gate):
    files.matrix(3)
    asked = Counter()

    def reply(request):
        task, is_new = request.last[:6], request.body["model"] == "new"
        asked[task, is_new] += 1
        slips = task == "Task 2" or (task == "Task 0" and asked[task, is_new] == 1)
        return f"no to {task}" if is_new and slips else "yes"

    model.agent = reply
    drops = largest_drops(api, **gate)
    assert drops == [["ask[v2]", "yes", "no to Task 2"], ["ask[v0]", "yes", "no to Task 0"]]


def test_cases_that_still_pass_are_ranked_by_the_fall_of_their_score(api, files, model):
    files.matrix(3, optional_eval={"rubric": "Kind."})
    model.agent = lambda request: f"yes, {request.last[:6]}" if request.body["model"] == "new" else "yes"
    scores = {"yes, Task 0": 0.7, "yes, Task 1": 0.2}

    def judge(request):
        score = next((score for answer, score in scores.items() if answer in request.last), 0.9)
        return json.dumps({"score": score, "verdict": "Hm."})

    model.judge = judge
    assert largest_drops(api, repeat=1) == [
        ["ask[v1]", "yes", "yes, Task 1"],
        ["ask[v0]", "yes", "yes, Task 0"],
    ]
