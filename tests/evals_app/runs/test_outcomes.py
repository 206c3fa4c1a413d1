import os

import pytest

from evals_app.models import PackRun, PackVersion, Run, TrialDetail
from tests.support.model_server import Says, calls, chat, fails, hangs

ONLY_NEGATIVE = [{"type": "forbids_regex", "pattern": "NCT"}, {"type": "max_chars", "value": 100}]


def test_a_failure_prints_the_check_what_it_wanted_and_what_it_found(project, model):
    project.scenario("good")
    project.scenario("short", assertions=[{"type": "min_chars", "value": 50}])
    outcome = project.tackroom("--user-harness-run-all")
    assert outcome.code == 1 and "[OK] clerk/good pack=clerk (" in outcome.out
    assert (
        "[FAIL] clerk/short" in outcome.err
        and "min_chars: wanted at least 50 characters, found 3" in outcome.err
    )


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (" \n", "is empty"),
        ("\u200b \ufeff", "is empty"),
        (Says("", cut_off=True), "cut off"),
        (Says("It was", cut_off=True), "cut off"),
        (chat(content=None, refusal="No."), "refused"),
        (calls("anything"), "step limit of 2"),
    ],
)
@pytest.mark.parametrize("assertions", [ONLY_NEGATIVE, []])
def test_a_non_answer_fails_whatever_the_checks_say(project, model, reply, reason, assertions):
    project.agent(max_iterations=2)
    project.scenario(assertions=assertions)
    model.agent = reply
    outcome = project.run()
    assert (outcome.code, outcome.endings) == (1, [("fail", None)]) and reason in outcome.result["error"]


def test_relaxations_are_named(project, model):
    project.scenario(assertions=[], allow_truncated=True)
    model.agent = Says("It was", cut_off=True)
    outcome = project.run()
    assert outcome.code == 0 and outcome.err.count("Relaxed:") == 2
    assert {relaxation["kind"] for relaxation in outcome.json["relaxations"]} == {
        "no_checks",
        "allow_truncated",
    }
    model.agent = Says("", cut_off=True)
    assert project.run().code == 1


@pytest.mark.lengthy
def test_missing_credentials_are_never_green_unless_forgiven_and_something_ran(project):
    project.agent("keyless", type="huggingface")
    project.scenario(agent="keyless")
    outcome = project.run("--allow-skips")
    assert (outcome.code, outcome.endings) == (
        3,
        [("skip", "no_credentials")],
    ) and "HF_TOKEN" in outcome.result["error"]
    project.scenario()
    assert project.run().code == 3
    outcome = project.run("--allow-skips")
    assert (outcome.code, outcome.json["relaxations"][0]["kind"]) == (0, "allow_skips")


def test_one_filtered_prompt_does_not_stop_the_rest(project, model):
    project.matrix(3)
    model.script = ["yes", fails(400, code="content_filter")]
    outcome = project.run("--concurrency", 1)
    assert (outcome.code, outcome.endings) == (
        3,
        [("pass", None), ("error", "content_filtered"), ("pass", None)],
    )
    assert outcome.results[1]["status"] == "fail" and len(model.requests) == 3


@pytest.mark.parametrize(
    "refusal", [fails(401), fails(429, type="insufficient_quota"), fails(429, {"Retry-After": "86400"})]
)
@pytest.mark.lengthy
def test_a_refused_key_or_spent_quota_stops_that_provider_until_a_retry(project, model, refusal):
    project.matrix(30)
    project.agent("other", type="anthropic")
    project.scenario(agent="other")
    model.agent = lambda request: "yes" if request.path.endswith("messages") else refusal
    outcome = project.run("--concurrency", 2)
    assert (outcome.code, outcome.json["errors"], outcome.json["passed"]) == (3, 30, 1) and len(
        model.requests
    ) <= 3
    model.agent = "yes"
    assert project.tackroom("runs", "retry", "last").code == 0


@pytest.mark.lengthy
def test_the_packs_timeout_is_enforced_and_the_flag_wins(project, model):
    project.scenario()
    project.write("harnesses/clerk/harness.yaml", {"defaults": {"timeout_s": 0.1}})
    model.script, model.agent = [hangs()], Says("yes", delay_s=0.2)
    assert project.run().endings == [("error", "timeout")]
    model.script = []
    assert project.run("--timeout", 60).code == 0


def test_no_retry_is_planned_past_the_timeout(project, model):
    project.scenario()
    model.agent = fails(429, {"Retry-After": "100"})
    assert project.run("--timeout", 50).endings == [("error", "rate_limited")] and len(model.requests) == 1


@pytest.mark.lengthy
def test_waiting_for_a_providers_slot_does_not_count_against_the_timeout(project, model):
    os.environ["TACKROOM_OPENAI_CONCURRENCY"] = "1"
    project.matrix(8)
    model.agent = Says("yes", delay_s=0.3)
    assert (project.run("--timeout", 2).code, model.most_in_flight) == (0, 1)


@pytest.mark.lengthy
def test_trials_run_as_concurrently_as_asked_and_each_repeat_is_a_call_of_its_own(project, model):
    project.scenario()
    model.script = [Says(text, delay_s=0.3) for text in ["yes", "no"] * 4]
    outcome = project.run("--repeat", 8, "--concurrency", 4)
    assert (outcome.json["passed"], model.most_in_flight) == (4, 4)
    assert [entry["repeat"] for entry in outcome.results] == list(range(1, 9))


@pytest.mark.lengthy
def test_a_pattern_that_runs_out_of_time_is_an_error(project, model):
    project.scenario(assertions=[{"type": "forbids_regex", "pattern": "^(a|aa)+$"}])
    model.agent = "a" * 100 + "!"
    assert project.run().endings == [("error", "regex_timeout")]


def test_fail_fast_skips_what_it_does_not_reach(project, model):
    project.matrix(10)
    model.script = ["yes", "no"]
    outcome = project.run("--harness-fail-fast", "--concurrency", 1)
    assert (outcome.code, outcome.endings) == (
        1,
        [("pass", None), ("fail", None), *[("skip", "fail_fast")] * 8],
    )
    assert len(model.requests) == 2


def test_a_run_past_the_trial_limit_is_refused(project):
    project.matrix(21)
    assert "over the limit of 200,000" in project.run("--repeat", 10_000).err and not Run.objects.exists()


def test_cost_is_priced_per_trial_with_the_judge_apart(project):
    project.agent(model="gpt-4o-mini")
    project.scenario(optional_eval={"rubric": "Fine."})
    outcome = project.run("--judge-model", "openai/unlisted")
    assert outcome.result["usage"]["cost_usd"] > 0 and outcome.result["judge_usage"]["cost_usd"] is None
    assert "Judge: 100 tokens in, 10 out, cost unknown" in outcome.err


def test_what_is_stored_is_frozen_and_holds_no_key(project, model):
    project.scenario()
    model.agent = f"yes {model.key}"
    project.run()
    project.run()
    project.scenario(description="Changed")
    assert PackVersion.objects.count() == 1
    assert project.tackroom("runs", "show", "last", "--json").result["scenario_id"] == "ask"
    stored = [list(table.objects.values()) for table in (Run, PackRun, PackVersion, TrialDetail)]
    assert "Task ask" in str(stored) and model.key not in str(stored)


def test_tool_arguments_too_deep_to_store_go_back_to_the_model(project, model):
    project.scenario()
    model.script = [Says(None, [("c", "any", '{"a": ' * 300 + "1" + "}" * 300)])]
    assert project.run().endings == [("pass", None)] and "must be one JSON object" in model.requests[1].last
