"""`tackroom experiment`."""

from collections import Counter

import pytest

from evals_app.models import CaseStats, Run
from tests.support.model_server import Says, fails

BIG, SMALL, TINY = "gpt-4o", "gpt-4o-mini", "gpt-4.1-nano"


def experiment(project, *more, models=()):
    flags = [part for name in models for part in ("--model", name)]
    return project.tackroom("experiment", "--json", *flags, *more)


def by_model(**replies):
    """An agent that says yes, except on the models given."""
    return lambda request: replies.get(request.body["model"], "yes")


def column(outcome, name):
    return [arm[name] for arm in outcome.json["arms"]]


@pytest.mark.lengthy
def test_every_combination_runs_in_turn_under_one_judge_and_the_cheapest_good_arm_is_named(project, model):
    project.matrix(10, optional_eval={"rubric": "Polite."})
    project.agent(model=None)
    model.agent = by_model(**{TINY: "no"})
    harnesses = ["--harness", "base", "--harness", "generic"]
    flags = [*harnesses, "--repeat", 1, "--concurrency", 1, "--markdown", "m.md"]
    outcome = experiment(project, *flags, models=[BIG, SMALL, TINY])
    assert (outcome.code, outcome.json["verdict"], outcome.json["compared"]) == (0, "complete", 10)
    assert [request.body["model"] for request in model.asked] == [BIG, BIG, SMALL, SMALL, TINY, TINY] * 10
    assert {request.body["model"] for request in model.judged} == {BIG}
    assert column(outcome, "harness") == ["base@1", "generic@1"] * 3
    assert column(outcome, "pass_rate") == [1, 1, 1, 1, 0, 0]
    assert column(outcome, "is_worse_than_best") == [False] * 4 + [True] * 2
    cheapest = outcome.json["arms"][2]
    assert (outcome.json["cheapest"], cheapest["model"], cheapest["scores"]) == (
        "C",
        f"openai/{SMALL}",
        {"judge": 1},
    )
    assert (
        cheapest["cost_of_100_usd"] == pytest.approx(10 * cheapest["cost_usd"]) and cheapest["cost_usd"] > 0
    )
    assert cheapest["interval"][0] < 0.75 and cheapest["p95_ms"] >= cheapest["median_ms"]
    assert "E and F are worse, beyond noise" in outcome.err and "could have been missed" in outcome.err
    assert "is also the model of A and B" in outcome.err
    assert f"| C | `{SMALL} · base` | 100% | 72% to 100% | 1.00 |" in (project.folder / "m.md").read_text()
    assert not CaseStats.objects.exists()


@pytest.mark.lengthy
def test_a_gap_that_two_arms_would_show_is_noise_among_four(project, model):
    project.matrix(6)
    model.agent = by_model(bad="no")
    assert column(experiment(project, "--repeat", 1, models=["a", "bad"]), "is_worse_than_best") == [
        False,
        True,
    ]
    among_four = experiment(project, "--repeat", 1, models=["a", "b", "c", "bad"])
    assert not any(column(among_four, "is_worse_than_best"))
    assert among_four.json["cheapest"] is None and "no arm is named as the cheapest" in among_four.err


def test_an_unknown_price_is_not_cheap_and_a_lower_score_is_pointed_out(project, model):
    project.scenario(optional_eval={"rubric": "Polite."})
    model.agent = by_model(**{BIG: "yes, curtly"})
    model.judge = lambda request: (
        f'{{"score": {0.5 if "curtly" in request.last else 0.9}, "verdict": "Read."}}'
    )
    outcome = experiment(project, models=["unpriced", BIG])
    assert (outcome.json["cheapest"], column(outcome, "cost_usd")[0]) == ("B", None)
    assert "The price is unknown for A, which may be cheaper" in outcome.err
    assert 'On the score "judge", B has 0.50 and A has 0.90' in outcome.err


@pytest.mark.lengthy
def test_an_arm_with_errors_is_not_recommended_and_a_broken_one_spoils_no_other(project, model):
    project.matrix(4)

    def reply(request):
        name, is_first = request.body["model"], "Task 0" in request.last
        if name == "broken" or (name == TINY and is_first):
            return fails(400)
        return "no" if is_first else "yes"

    model.agent = reply
    outcome = experiment(project, "--repeat", 1, models=[BIG, TINY, "broken"])
    assert (outcome.code, outcome.json["compared"], outcome.json["cheapest"]) == (3, 3, "A")
    assert column(outcome, "pass_rate") == [1, 1, None]
    assert (
        f"In B ({TINY}), 1 trial was not graded (bad_request)" in outcome.err
        and "over 3 of 4 cases" in outcome.err
    )
    alone = experiment(project, "--repeat", 1, models=[BIG, "broken"])
    assert (alone.code, alone.json["best"], alone.json["cheapest"]) == (3, None, None)


