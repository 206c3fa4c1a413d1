import json
import os
import signal
from pathlib import Path

import pytest

from tests.support.model_server import Raw, fails, hangs
from tests.support.project import AGENT, finish
from tests.support.waiting import free_port, wait_for

GOOD = "It is on Thursday, because the scanners are being repaired."
KEYS = "provider_id tier status profile duration_ms error output_excerpt assertion_results eval timestamp"


def check(project, tier, *flags):
    return project.tackroom("health", "--harness-tier", tier, "--json", "--retries", 0, *flags)


def test_l0_calls_nothing_and_writes_the_originals_reports(project, model):
    project.agent()
    project.agent("speaker", type="tts")
    del os.environ["OPENAI_API_KEY"]
    outcome = project.tackroom("--harness-batch")
    assert outcome.code == 0 and "[OK] clerk tier=static profile=general (0ms)\n" in outcome.out
    assert model.requests == model.lookups == []
    (batch,), (own,) = (
        Path().glob("harness_runs/batch_*Z.json"),
        Path().glob("harness_runs/clerk/*Z_static.json"),
    )
    report = json.loads(batch.read_text())
    assert list(report)[:5] == ["timestamp", "count", "passed", "failed", "skipped"] and "kind" not in report
    assert report["passed"] == 2 and list(report["results"][0])[:10] == KEYS.split()
    assert json.loads(own.read_text()) == report["results"][0]


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"backstory": None}, 'needs "backstory"'),
        ({"type": "opnai"}, 'Did you mean "openai"'),
        ({"modle": "x"}, 'Did you mean "model"'),
        ({"harness_name": "nothing"}, "no harness named"),
    ],
)
@pytest.mark.parametrize("tier", ["l0", "l1", "l2"])
def test_a_faulty_entry_fails_every_tier_and_stops_no_other_agent(project, model, tier, fields, said):
    project.agent("broken", **fields)
    project.agent()
    model.agent = GOOD
    outcome = check(project, tier)
    broken, clerk = outcome.results
    assert (outcome.code, broken["status"], clerk["status"]) == (1, "fail", "pass")
    assert broken["error"].startswith("agent_providers/broken.yaml:") and said in broken["error"]


def test_an_id_cannot_lead_a_report_out_of_its_folder(project):
    project.write("agent_providers/all.yaml", {"providers": [AGENT | {"id": id} for id in ("..", "../up")]})
    assert check(project, "l0").code == 0
    assert (
        len(list(Path().glob("harness_runs/*/*_static.json")))
        == len(list(Path().rglob("*_static.json")))
        == 2
    )


def test_l1_needs_one_list_for_each_address_and_no_answer(project, model):
    project.agent()
    project.agent("second")
    project.agent("third", type="anthropic")
    assert check(project, "connectivity").json["passed"] == 3 and model.requests == []
    sent = {each.headers.get("Authorization") or each.headers["x-api-key"] for each in model.lookups}
    assert len(model.lookups) == 2 and sent == {model.key, f"Bearer {model.key}"}


@pytest.mark.parametrize("listed", [["another"], fails(403), fails(404), Raw({"data": "odd"}), Raw([1])])
def test_l1_lets_a_tiny_request_decide_when_the_list_does_not(project, model, listed):
    project.agent(parameters={"max_tokens": 9000})
    model.listed, model.script = listed, ["OK", fails(404), fails(401)]
    outcomes = [check(project, "l1") for _ in range(3)]
    assert [(each.code, each.result["error_code"]) for each in outcomes] == [
        (0, None),
        (1, "bad_request"),
        (1, "auth_refused"),
    ]
    assert model.requests[0].body["max_tokens"] == 16


@pytest.mark.lengthy
def test_l1_fails_an_agent_that_cannot_be_reached(project, model):
    project.agent("a_keyless", type="anthropic")
    project.agent("b_down", base_url=f"http://127.0.0.1:{free_port()}")
    project.agent("c_modelless", model=None)
    project.agent("d_silent", model="unlisted")
    del os.environ["ANTHROPIC_API_KEY"]
    model.agent = hangs()
    codes = ["no_credentials", "unreachable", "misconfigured", "timeout"]
    assert check(project, "l1", "--timeout", 1, "--allow-skips").endings == [("fail", code) for code in codes]


def test_l1_loads_a_local_model_unless_told_not_to(project):
    pytest.importorskip("mistralrs")
    (folder := project.folder / "no-weights").mkdir()
    project.agent(type="local", model=str(folder))
    assert check(project, "l1").endings == [("fail", "model_unavailable")]
    os.environ["AGENTIC_HARNESS_SKIP_SELFCONTAINED_INIT"] = "1"
    assert [each["kind"] for each in check(project, "l1").json["relaxations"]] == ["not_opened"]
    del os.environ["AGENTIC_HARNESS_SKIP_SELFCONTAINED_INIT"]
    project.agent(type="local", model=str(folder), harness={"skip_connectivity_initialize": True})
    assert check(project, "l1").result["relaxed"] == ["not_opened"]
    assert project.tackroom("stats", "--health", "--json").json["clerk"]["failing_tier"] == "connectivity"


