import asyncio

from evals_app.grading.findings import Check, Findings, Judgement
from evals_app.packs.pack import Pack, Rubric, Scenario
from evals_app.trials.frozen_pack import FrozenPack
from evals_app.trials.results import Claim
from evals_app.trials.runner import TrialRunner
from evals_app.trials.snapshot import RunOptions, Snapshot
from harnesses_app.runtime.layers import Layer
from harnesses_app.runtime.providers.choice import ModelChoice
from harnesses_app.runtime.providers.client import ClientPool
from harnesses_app.runtime.providers.table import PROVIDERS


def test_a_trial_is_run_from_plain_values_and_gives_typed_findings(model):
    """There is no database here: pytest-django would fail the test if one were touched."""
    model.judge = '{"score": 0.5, "verdict": "Thin."}'
    scenario = Scenario(
        id="ask",
        file="ask.yaml",
        description="Well?",
        assertions=[{"type": "equals", "value": "yes"}],
        rubric=Rubric(text="Thorough.", min_score=0.8),
    )
    choice = ModelChoice(provider="openai", name="tested")
    snapshot = Snapshot(
        layers=[Layer(kind="harness"), Layer(kind="agent")], model=choice, judges={"": choice}
    )
    frozen = FrozenPack(Pack(name="clerk", agent_id="clerk", scenarios=[scenario]), snapshot, RunOptions())

    async def run():
        async with ClientPool(PROVIDERS) as pool:
            return await TrialRunner({1: frozen}, pool).run(Claim(1, 1, 0, "ask", 1))

    result = asyncio.run(run())
    findings = result.findings
    assert (result.outcome, findings.scores) == ("fail", {"judge": 0.5})
    assert findings.checks == [Check(True, '"yes"', '"yes"', "equal", name="equals")]
    assert findings.judgement == Judgement(0.5, "Thin.", [], [], [], model="openai/tested", min_score=0.8)
    assert Findings.from_json(findings.as_json()) == findings
