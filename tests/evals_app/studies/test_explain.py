import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evals_app.runs.changes.mixtures import Mixtures
from evals_app.trials.snapshot import Snapshot
from harnesses_app.runtime.layers import CapabilityUse, Layer
from harnesses_app.runtime.merge import merge
from harnesses_app.runtime.providers.choice import ModelChoice

KEPT = ["Greet the customer by name.", "Never promise a refund.", "Offer the newsletter once."]
ADDED = ["Use short words.", "Mention opening hours.", "Always answer in rhyme."]


@pytest.fixture
def explain(project, model):
    """Runs the pack before and after eight changes, on an agent that is wrong when `is_wrong` says so."""

    def run(is_wrong, *flags):
        project.matrix(3)
        model.agent = lambda request: "no" if is_wrong(request) else "yes"
        project.agent(backstory="\n\n".join(KEPT))
        good = project.run("--repeat", 3).json["run_id"]
        backstory = "\n\n".join([ADDED[0], *KEPT[:2], *ADDED[1:]])
        project.agent(
            backstory=backstory,
            goal="Sell.",
            model="new",
            parameters={"temperature": 1},
            capabilities=["current_time"],
        )
        bad = project.run("--repeat", 3).json["run_id"]
        model.requests.clear()
        return project.tackroom("explain", good, bad, "--json", *flags)

    return run


def causes(outcome):
    return [(cause["kind"], cause["text"]) for cause in outcome.json["causes"]]


@pytest.mark.lengthy
def test_one_paragraph_is_named_among_eight_changes(explain):
    outcome = explain(lambda request: "rhyme" in request.system)
    assert (outcome.code, len(outcome.json["changes"]), causes(outcome)) == (0, 8, [("prompt", ADDED[2])])
    evidence = outcome.json["causes"][0]["evidence"]
    assert [evidence[name]["passes"] for name in ("without", "with", "all_others")] == [30, 0, 30]


@pytest.mark.lengthy
def test_a_cause_that_needs_two_changes_together(explain):
    outcome = explain(
        lambda request: "newsletter" not in request.system and request.body.get("temperature") == 1
    )
    assert (
        causes(outcome) == [("parameter", "temperature=1"), ("prompt", KEPT[2])]
        and "together with" in outcome.err
    )


@pytest.mark.lengthy
def test_two_cases_with_a_cause_each(explain):
    def is_wrong(request):
        return ("Task 0" in request.last and "tools" in request.body) or (
            "Task 1" in request.last and "Sell." in request.system
        )

    found = {cause["kind"]: cause["cases"] for cause in explain(is_wrong).json["causes"]}
    assert found == {"capability": ["ask[v0]"], "agent_field": ["ask[v1]"]}


@pytest.mark.lengthy
def test_a_cause_that_shows_only_most_of_the_time(explain):
    chance = random.Random(2)
    outcome = explain(
        lambda request: chance.random() < (0.85 if request.body["model"] == "new" else 0.05),
        "--concurrency",
        1,
    )
    assert causes(outcome) == [("model", "openai/new")]


@pytest.mark.parametrize(("is_wrong_later", "reason"), [(True, "has drifted"), (False, "probably noise")])
@pytest.mark.lengthy
def test_it_says_when_it_cannot_tell(explain, is_wrong_later, reason):
    script = iter([False] * 9 + [True] * 9)
    outcome = explain(lambda request: next(script, is_wrong_later))
    assert (outcome.code, causes(outcome)) == (3, []) and reason in outcome.json["summary"]


@pytest.mark.lengthy
def test_limits_and_a_dry_run(explain, model):
    outcome = explain(lambda request: "rhyme" in request.system, "--max-trials", 64)
    assert outcome.code == 3 and "limit on trials" in outcome.json["summary"] and len(model.requests) <= 64
    assert (
        len(explain(lambda request: "rhyme" in request.system, "--dry-run").json["changes"]) == 8
        and not model.requests
    )


def layers(kind, names):
    paragraphs = st.lists(
        st.sampled_from([*KEPT, *ADDED, "Your role: x\nYour goal: y", "Use short plain words."]), max_size=4
    )
    uses = st.lists(st.sampled_from(["skills", "current_time", "session"]), unique=True, max_size=3)
    return st.builds(
        Layer,
        kind=st.just(kind),
        name=names,
        system_prompt=st.builds(str.join, st.sampled_from(["\n\n", "\n\n\n", "\n"]), paragraphs),
        capabilities=uses.map(lambda refs: [CapabilityUse(ref=ref) for ref in refs]),
        max_iterations=st.none() | st.integers(1, 2),
    )


SNAPSHOTS = st.builds(
    lambda harnesses, agent, name, parameters: Snapshot(
        layers=[*harnesses, agent], model=ModelChoice(provider="openai", name=name, parameters=parameters)
    ),
    st.lists(
        layers("harness", st.sampled_from("abc")), min_size=1, max_size=3, unique_by=lambda layer: layer.name
    ),
    layers("agent", st.just("clerk")),
    st.sampled_from("xy"),
    st.dictionaries(st.sampled_from(["temperature", "seed"]), st.integers(0, 1)),
)


@given(SNAPSHOTS, SNAPSHOTS)
@pytest.mark.lengthy
def test_no_change_is_the_good_request_and_every_change_the_bad_one(good, bad):
    def sent(snapshot):
        setup = merge(snapshot.layers)
        return (
            setup.system_prompt(setup.new_workspace()),
            list(setup.builtin_tools),
            setup.max_iterations,
            snapshot.model,
        )

    differences = Mixtures(good, bad)
    assert sent(differences.mixture(())) == sent(good)
    assert sent(differences.mixture(range(len(differences.changes)))) == sent(bad)
    assert Mixtures(good, good).changes == []
