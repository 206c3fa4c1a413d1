"""A comparison, once both sides have their first trials: recheck the suspects, and decide."""

from evals_app.models import Run, Study
from evals_app.statistics.gate import FRESH_TRIALS, Gate, Pair
from evals_app.statistics.intervals import PassCount
from evals_app.studies.conclusion import Conclusion
from evals_app.studies.sides import CaseKey, Procedure, Tested, plan_again, sides_of, tested_by_agent


def comparable_pairs(baseline: dict[str, Tested], candidate: dict[str, Tested]) -> dict[CaseKey, Pair]:
    return {
        (agent, name): Pair(baseline[agent].scores[name], score)
        for agent, tested in candidate.items()
        for name, score in tested.scores.items()
        if agent in baseline
        and name in baseline[agent].scores
        and tested.is_checked_like(baseline[agent], name)
    }


def compare(study: Study) -> Procedure:
    sides = sides_of(study)
    gate = Gate(comparable_pairs(*sides))
    wanted: dict[str, list[str]] = {}
    for agent, name in (*gate.suspects, *gate.improved):
        wanted.setdefault(agent, []).append(name)
    asked = [
        (index, side[agent], names) for agent, names in wanted.items() for index, side in enumerate(sides)
    ]
    asked = [(index, tested, names) for index, tested, names in asked if tested.can_recheck]
    runs: list[Run] = []
    if asked:
        runs = yield [
            plan_again(study, tested, tested.planned(names), FRESH_TRIALS) for _, tested, names in asked
        ]
    rechecks: tuple[dict[str, Tested], dict[str, Tested]] = ({}, {})
    for (index, _, _), run in zip(asked, runs, strict=True):
        rechecks[index].update(tested_by_agent(run.pack_runs.values_list("pk", flat=True)))
    fresh_baseline, fresh_candidate = (
        {
            (agent, name): tested.scores.get(name, PassCount(0, 0))
            for agent, tested in side.items()
            for name in tested.attempts
        }
        for side in rechecks
    )
    decision = gate.decide(
        fresh_baseline, fresh_candidate, is_baseline_old=not study.sides["baseline"]["is_live"]
    )
    return Conclusion(study, sides, rechecks, gate, decision).as_json()