def test_an_arm_that_passed_nothing_is_not_recommended(project, model):
    project.scenario()
    model.agent = by_model(**{SMALL: "no"})
    summary = experiment(project, "--repeat", 1, models=[BIG, SMALL]).json["summary"]
    assert summary.endswith(f"not shown to be worse, of those with some passes, is A ({BIG}).")
    model.agent = "no"
    outcome = experiment(project, models=[BIG, SMALL])
    assert (outcome.json["cheapest"], outcome.json["summary"]) == (
        None,
        "No arm passed any of the cases compared.",
    )


@pytest.mark.lengthy
@pytest.mark.parametrize(("flag", "limit"), [("--max-trials", 14), ("--max-cost", 1.1)])
def test_a_budget_cuts_all_arms_alike(project, model, flag, limit):
    project.matrix(10)
    model.agent = Says("yes", input_tokens=100_000)
    outcome = experiment(project, flag, limit, "--concurrency", 1, models=[BIG, SMALL, TINY])
    asked = Counter(request.body["model"] for request in model.asked)
    assert max(asked.values()) - min(asked.values()) <= 1 and asked.total() <= 14
    assert (outcome.code, column(outcome, "graded_trials")) == (3, [min(asked.values())] * 3)
    assert "Because of the limit on" in outcome.err and outcome.json["cheapest"] == "C"


def test_a_dry_run_estimates_each_arm_and_calls_nothing(project, model):
    project.matrix(5)
    found = experiment(project, "--dry-run", "--arm", "param.temperature=0", models=[BIG, SMALL]).json
    assert (found["trials"], [arm["label"] for arm in found["arms"]]) == (45, [BIG, SMALL, "temperature=0"])
    assert not model.requests and not Run.objects.exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--model a", "at least two arms"),
        ("--model tested --arm current", "would run the same agent"),
        ("--model a --model openai/a", "would run the same agent"),
        ("--model a --arm pinned", "stands for a stored run"),
        ("--model a --arm report.json", "stands for a stored run"),
        ("--model a --arm b", '"b" is not an arm'),
        ("--model a --arm modle=b", 'Did you mean "model"'),
        ("--harness base --harness generc", 'The arm "harness=generc" cannot run'),
        ("--model a --arm agent=clerc", 'There is no agent "clerc". Did you mean "clerk"'),
        ("--model a --model b --max-trials 1", "must be at least 2"),
        (f"--model {BIG} --model b --max-cost 1", "openai/b has no known price"),
        (" ".join(f"--model m{n}" for n in range(21)), "over the limit of 20"),
        ("--model a --model b --model c --repeat 10000", "over the limit of 200,000 for one experiment"),
    ],
)
def test_a_wrong_arm_is_refused_before_any_call(project, model, flags, message):
    project.matrix(7)
    outcome = project.tackroom("experiment", *flags.split())
    assert outcome.code == 2 and message in outcome.err
    assert not model.requests and not Run.objects.exists()


@pytest.mark.lengthy
def test_an_arm_with_no_credentials_is_forgiven_only_if_two_others_ran(project, model, monkeypatch):
    project.scenario()
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    models = ["anthropic/x", BIG, SMALL]
    assert experiment(project, models=models).code == 3
    assert experiment(project, "--allow-skips", models=models[:2]).code == 3
    forgiven = experiment(project, "--allow-skips", models=models)
    assert forgiven.code == 0 and "Relaxed: --allow-skips" in forgiven.err


@pytest.mark.lengthy
def test_an_arms_run_is_never_the_last_baseline_and_its_report_can_be_a_side(project, model):
    project.scenario()
    ordinary = project.run().json["run_id"]
    arm = column(experiment(project, models=["a", "b"]), "run_id")[0]
    assert project.tackroom("compare", "--json", "--baseline", "last").json["baseline_run_id"] == ordinary
    project.write("arm.json", project.tackroom("runs", "show", arm, "--json").out)
    assert project.tackroom("compare", "--baseline", "arm.json").code == 0
