"""Sides, arms and the gate's rules are refused, or else can be stored and shown."""

import pytest
from pydantic_core import to_json

from evals_app.studies.experiments.requests import choose_arms
from evals_app.studies.requests import parse_side
from evals_app.studies.rules import GateRules, read_named_score_drop
from evals_app.trials.snapshot import RunOptions
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import parse_json
from harnesses_app.lib.validation import parse
from tests.fuzz.mutations import RAW, as_json, as_typed, mutated, mutated_text
from tests.fuzz.test_replies import stored

pytestmark = pytest.mark.slow
SIDES = (
    "current",
    "model=openai/x,harness=support@3",
    'agent=a,backend=subprocess,param.stop=["a,b=c"],param.n=0.5',
)
RULES = {
    "tolerance": "10%",
    "max_score_drop": {"*": 0.1, "kind": "5 %"},
    "max_cost_increase": 1.5,
    "max_latency_increase": ".2",
}


def test_sides_and_arms(fuzz):
    def attempt(chance):
        text = chance.choice(SIDES)
        for _ in range(chance.randint(1, 3)):
            text = as_typed(mutated_text(chance, text, ("=", ",param.", ",model=", "last", ".json", *RAW)))
        try:
            side = parse_side(text, "candidate")
            stored(side.applied_to(RunOptions()).model_dump(mode="json"))
            to_json([arm.label for arm in choose_arms(["openai/x"], [], [text])])
        except UserError:
            return False
        return True

    fuzz(attempt)


def test_tolerances_and_limits(fuzz):
    def attempt(chance):
        try:
            written = parse_json(as_json(mutated(chance, RULES, ("%", "."))))
            if chance.random() < 0.2:
                name, drop = read_named_score_drop(mutated_text(chance, "kind=10%", ("%", "=")))
                written = {"max_score_drop": {name: drop}}
        except ValueError:
            return False
        try:
            rules = parse(GateRules, written)
        except UserError:
            return False
        assert rules.tolerance is None or 0.005 <= rules.tolerance <= 0.5
        assert all(0 <= drop < 1 for drop in rules.max_score_drop.values())
        return rules.rules == rules and bool(stored(rules.model_dump()))

    fuzz(attempt)
