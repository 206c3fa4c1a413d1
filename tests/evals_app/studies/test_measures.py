"""Scores, cost and latency in a comparison, and the limits on them."""

import json
from itertools import cycle
from pathlib import Path
from xml.etree import ElementTree

import pytest

from evals_app.models import Trial, TrialDetail
from evals_app.reports.comparisons import comparison_junit, comparison_lines, comparison_markdown
from tests.support.model_server import Says

pytestmark = pytest.mark.lengthy
RUBRIC = {"rubric": "Polite.", "min_score": 0.5}
NAMED = [{"type": "min_chars", "value": 1, "name": "length"}]


def compare(project, baseline, *more):
    return project.tackroom("compare", "--json", "--baseline", baseline, *more)


def judging(*scores):
    replies = cycle(json.dumps({"score": score, "verdict": "fine"}) for score in scores)
    return lambda request: next(replies)


def stored(project, *flags):
    return project.run("--repeat", 3, *flags).json


def measure(outcome, name):
    (found,) = (each for each in outcome.json["measures"] if each["name"] == name)
    return found


def red_tests():
    tests = ElementTree.parse("j.xml").iter("testcase")
    return [
        (test.get("name"), child.tag) for test in tests for child in test if child.tag in ("failure", "error")
    ]


def test_a_fallen_score_leads_the_headline_and_blocks_under_a_limit(project, model):
    project.matrix(3, optional_eval=RUBRIC)
    model.judge = judging(0.95)
    baseline = stored(project)
    model.judge = judging(0.72)
    shown = compare(project, baseline["run_id"])
    assert shown.code == 0 and shown.json["summary"].startswith('The score "judge" fell from 0.95 to 0.72')
    assert "No difference was found" not in shown.err
    assert "Score judge: 0.95 → 0.72, -0.23 (95% interval -0.23 to -0.23)" in shown.err

    flags = ["--max-score-drop", 0.1, "--junit", "j.xml", "--markdown", "m.md"]
    blocked = compare(project, baseline["report_path"], *flags)
    assert (blocked.code, blocked.json["verdict"]) == (1, "worse")
    assert (
        'worse: the score "judge" fell from 0.95 to 0.72, beyond the limit of 0.1.' in blocked.json["summary"]
    )
    assert red_tests() == [("verdict", "failure"), ("score judge", "failure")]
    # No case fails, so `explain` would have nothing to look for.
    blocked_by_run = compare(project, baseline["run_id"], *flags)
    assert blocked_by_run.code == 1 and "tackroom explain" not in blocked_by_run.err
    assert "| Score `judge` | 0.95 | 0.72 | -0.23" in Path("m.md").read_text()
    assert compare(project, baseline["run_id"], *flags, "--max-score-drop", "judge=0.3").code == 0


def test_a_drop_beyond_the_limit_that_may_be_noise_is_said_and_does_not_block(project, model):
    project.matrix(2, optional_eval=RUBRIC)
    baseline = stored(project)["run_id"]
    model.judge = judging(1, 1, 1, 0.5, 0.5, 0.6)
    outcome = compare(project, baseline, "--max-score-drop", 0.1)
    assert outcome.code == 0 and "beyond the limit of 0.1 but may be noise" in outcome.json["summary"]


@pytest.mark.parametrize("change", ["rubric", "judge", "judge of a report"])
def test_a_score_that_means_something_else_on_each_side_is_not_compared(project, model, change):
    project.matrix(2, optional_eval={"rubric": "Polite.", "min_score": 0})
    baseline = stored(project)["report_path" if "report" in change else "run_id"]
    flags = ["--judge-model", "openai/other"] if "judge" in change else []
    if change == "rubric":
        project.matrix(2, optional_eval={"rubric": "Rude.", "min_score": 0})
    model.judge = judging(0.1)
    outcome = compare(project, baseline, "--max-score-drop", "judge=0.1", *flags)
    assert (outcome.code, outcome.json["compared"], measure(outcome, "judge")["change"]) == (3, 2, None)
    assert "its rubric, judge or check differs" in outcome.json["summary"]


