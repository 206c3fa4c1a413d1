"""The typed results, against the JSON that the commands really print."""

import os
import pickle

import pytest
from pydantic import BaseModel

import tackroom
from tests.support.model_server import fails

pytestmark = pytest.mark.lengthy


def unknown_keys(value):
    if isinstance(value, BaseModel):
        return [*value.model_extra, *unknown_keys(vars(value))]
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return [key for part in parts for key in unknown_keys(part)]
    return []


def typed(kind, printed):
    result = kind.model_validate(printed)
    assert unknown_keys(result) == []
    assert result.to_dict() == printed
    return result


def test_a_run_has_every_key_as_an_attribute(project, model):
    project.scenario("judged", optional_eval={"rubric": "Kind.", "min_score": 0.5})
    project.scenario("talk", user={"instructions": "Ask again.", "max_turns": 2})
    project.scenario("wrong", assertions=[{"type": "contains_any", "values": ["no"], "name": "refusal"}])
    first = project.run().json
    assert {*first, "user_usage"} == tackroom.RunResult.model_fields.keys()
    result = typed(tackroom.RunResult, first)
    assert [trial.outcome for trial in result.results] == ["pass", "pass", "fail"]
    assert result.results[0].eval.score == 1 and not result.results[2].assertion_results[0].passed
    assert typed(tackroom.RunResult, project.run("--reuse", "last").json).results[0].reused_from
    assert typed(tackroom.Estimate, project.run("--dry-run", "--reuse", "last").json).reuse
    assert pickle.loads(pickle.dumps(result)) == result


def test_one_pass_does_not_make_a_failed_run_true(project, model):
    project.scenario("right")
    project.scenario("wrong", assertions=[{"type": "contains_any", "values": ["no"]}])
    result = typed(tackroom.RunResult, project.run().json)
    assert (result.passed, result.passed / result.count) == (1, 0.5)
    assert not result and not result.passed
    assert repr(result) == f"<RunResult FAILED: 1 pass, 1 fail ({result.run_id})>"
    with pytest.raises(tackroom.NotPassed, match=r"\[FAIL\] clerk/wrong: contains_any"):
        result.raise_for_status()
    passing = typed(tackroom.RunResult, project.run("--scenario", "right").json)
    assert passing and passing.passed and passing.raise_for_status() is passing


def test_a_run_that_was_not_graded_is_false(project, model):
    project.scenario()
    del os.environ["OPENAI_API_KEY"]
    model.agent = fails(401)
    result = typed(tackroom.RunResult, project.run().json)
    assert not result and result.summary.startswith("INCOMPLETE")


@pytest.mark.parametrize("flags", [[], ["--tolerance=20%"], ["--max-trials=2"]])
def test_a_comparison_has_every_key_as_an_attribute(project, model, flags):
    project.scenario(optional_eval={"rubric": "Kind."})
    model.agent = lambda request: request.body["model"]
    sides = ["compare", "--json", "--baseline=model=openai/yes", "--candidate=model=openai/no", *flags]
    result = typed(tackroom.ComparisonResult, project.tackroom(*sides).json)
    assert not result and result.summary in repr(result)
    assert result.verdict == ("incomplete" if "--max-trials=2" in flags else "worse")
    typed(tackroom.Estimate, project.tackroom(*sides, "--dry-run").json)


def test_an_experiment_has_every_key_as_an_attribute(project, model):
    project.scenario(optional_eval={"rubric": "Kind."})
    model.agent = lambda request: request.body["model"]
    arms = ["experiment", "--json", "--model=openai/no", "--model=openai/yes"]
    result = typed(tackroom.ExperimentResult, project.tackroom(*arms).json)
    assert result and result.best == "B" and [arm.pass_rate for arm in result.arms] == [0, 1]
    assert not typed(tackroom.ExperimentResult, project.tackroom(*arms, "--max-trials=2").json)
    typed(tackroom.Estimate, project.tackroom(*arms, "--dry-run").json)
