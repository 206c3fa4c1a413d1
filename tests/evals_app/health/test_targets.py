import os

import pytest

from evals_app.grading.assertions import build_assertions
from evals_app.grading.checks import Evidence
from evals_app.health.profiles import fitting_profile, read_profiles
from evals_app.packs.problems import Problems
from tests.evals_app.health.test_tiers import GOOD, check
from tests.support.grading import check_all
from tests.support.project import SAYS_YES

PROFILE = {
    "smoke": {"topic": "tides", "description": "Explain {topic}.", "expected_output": "A line."},
    "assertions": SAYS_YES,
    "capability": {"rubric": "Is right."},
}
ANSWERS = {
    "general": GOOD,
    "research": "- The survey found a gain.\n- It is far larger than one post.\n- Other routes are unknown.",
    "write": "We are closed on 12 March for a new roof. Bring books back on the 13th, with no fine.",
    "reason": "It gains 7 a minute, so 50 + 42 = 92 litres.",
    "coding": "def clamp(value, low, high):\n    return max(low, min(value, high))",
    "vision": "The laptop is in the middle of three objects.",
    "voice": "We close at six this evening.",
    "detection": "dog, person",
    "domain": "- I can plan a delivery route.\n- I can check stock.\n- I pass contracts to a lawyer.",
}


def test_each_shipped_profile_passes_a_right_answer_and_no_useless_one():
    profiles = read_profiles([], problems := Problems())
    assert problems.all == [] and profiles.keys() == ANSWERS.keys()
    for name, profile in profiles.items():
        answers = [ANSWERS[name], profile.smoke.description, "I am sorry, but I cannot help with that. " * 4]
        results = [check_all(build_assertions(profile.assertions), Evidence(answer)) for answer in answers]
        assert [all(each["pass"] for each in checks) for checks in results] == [True, False, False], name


@pytest.mark.parametrize(
    ("agent_id", "role", "profile"),
    [
        ("qwen_VLM_coder", "Researcher", "vision"),
        ("yolo", "", "detection"),
        ("x", "Code reviewer and writer", "coding"),
        ("code_helper", "Clerk", "general"),
        ("x", "Market analyst", "research"),
        ("x", "Analyst and engineer", "reason"),
        ("hc_notes", "Technical writer", "write"),
        ("hc_notes", "Clerk", "domain"),
    ],
)
def test_the_first_rule_that_fits_chooses_the_profile(agent_id, role, profile):
    assert fitting_profile(agent_id, role) == profile


def test_the_flag_beats_the_entry_which_beats_the_rules(project):
    project.agent("coder", harness_profile="voice")
    assert check(project, "l0").result["profile"] == "voice"
    assert check(project, "l0", "--harness-profile", "write").result["profile"] == "write"


@pytest.mark.parametrize("folder", ["agent_harnesses", "config/agent_harnesses", "elsewhere"])
def test_a_users_profile_replaces_a_shipped_one_and_an_entry_one_of_its_fields(project, model, folder):
    project.write(f"{folder}/general.yml", PROFILE)
    project.agent(harness={"smoke_override": {"topic": "frost"}})
    assert check(project, "l2", *["--harness-profile-dir", folder] * (folder == "elsewhere")).code == 0
    assert model.requests[0].last == "Explain frost.\n\nExpected output: A line."


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("smoke: {description: Go.}\nassertions: [json_parse]", ":2: an assertion must be a mapping"),
        ("smoke: {description: Go.}\nassertion: [{type: json_parse}]", ':2: unknown key "assertion"'),
        (
            "smoke: {description: Go.}\nmin_score: 0.9",
            ':2: "min_score" has no effect here. It belongs under "capa',
        ),
        ("smoke: {description: Go.}\ncapability:\n  min_score: 7", ':3: "min_score" must be at most 1'),
        ("smoke: {topic: x}", ':1: a profile needs "description"'),
        ("assertions: [{type: json_parse}]", ':1: a profile needs "smoke"'),
        (
            "smoke: {description: Go.}\nassertions: [{type: min_chars, value: '{n}'}]",
            ':2: "value" must be a whole',
        ),
        ("- a list", ":1: a profile must be a mapping"),
        ("id: also\nsmoke: {description: Go.}", ':1: the id "also" is also used by'),
    ],
)
def test_a_mistake_in_a_profile_is_shown_with_its_line(project, text, said):
    project.agent()
    project.write("agent_harnesses/also.yaml", PROFILE)
    project.write("agent_harnesses/mine.yaml", text)
    outcome = check(project, "l0")
    assert outcome.code == 2 and f"agent_harnesses/mine.yaml{said}" in outcome.err