def test_the_general_limit_names_the_scores_that_it_could_not_check(project, model):
    project.matrix(2, optional_eval=RUBRIC)
    project.scenario("lone", assertions=NAMED)
    baseline = stored(project)["run_id"]
    outcome = compare(project, baseline, "--max-score-drop", 0.1)
    assert outcome.code == 0 and 'not applied to the score "length" (one case is too few' in outcome.err
    project.scenario("lone", assertions=[NAMED[0] | {"name": "size"}])
    assert "Score size: not compared, because only the candidate has it" in compare(project, baseline).err


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--max-score-drop", "lenght=0.1"], 'Did you mean "length"?'),
        (["--max-score-drop", "0.1", "--scenario", "plain"], "the baseline has none"),
        (["--max-cost-increase", "20%", "--scenario", "plain"], "only one case"),
        (["--max-latency-increase", "50%", "--repeat", 1], "Add cases or repeats"),
    ],
)
def test_a_limit_that_could_check_nothing_is_refused_before_any_call(project, model, flags, complaint):
    project.matrix(2, assertions=NAMED)
    project.scenario("plain")
    refused = compare(project, "current", *flags)
    assert refused.code == 2 and complaint in refused.err and not model.requests


def test_a_cost_beyond_its_limit_is_worse_and_an_unknown_one_is_incomplete(project, model):
    project.matrix(2)
    limit = ["--max-cost-increase", "20%", "--junit", "j.xml"]
    unknown = compare(project, "current", *limit)
    assert unknown.code == 3 and "because the baseline's cost is unknown" in unknown.json["summary"]
    assert red_tests() == [("verdict", "error"), ("cost", "error")]
    project.agent(price={"input": 0, "output": 0})
    free = stored(project)["run_id"]
    assert compare(project, free, *limit).code == 0
    project.agent(price={"input": 10, "output": 0})
    paid = stored(project)["run_id"]
    assert "worse: the cost rose from nothing" in compare(project, free, *limit).json["summary"]
    model.agent = Says("yes", input_tokens=150)
    assert (
        "worse: the cost rose by 50%, beyond the limit of 20%"
        in compare(project, paid, *limit).json["summary"]
    )


def set_times(run_id, agent_ms, judge_ms):
    Trial.objects.filter(run=run_id).update(duration_ms=agent_ms + judge_ms)
    for detail in TrialDetail.objects.filter(trial__run=run_id):
        detail.findings["answer"]["duration_ms"] = agent_ms
        detail.save()


def test_latency_is_the_agents_time_without_the_judges(project, model):
    project.matrix(2, optional_eval=RUBRIC)
    baseline, candidate = (stored(project)["run_id"] for _ in range(2))
    set_times(baseline, 1000, judge_ms=9000)
    set_times(candidate, 2000, judge_ms=9000)
    outcome = compare(project, baseline, "--candidate", candidate, "--max-latency-increase", "50%")
    assert outcome.code == 1 and "latency rose from 1,000 to 2,000 ms (+100%)" in outcome.json["summary"]


def test_a_report_without_times_or_costs_is_neither_quick_nor_free(project, model):
    project.matrix(3)
    kept = ("agent_provider_id", "scenario_id", "variant_id", "status", "timestamp", "assertion_results")
    results = [{key: entry[key] for key in kept} for entry in project.run().results]
    project.write("old.json", json.dumps({"results": results}))
    assert compare(project, "old.json").json["summary"].startswith("No difference was found")
    outcome = compare(project, "old.json", "--max-latency-increase", "50%")
    assert outcome.code == 3 and "the baseline's times are unknown" in outcome.json["summary"]


def test_old_results_render_and_the_largest_fits_in_a_comment_on_github(project, model):
    project.matrix(2, assertions=NAMED)
    result = compare(project, "current").json
    old = {key: value for key, value in result.items() if key != "measures"}
    assert "Median time" in comparison_markdown(old) and "Median time" in comparison_junit(old)
    assert any(line.startswith("Median time") for line in comparison_lines(old))

    case = result["cases"][0] | {"name": "n" * 500, "reason": "r" * 500, "is_blocking": True}
    states = ("regressed", "fixed", "drifted", "new", "removed", "lower", "cleared", "still_failing")
    result["cases"] = [case | {"state": state} for state in states] * 100
    result["measures"] = [result["measures"][0] | {"name": "@|" * 32}] * 1000
    markdown = comparison_markdown(result)
    assert markdown.startswith("## Tackroom:") and len(markdown) < 65_536 and "975 more" in markdown
