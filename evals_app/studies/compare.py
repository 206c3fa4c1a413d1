"""A comparison, once both sides have their first trials: recheck the cases that moved, and decide."""

from collections import defaultdict

from evals_app.models import Study
from evals_app.statistics.gate import FRESH_TRIALS, Gate, Pair
from evals_app.statistics.intervals import PassCount
from evals_app.studies.plain_conclusion import PlainConclusion
from evals_app.studies.sides import CaseKey, Packs, Procedure, plan_again, sides_of


def comparable_pairs(baseline: Packs, candidate: Packs) -> dict[CaseKey, Pair]:
    """Both sides' passes, for each case that both graded with the same checks."""
    pairs = {}
    for agent, after in candidate.items():
        if agent not in baseline:
            continue
        before = baseline[agent]
        for name, count in after.passes.items():
            if name in before.passes and after.is_checked_like(before, name):
                pairs[agent, name] = Pair(before.passes[name], count)
    return pairs


def compare(study: Study) -> Procedure:
    sides = sides_of(study)
    gate = Gate(comparable_pairs(*sides))
    moved_cases: dict[str, list[str]] = defaultdict(list)
    for agent, name in (*gate.suspects, *gate.improved):
        moved_cases[agent].append(name)

    rechecks: tuple[Packs, Packs] = ({}, {})
    plans, destinations = [], []
    for agent, names in moved_cases.items():
        for side, side_rechecks in zip(sides, rechecks, strict=True):
            if side[agent].can_recheck:
                plans.append(plan_again(study, side[agent], side[agent].planned(names), FRESH_TRIALS))
                destinations.append(side_rechecks)
    if plans:
        runs = yield plans
        for side_rechecks, packs in zip(destinations, runs, strict=True):
            side_rechecks.update(packs)

    is_baseline_old = not study.sides["baseline"]["is_live"]
    decision = gate.decide(*map(_passes, rechecks), is_baseline_old=is_baseline_old)
    p_values = {key: p_value for key, (_, p_value) in decision.evidence.items()}
    return PlainConclusion(
        study, sides, rechecks, gate.pairs, decision.states, p_values, gate, decision
    ).as_json()


def _passes(packs: Packs) -> dict[CaseKey, PassCount]:
    """A case whose trials all ended ungraded counts as none of none."""
    return {
        (agent, name): pack.passes.get(name, PassCount(0, 0))
        for agent, pack in packs.items()
        for name in pack.by_case
    }
