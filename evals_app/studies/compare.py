"""A comparison, once both sides have their first trials: recheck the cases that moved, and decide."""

from collections import defaultdict

from evals_app.models import Study
from evals_app.statistics.gate import FRESH_TRIALS, SUSPECT_DROP, Gate, Pair
from evals_app.statistics.intervals import PassCount
from evals_app.studies.conclusion import Sides
from evals_app.studies.plain_conclusion import PlainConclusion
from evals_app.studies.sides import CaseKey, Packs, PackTrials, Procedure, plan_again, sides_of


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
    rechecks: Sides = ({}, {})
    # Once it is resumed, other cases may have moved. So earlier rounds are taken as they are, and not planned again.
    for _ in study.rounds:
        _add_round(rechecks, sides, (yield []))
    pairs = comparable_pairs(*sides)
    gate = Gate(pairs, _earlier_suspects(pairs, rechecks))
    rechecked = {key for side in rechecks for key in _passes(side)}
    moved_cases: dict[str, list[str]] = defaultdict(list)
    for agent, name in (*gate.suspects, *gate.improved):
        if (agent, name) not in rechecked:
            moved_cases[agent].append(name)
    plans = [
        plan_again(study, side[agent], side[agent].planned(names), FRESH_TRIALS)
        for agent, names in moved_cases.items()
        for side in sides
        if side[agent].can_recheck
    ]
    if plans:
        _add_round(rechecks, sides, (yield plans))

    is_baseline_old = not study.sides["baseline"]["is_live"]
    decision = gate.decide(*map(_passes, rechecks), is_baseline_old=is_baseline_old)
    p_values = {key: p_value for key, (_, p_value) in decision.evidence.items()}
    return PlainConclusion(
        study, sides, rechecks, gate.pairs, decision.states, p_values, gate, decision
    ).as_json()


def _add_round(rechecks: Sides, sides: Sides, runs: list[Packs]) -> None:
    """For each pack, a round has a run of each side that can be rechecked, with the baseline's first."""
    by_agent: dict[str, list[PackTrials]] = defaultdict(list)
    for run in runs:
        for agent, pack in run.items():
            by_agent[agent].append(pack)
    for agent, packs in by_agent.items():
        owners = [found for found, side in zip(rechecks, sides, strict=True) if side[agent].can_recheck]
        for found, pack in zip(owners, packs, strict=True):
            if agent in found:
                pack.by_case = found[agent].by_case | pack.by_case
            found[agent] = pack


def _earlier_suspects(pairs: dict[CaseKey, Pair], rechecks: Sides) -> list[CaseKey]:
    """The rechecked cases that have not moved by half, now that more first trials are in, but whose fall may be real."""
    before, after = map(_passes, rechecks)
    return [
        key
        for key, pair in pairs.items()
        if (key in before or key in after)
        and abs(pair.drop) < SUSPECT_DROP
        and max(pair.drop, Pair(before.get(key, pair.baseline), after.get(key, pair.candidate)).drop) > 0
    ]


def _passes(packs: Packs) -> dict[CaseKey, PassCount]:
    """A case whose trials all ended ungraded counts as none of none."""
    return {
        (agent, name): pack.passes.get(name, PassCount(0, 0))
        for agent, pack in packs.items()
        for name in pack.by_case
    }
