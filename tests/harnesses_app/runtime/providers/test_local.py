import pytest

from tests.support.local_models import local_model


def test_a_real_model_answers_and_judges(processes):
    rubric = {"rubric": "Names a colour."}
    processes.scenario(
        description="Name a colour.",
        assertions=[{"type": "min_chars", "value": 1}],
        optional_eval=rubric,
        allow_truncated=True,
    )
    model = local_model("smallest")
    outcome = processes.process(
        "run",
        "--json",
        "--model",
        model,
        "--judge-model",
        model,
        "--param",
        "max_tokens=8",
        "--param",
        "temperature=0",
    )
    assert outcome.endings == [("pass", None)]
    assert 0 <= outcome.result["eval"]["score"] <= 1 and outcome.result["usage"]["output_tokens"] > 0
    assert "prove the path, not quality" in outcome.err


def test_a_model_that_cannot_be_loaded_is_an_error(project):
    project.scenario()
    outcome = project.run("--model", f"local/{project.folder}")
    assert (outcome.code, outcome.endings) == (3, [("error", "model_unavailable")])
    assert "no *.safetensors" in outcome.result["error"]


def test_an_unknown_parameter_is_refused_before_loading(project):
    project.scenario()
    outcome = project.run("--model", "local/any", "--param", "temprature=0")
    assert outcome.code == 2 and 'Did you mean "temperature"' in outcome.err


@pytest.mark.slow
def test_the_support_example_runs_on_its_own_model(processes):
    local_model("examples")
    outcome = processes.process("run", "--json", "--example", "support", "--param", "temperature=0")
    assert outcome.json["count"] == 6 and outcome.json["errors"] == 0 and outcome.json["passed"] >= 3


@pytest.mark.slow
def test_a_timeout_stops_the_generation_and_frees_the_model(processes):
    processes.scenario("a_long", description="Write a very long story.", inputs={"timeout_s": 2})
    processes.scenario(
        "b_short",
        description="Say yes.",
        allow_truncated=True,
        assertions=[{"type": "min_chars", "value": 1}],
    )
    outcome = processes.process(
        "run", "--json", "--model", local_model("examples"), "--param", "temperature=0"
    )
    assert outcome.endings == [("error", "timeout"), ("pass", None)]