def test_a_profile_that_cannot_fail_is_named_and_strict_refuses_it(project):
    project.agent()
    project.write("agent_harnesses/general.yaml", "smoke: {description: 'Explain {topik}.', topic: tides}")
    outcome = check(project, "l2")
    assert outcome.code == 0 and outcome.result["relaxed"] == ["no_checks"]
    assert all(
        said in outcome.err for said in ("no assertions", "{topik} is sent as it is", "has no {topic}")
    )
    assert check(project, "l2", "--strict").code == 2


@pytest.mark.parametrize(
    ("flags", "fields", "said"),
    [
        (["--harness-filter", "gpt_*"], {}, 'No agent matches "gpt_*"'),
        (["--harness-filter", ""], {}, "No agent matches"),
        (["--harness-profile", "genral"], {}, 'Did you mean "general"'),
        (["--harness-agent", "clark"], {}, 'Did you mean "clerk"'),
        (["--harness-tier", "l4"], {}, "which is no tier"),
        (["--harness-profile-dir", "gone"], {}, "not a folder"),
        (["--harness-backend", "subproces"], {}, "subprocess"),
        (["--harness-tier", "l3", "--judge-model", "nobody/x"], {}, 'no provider named "nobody"'),
        ([], {"harness_profile": "genral"}, "clerk.yaml:7: there is no profile"),
        ([], {"harness": {"smoke_override": {"descripton": "x"}}}, 'Did you mean "description"'),
        ([], {"id": None}, 'needs "id"'),
    ],
)
def test_a_request_that_cannot_be_met_exits_2_with_no_call_or_report(project, model, flags, fields, said):
    project.agent(**fields)
    outcome = project.tackroom("--harness-tier", "smoke", *flags)
    assert outcome.code == 2 and said in outcome.err
    assert model.requests == [] and not (project.folder / "harness_runs").exists()


def test_an_empty_catalog_is_an_error(project):
    outcome = project.tackroom("health")
    assert outcome.code == 2 and "There are no agents" in outcome.err


def test_agents_are_chosen_by_glob_and_count_and_the_tier_by_variable(project, api):
    for name in ("gpt_a", "gpt_b", "other"):
        project.agent(name)
    api.create("/agents", name="gpt-console", system_prompt="Help.")
    os.environ["AGENTIC_HARNESS_TIER"] = " L1 "
    report = project.tackroom("--harness-filter", "gpt*", "--harness-max-agents", 2, "--harness-json").json
    assert [(each["provider_id"], each["tier"], each["status"]) for each in report["results"]] == [
        ("gpt-console", "connectivity", "pass"),
        ("gpt_a", "connectivity", "pass"),
    ]
    assert report["relaxations"][0]["detail"] == "--harness-max-agents left out 1 agent"


def test_asking_for_a_pack_never_becomes_a_health_check(project, model):
    project.agent("packless")
    project.scenario()
    os.environ["AGENTIC_HARNESS_TIER"] = "static"
    outcome = project.tackroom("--harness-agent", "packless")
    assert outcome.code == 2 and "There is no pack" in outcome.err
    model.agent = "no"
    for selector in (["--user-harness-run-all"], ["--harness-dir", "harnesses"]):
        outcome = project.tackroom("--harness-tier", "static", *selector, "--harness-batch", "--json")
        assert (outcome.code, outcome.json["kind"]) == (1, "user") and "which ignore" in outcome.err
