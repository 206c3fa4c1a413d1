"""The trials that a comparison with a tolerance counted, and what they say of each case."""

from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass

from evals_app.models import Study
from evals_app.statistics.gate import Pair
from evals_app.statistics.tolerance import SUSPECT_DROP, ToleranceTest
from evals_app.studies.conclusion import Sides
from evals_app.studies.sequential.cases import Cases
from evals_app.studies.sequential.evidence import Evidence
from evals_app.studies.sides import SIDE_NAMES, CaseKey, PackTrials, read_packs
from evals_app.trials.figures import graded, total_cost
from evals_app.trials.results import TrialSummary


@dataclass
class CountedTrials:
    sides: Sides
    rechecks: Sides
    # Of every trial that finished, counted or not. None if a price is unknown.
    cost_usd: float | None


def counted_trials(study: Study, evidence: Evidence, cases: Cases) -> CountedTrials:
    sides = [read_packs(None, study.sides[name]["pack_runs"]) for name in SIDE_NAMES]
    rechecks: Sides = ({}, {})
    cost = total_cost(pack.pack_run.cost_usd for side in sides for pack in side.values())
    uncounted = {*evidence.unneeded, *(trial.id for draw in evidence.queue.draws for trial in draw.trials)}
    compared = set(cases.keys[: evidence.test.cases])
    for side, side_rechecks, chosen in zip(sides, rechecks, cases.sides, strict=True):
        for agent, pack in side.items():
            pack.is_live = True
            # It is worked out now because a pack's floor applies only to all of a run's trials.
            _ = pack.forgiven
            counted = {
                name: [_as_counted(trial, evidence) for trial in trials if trial.id not in uncounted]
                for name, trials in pack.by_case.items()
            }
            pack.by_case, side_rechecks[agent] = {}, _without_trials(pack)
            for name in (name for owner, name in chosen if owner == agent):
                trials = counted.get(name, [])
                if (agent, name) not in compared:
                    # It is listed even if the test stopped before its turn.
                    pack.by_case[name] = trials
                elif trials:
                    pack.by_case[name], side_rechecks[agent].by_case[name] = _split(trials, evidence)
    baseline, candidate = sides
    return CountedTrials((baseline, candidate), rechecks, cost)


def _as_counted(trial: TrialSummary, evidence: Evidence) -> TrialSummary:
    if trial.id not in evidence.ungraded:
        return trial
    outcome, error_code = evidence.ungraded[trial.id]
    reason = trial.reason if trial.error_code == error_code else error_code
    return trial._replace(outcome=outcome, error_code=error_code, reason=reason)


def _without_trials(pack: PackTrials) -> PackTrials:
    empty = copy(pack)
    empty.by_case = {}
    return empty


def _split(trials: list[TrialSummary], evidence: Evidence) -> tuple[list[TrialSummary], list[TrialSummary]]:
    """One side's trials of a case in the rounds, and in its recheck. If the rounds graded none, all stand for it."""
    first = evidence.first_recheck
    in_rounds = [trial for trial in trials if first is None or trial.id < first]
    if not graded(in_rounds):
        return trials, []
    return in_rounds, [trial for trial in trials if first is not None and trial.id >= first]


def paired_passes(sides: Sides, keys: Iterable[CaseKey]) -> dict[CaseKey, Pair]:
    baseline, candidate = sides
    return {
        (agent, name): Pair(baseline[agent].passes[name], candidate[agent].passes[name])
        for agent, name in keys
        if name in baseline[agent].passes and name in candidate[agent].passes
    }


def case_states(test: ToleranceTest, cases: Cases, pairs: Mapping[CaseKey, Pair]) -> dict[CaseKey, str]:
    """Each is a key of `LISTS`. A case that is left out here is one that a side never had graded."""
    baseline, candidate = cases.sides
    states = {key: "removed" for key in baseline if key not in candidate}
    for number, key in enumerate(cases.keys):
        if number >= test.cases:
            states[key] = "checks_changed" if key in baseline else "new"
        elif key in pairs:
            states[key] = _state(pairs[key], test, number)
    return states


def _state(pair: Pair, test: ToleranceTest, number: int) -> str:
    found = test.rechecks[number].state if number in test.rechecks else ""
    if found in ("regressed", "unconfirmed"):
        return found
    # Its graded trials alone can be down by half when its pairs are not, and then it was never a suspect.
    if pair.drop >= SUSPECT_DROP and (number in test.rechecks or not test.is_within):
        return found or "unconfirmed"
    if all(side.passes < side.trials for side in pair):
        return "still_failing"
    return "lower" if pair.drop > 0 else "same"
