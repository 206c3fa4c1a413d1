"""retry, regrade and the statistics that they must not distort."""

import os
import shlex

import pytest

from tests.support.model_server import fails

RUBRIC = {"rubric": "Be right.", "min_score": 0.5}


def stats(project, *flags):
    return project.tackroom("stats", "--json", *flags).json


def test_retry_redoes_only_errors_and_reports_the_whole_run(project, model):
    project.matrix(3)
    model.script = ["yes", "no", fails(400)]
    first = project.run("--concurrency", 1)
    second = project.tackroom("runs", "retry", first.json["run_id"], "--json")
    assert (second.code, [outcome for outcome, _ in second.endings]) == (1, ["pass", "fail", "pass"])
    assert (
        len(model.requests) == 4 and second.json["run_id"] == first.json["run_id"] and "[FAIL]" in second.err
    )
    retried = stats(project)["clerk::ask[v2]"]
    assert (retried["runs"], retried["errors"], retried["rolling_outcomes"]) == (1, 0, ["pass"])
    assert (
        project.tackroom("runs", "list", "--json").json[0].items()
        >= {"passed": 2, "errors": 0, "status": "finished"}.items()
    )


@pytest.mark.lengthy
def test_the_list_of_runs_has_each_ones_harness_cost_and_time(project, model):
    project.scenario()
    project.agent("porter")
    project.scenario(agent="porter")
    report = project.run("--model", "openai/gpt-6-luna").json
    (row,) = project.tackroom("runs", "list", "--json").json
    assert row["harnesses"] == ["base@1"]
    assert row["cost_usd"] == pytest.approx(report["usage"]["cost_usd"]) and row["cost_usd"] > 0
    assert row["median_ms"] == sum(result["duration_ms"] for result in report["results"]) / 2
    assert "Harnesses  Cost" in project.tackroom("runs", "list").out


def test_retry_asks_only_the_judge_when_only_it_failed(project, model):
    project.scenario(optional_eval=RUBRIC)
    model.script = ["yes, first answer", "unreadable", "unreadable"]
    assert project.run().code == 3
    result = project.tackroom("runs", "retry", "last", "--json").result
    assert (result["outcome"], result["output_excerpt"], len(model.asked)) == ("pass", "yes, first answer", 1)
    assert (result["usage"]["output_tokens"], result["judge_usage"]["output_tokens"]) == (10, 30)


def test_resume_leaves_errors_alone(project, model):
    project.scenario()
    model.script = [fails(400)]
    project.run()
    outcome = project.tackroom("runs", "resume", "last")
    assert (outcome.code, len(model.requests)) == (3, 1) and "runs retry" in outcome.out


def test_regrade_applies_current_checks_to_each_stored_answer(project, model):
    project.scenario()
    model.script = ["yes", "no"]
    first = project.run("--repeat", 2, "--concurrency", 1)
    project.scenario(assertions=[{"type": "regex", "pattern": "^no$"}], optional_eval=RUBRIC)
    second = project.tackroom("runs", "regrade", "last", "--json")
    assert [outcome for outcome, _ in second.endings] == ["fail", "pass"] and second.code == 1
    assert (len(model.asked), len(model.judged), second.json["usage"]["output_tokens"]) == (2, 2, 0)
    assert project.tackroom("runs", "show", first.json["run_id"], "--json").results == first.results
    assert stats(project)["clerk::ask"]["runs"] == 2


def test_regrade_never_grades_an_answer_to_another_task_nor_calls_the_agent(project, model):
    project.write("harnesses/clerk/notes.txt", "before")
    project.scenario("changed", fixtures=["../notes.txt"])
    project.scenario("kept")
    project.run()
    project.write("harnesses/clerk/notes.txt", "after")
    project.scenario("new")
    for action in ("regrade", "retry"):
        outcome = project.tackroom("runs", action, "last", "--json")
        assert (outcome.code, outcome.endings) == (
            3,
            [("skip", "task_changed"), ("pass", None), ("skip", "no_answer")],
        )
    assert len(model.requests) == 2


def test_a_retry_of_a_regrade_says_why_a_skip_stays_and_what_to_run(project, model):
    project.scenario(description="{n}", inputs={"matrix": [{"n": 1}, {"n": 2}]})
    project.run()
    project.scenario(description="{n}", inputs={"matrix": [{"n": 1}, {"n": 3}]})
    project.tackroom("runs", "regrade", "last")
    outcome = project.tackroom("runs", "retry", "last", "--json")
    (warning,) = outcome.json["warnings"]
    assert "cannot redo 1 skipped trial" in warning and warning in outcome.err
    assert "no errors or skips" not in outcome.err and "runs retry" not in outcome.err
    command = outcome.err.partition("For the missing answers: tackroom run")[2].splitlines()[0]
    assert project.run(*shlex.split(command)).result["scenario_id"] == "ask[variant_2]"


def test_regrade_needs_a_valid_pack_and_can_be_told_where_it_went(project):
    path = project.scenario()
    project.run()
    (project.folder / "harnesses").rename("moved")
    assert "--harness-dir" in project.tackroom("runs", "regrade", "last").err
    assert project.tackroom("runs", "regrade", "last", "--harness-dir", "moved").code == 0
    project.write(f"moved/clerk/scenarios/{path.name}", "description: [")
    assert project.tackroom("runs", "regrade", "last").code == 2


def test_unknown_runs(project):
    assert "no runs yet" in project.tackroom("runs", "show", "last").err
    assert project.tackroom("runs", "retry", "run_0").code == 2


def test_stats_keep_lifetime_totals_and_a_window_with_errors_apart(project, model):
    project.scenario()
    model.script = ["no"] * 10 + ["yes"] * 14 + [fails(400)]
    project.run("--repeat", 25, "--concurrency", 1)
    entry = stats(project)["clerk::ask"]
    assert (
        entry.items()
        >= {"runs": 24, "passes": 14, "failures": 10, "errors": 1, "harness_pack": "clerk"}.items()
    )
    assert (entry["rolling_runs"], entry["rolling_passes"], entry["rolling_errors"]) == (19, 14, 1)
    assert (entry["last_status"], entry["last_outcome"]) == ("fail", "error")
    assert "14/19 74%" in project.tackroom("stats").out


def test_stats_are_kept_per_model_and_can_be_switched_off(project, model):
    project.scenario()
    model.script = ["no"]
    project.run("--model", "worse")
    project.run()
    os.environ["AGENTIC_USER_HARNESS_RECORD_STATS"] = "0"
    project.run()
    entry = stats(project)["clerk::ask"]
    assert entry["runs"] == 2 and {name: own["passes"] for name, own in entry["models"].items()} == {
        "openai/tested": 1,
        "openai/worse": 0,
    }
    assert stats(project, "--model", "openai/worse")["clerk::ask"]["runs"] == 1


def test_an_agent_that_lost_its_credentials_does_not_look_healthy(project):
    project.agent(type="anthropic")
    project.scenario()
    project.run()
    del os.environ["ANTHROPIC_API_KEY"]
    project.run()
    assert stats(project)["clerk::ask"].items() >= {"last_status": "skip", "runs": 1, "skips": 1}.items()
