import json
from copy import deepcopy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evals_app.history.report_files import parse_report, read_report
from evals_app.models import PackRun, Run, TrialDetail
from harnesses_app.lib.errors import UserError


def entry(case, status="pass", **more):
    return {
        "harness_pack": "shop",
        "agent_provider_id": "shop",
        "scenario_id": case,
        "status": status,
        "duration_ms": 840,
        "error": None,
        "output_excerpt": "An answer.",
        "assertion_results": [{"name": "min_chars", "pass": True, "detail": "len=10 need>=1"}],
        "eval": None,
        "timestamp": "2025-03-01T10:00:00+00:00",
        "variant_id": "",
    } | more


WRONG = {"error": "assertion or eval failed", "eval": {"score": 0.2, "verdict": ["odd"], "missing": None}}
OLD = {
    "kind": "user",
    "timestamp": "2025-03-01T10:05:00+00:00",
    "results": [
        entry("quote[city]", variant_id="city"),
        entry("quote[cargo]", "fail", variant_id="cargo", **WRONG),
        entry("twice", eval={"score": 7}),
        entry("twice", "fail", error="Connection refused", assertion_results=[]),
        entry("keyless", "skip", error="set OPENAI_API_KEY"),
    ],
}


def test_old_reports_become_history_once(project):
    project.write("old/user_batch_1.json", json.dumps(OLD))
    project.write("old/user_batch_2.json", json.dumps(OLD, indent=4).replace("\n", "\r\n").encode("utf-16"))
    said = project.tackroom("runs", "import", "old", "--model", "openai/old").out
    assert "5 trials" in said and "already there" in said
    shown = project.tackroom("runs", "show", "last", "--json")
    assert [outcome for outcome, _ in shown.endings] == ["pass", "fail", "pass", "error", "skip"]
    assert shown.json["timestamp"].startswith("2025-03-01") and shown.json["run_status"] == "finished"
    stats = project.tackroom("stats", "--json", "--model", "openai/old").json
    assert (stats["shop::twice"]["passes"], stats["shop::twice"]["errors"]) == (1, 1)
    for action in ("retry", "resume", "regrade"):
        refused = project.tackroom("runs", action, "last")
        assert refused.code == 2 and "history only" in refused.err


def test_one_unreadable_report_loads_none(project):
    project.write("user_batch_1.json", json.dumps(OLD))
    project.write("user_batch_2.json", json.dumps(OLD).replace('"skip"', '"maybe"'))
    refused = project.tackroom("runs", "import", ".")
    assert refused.code == 2 and "user_batch_2.json" in refused.err and "results[4].status" in refused.err
    assert project.tackroom("runs", "list", "--json").json == []


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["score", "name", "pass"]), inner)
    ),
    max_leaves=4,
)


@given(st.integers(0, 4), st.sampled_from([*entry(""), "model", "usage", "outcome"]), JSON)
@pytest.mark.lengthy
def test_any_value_in_a_report_is_read_or_refused(index, key, value):
    report = deepcopy(OLD)
    report["results"][index][key] = value
    try:
        assert len(parse_report(report).trials) == 5
    except UserError as error:
        assert error.field


@pytest.mark.parametrize(
    ("flags", "left"), [((), 2), (("--older-than", 0, "--dry-run"), 2), (("--older-than", 0), 0)]
)
def test_pruning_drops_only_old_transcripts(project, flags, left):
    project.matrix(2)
    report, stats = project.run().results, project.tackroom("stats", "--json").json
    assert project.tackroom("runs", "prune", *flags).code == 0
    assert sum(bool(detail.events) for detail in TrialDetail.objects.all()) == left
    assert project.tackroom("runs", "show", "last", "--json").results == report
    assert (
        project.tackroom("stats", "--json").json == stats
        and PackRun.objects.get(is_in_trends=True).pass_rate == 1
    )


@pytest.mark.parametrize(
    ("written", "score"),
    [("0.25", 0.25), (0, 0), (float("nan"), None), ("nan", None), (True, None), (7, None)],
)
def test_a_score_is_read_as_an_old_judge_gave_it(files, written, score):
    report = {"results": [entry("ask", eval={"score": written})]}
    assert read_report(files.write("old.json", json.dumps(report))).trials[0].eval.score == score


def test_a_report_that_is_cut_short_says_where(files):
    with pytest.raises(UserError, match="not valid JSON at line 2, column 13"):
        read_report(files.write("old.json", '{\n"results": ['))


def test_our_own_report_keeps_its_harness(project):
    project.scenario()
    project.run("--harness", "generic")
    Run.objects.all().delete()
    assert project.tackroom("runs", "import", "harness_runs").code == 0
    assert PackRun.objects.get().harness == "generic@1"


def test_an_imported_error_with_no_code_can_be_written_as_junit(project):
    project.write("user_batch_1.json", json.dumps(OLD | {"results": [entry("a", "fail", outcome="error")]}))
    assert project.tackroom("runs", "import", ".").code == 0
    assert project.tackroom("runs", "show", "last", "--junit", "junit.xml").code == 0
    assert "<error " in (project.folder / "junit.xml").read_text()


def test_an_agents_id_is_the_same_with_spaces_around_it(project):
    results = [entry("a"), entry("a") | {"agent_provider_id": " shop"}]
    project.write("user_batch_1.json", json.dumps(OLD | {"results": results}))
    assert project.tackroom("runs", "import", ".").code == 0
    assert PackRun.objects.get().passed == 2
