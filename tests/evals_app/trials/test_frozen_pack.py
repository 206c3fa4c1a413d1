import pytest

from evals_app.packs.pack import Pack, Rubric, Scenario, Variant
from evals_app.trials.frozen_pack import FrozenPack
from evals_app.trials.snapshot import RunOptions, Snapshot
from harnesses_app.runtime.providers.choice import ModelChoice

MODEL = ModelChoice(provider="openai", name="any")
LONG = {"type": "min_chars", "value": 5}


@pytest.mark.parametrize(
    ("scenario", "variant", "snapshot", "distinct"),
    [
        ({}, {}, {}, 1),
        ({"assertions": [{"type": "equals", "value": "{size}"}]}, {}, {}, 2),
        ({"rubric": Rubric(text="Says {size}.", min_score=0.5)}, {}, {}, 2),
        ({}, {"assertions": [LONG]}, {}, 2),
        ({}, {"settings": {"allow_truncated": True}}, {}, 2),
        ({"assertions": [{"type": "command", "run": ["check"]}]}, {}, {}, 2),
        ({}, {}, {"check_digests": {"ask[a]": "1", "ask[b]": "2"}}, 2),
    ],
)
def test_cases_share_a_checks_digest_only_if_they_are_graded_alike(scenario, variant, snapshot, distinct):
    variants = [Variant("a", {"size": "1"}, {}), Variant("b", {"size": "2"}, **{"settings": {}} | variant)]
    fields = {"id": "ask", "file": "ask.yaml", "description": "{size}", "assertions": [LONG]} | scenario
    frozen = FrozenPack(
        Pack(name="clerk", agent_id="clerk", scenarios=[Scenario(**fields, variants=variants)]),
        Snapshot(layers=[], model=MODEL, judges={"": MODEL}, grading_version=2, **snapshot),
        RunOptions(),
    )
    digests = [frozen.checks_digest(case) for case in frozen.cases]
    assert digests == [frozen.snapshot.checks_digest(case, use_judge=True) for case in frozen.cases]
    assert len(set(digests)) == distinct