def test_l1_imports_a_function_and_finds_a_service_without_giving_either_work(project, model):
    project.write("health_subject.py", f"def answer(text):\n    return {GOOD!r}")
    for name, function in (("a_function", "answer"), ("b_missing", "nothing")):
        project.agent(name, type="deterministic", model=None, entrypoint=f"health_subject:{function}")
    for name, url in (("c_service", model.url), ("d_down", f"http://127.0.0.1:{free_port()}")):
        project.agent(name, type="http", model=None, url=f"{url}/ask")
    outcome = check(project, "l1")
    assert [each["status"] for each in outcome.results] == ["pass", "fail", "pass", "fail"]
    assert outcome.endings[3] == ("fail", "unreachable") and model.requests == []
    assert check(project, "l3", "--harness-agent", "a_function", "--judge-model", "openai/judge").code == 0


@pytest.mark.lengthy
def test_l2_is_a_trial_of_the_agent_on_its_harness(project, model):
    project.agent(harness_name="generic", parameters={"temperature": 0})
    model.script = [GOOD, "On Friday.", fails(500)]
    outcome = project.tackroom("--harness-batch", "--harness-tier=SMOKE")
    assert outcome.code == 0 and "[OK] clerk tier=smoke profile=general (" in outcome.out
    sent = model.requests[0]
    assert "Your role: Clerk" in sent.system and sent.body["tools"] and sent.body["temperature"] == 0
    wrong, unknown = check(project, "l2"), check(project, "l2")
    assert (wrong.code, wrong.result["output_excerpt"]) == (1, "On Friday.") and "Thursday" in wrong.err
    assert (unknown.code, unknown.result["status"], unknown.endings) == (
        3,
        "fail",
        [("error", "provider_error")],
    )
    assert model.judged == []


def test_l2_runs_on_the_backend_that_is_asked_for(processes, model):
    processes.agent()
    model.agent = GOOD
    run = processes.process("--harness-tier", "l2", "--harness-backend", "subprocess", "--json").json[
        "run_id"
    ]
    trial = processes.process("runs", "show", run, "--json").result
    assert (trial["outcome"], trial["backend"]) == ("pass", "subprocess")


@pytest.mark.lengthy
def test_l3_asks_the_judge_only_after_the_assertions_pass(project, model):
    project.agent()
    model.script = [
        GOOD,
        '{"score": 0.5}',
        GOOD,
        '{"score": 0.4}',
        GOOD,
        '{"score": 7}',
        '{"score": 7}',
        "Friday",
    ]
    passed, low, unreadable, wrong = (check(project, "l3", "--judge-model", "openai/judge") for _ in range(4))
    assert [each.code for each in (passed, low, unreadable, wrong)] == [0, 1, 3, 1]
    assert "min_score" in low.result["error"] and wrong.result["eval"] is None and len(model.judged) == 4
    assert model.judged[0].body["model"] == "judge" and "adds no made-up detail" in model.judged[0].last
    stats = project.tackroom("stats", "--health", "--json").json["clerk"]
    assert [stats[key] for key in ("runs", "passes", "errors", "eval_count", "eval_sum")] == [3, 1, 1, 2, 0.9]


def test_l3_without_a_judge_says_so(project, model):
    project.agent()
    model.agent, os.environ["AGENTIC_HARNESS_EVAL"] = GOOD, "0"
    outcome = check(project, "l3")
    assert outcome.code == 0 and model.judged == [] and "Relaxed: the judge was off" in outcome.err


@pytest.mark.lengthy
def test_skips_are_not_green_unless_allowed_and_something_ran(project, model):
    project.agent("a_keyless", type="anthropic")
    project.agent("b_offline", harness={"skip_live": True})
    project.agent("c_speaker", type="tts")
    del os.environ["ANTHROPIC_API_KEY"]
    outcome = check(project, "l2", "--allow-skips")
    assert outcome.code == 3 and model.requests == []
    assert outcome.endings == [("skip", code) for code in ("no_credentials", "skip_live", "not_callable")]
    project.agent()
    model.agent = GOOD
    assert (check(project, "l2").code, check(project, "l2", "--allow-skips").code) == (3, 0)


@pytest.mark.parametrize("tier", ["l0", "l1", "l2"])
def test_fail_fast_skips_the_rest_and_counts_nothing_for_them(project, model, tier):
    project.agent("first", model="unlisted", **{"type": "nothing"} if tier == "l0" else {})
    project.agent("second")
    model.script = [fails(401) if tier == "l1" else "wrong"]
    outcome = check(project, tier, "--harness-fail-fast", "--concurrency", 1)
    assert outcome.code == 1 and outcome.endings[1] == ("skip", "fail_fast")
    assert list(project.tackroom("stats", "--health", "--json").json) == ["first"]


@pytest.mark.parametrize("tier", ["l1", "l2"])
def test_ctrl_c_reports_what_was_not_checked(processes, model, tier):
    processes.agent(model="unlisted")
    model.agent = hangs()
    process = processes.start("health", "--harness-tier", tier, "--json")
    wait_for(lambda: model.in_flight)
    process.send_signal(signal.SIGINT)
    outcome = finish(process)
    assert (outcome.code, outcome.endings) == (130, [("skip", "cancelled")])


def test_l1_does_not_take_a_proxys_refusal_for_the_service(project, model):
    """The scripted server plays the proxy. It gives `listed` to any address that ends in /models."""
    project.agent(type="http", model=None, url=f"http://127.0.0.1:{free_port()}/desk/models")
    os.environ["HTTP_PROXY"], model.listed = model.url, Raw("Access denied", 403)
    assert check(project, "l1").endings == [("fail", "unreachable")]
