"""What a comparison measures beside passes: each named score, the agent's cost and its time."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from evals_app.models import Run, TrialDetail
from evals_app.statistics.paired import Change, mean_change, ratio_of_geometric_means, ratio_of_means
from evals_app.studies.score_definitions import redefined_scores
from evals_app.studies.sides import SIDE_NAMES, CaseKey, Packs, PackTrials
from evals_app.trials.figures import graded
from evals_app.trials.results import TrialSummary
from harnesses_app.lib.batches import batches

Kind = Literal["score", "cost", "latency"]
_DETAILS_AT_ONCE = 500
_REDEFINED = "its rubric, judge or check differs between the sides"


@dataclass(frozen=True)
class Measure:
    kind: Kind
    name: str
    change: Change | None = None
    cases: int = 0
    # Why there is no change, or why it leaves some cases out.
    problem: str | None = None
    includes_judge: bool = False


@dataclass(frozen=True)
class _SideOfCase:
    pack: PackTrials
    # Only the graded ones, since an error may take no time, or cost nothing.
    trials: list[TrialSummary]


_Cases = dict[CaseKey, list[_SideOfCase]]


def measure(sides: Sequence[Packs], keys: Iterable[CaseKey]) -> list[Measure]:
    """The scores by name, then cost and latency, over these cases. Both sides have graded each of them."""
    cases = {
        (agent, name): [_SideOfCase(side[agent], graded(side[agent].by_case[name])) for side in sides]
        for agent, name in keys
    }
    return [*_scores(cases), _cost(cases), _latency(cases)] if cases else []


def _scores(cases: _Cases) -> list[Measure]:
    samples: dict[str, list[tuple[list[float], list[float]]]] = defaultdict(list)
    problems: dict[str, str] = {}
    for (_, case_name), (before, after) in cases.items():
        old, new = _scores_by_name(before.trials), _scores_by_name(after.trials)
        for name in old.keys() ^ new.keys():
            problems.setdefault(name, f"only the {'baseline' if name in old else 'candidate'} has it")
        if shared := old.keys() & new.keys():
            redefined = redefined_scores(before.pack.frozen, after.pack.frozen, case_name, shared)
            problems |= dict.fromkeys(redefined, _REDEFINED)
            for name in shared - redefined:
                samples[name].append((old[name], new[name]))
    measures = []
    for name in sorted(samples.keys() | problems.keys()):
        found = samples[name]
        change = mean_change(found) if found else None
        measures.append(Measure("score", name, change, len(found), problems.get(name)))
    return measures


def _scores_by_name(trials: list[TrialSummary]) -> dict[str, list[float]]:
    found = defaultdict(list)
    for trial in trials:
        for name, score in trial.named_scores.items():
            found[name].append(score)
    return found


def _cost(cases: _Cases) -> Measure:
    for index, side_name in enumerate(SIDE_NAMES):
        sides = [case[index] for case in cases.values()]
        if any(side.pack.pack_run.run.purpose == Run.Purpose.REGRADE for side in sides):
            return Measure("cost", "cost", problem=f"the {side_name} is a regrade, which paid for no answer")
        if any(trial.cost_usd is None for side in sides for trial in side.trials):
            return Measure("cost", "cost", problem=f"the {side_name}'s cost is unknown")
    samples = [(_costs(before), _costs(after)) for before, after in cases.values()]
    return Measure("cost", "cost", ratio_of_means(samples), len(samples))


def _costs(side: _SideOfCase) -> list[float]:
    return [max(trial.cost_usd or 0.0, 0.0) for trial in side.trials]


def _latency(cases: _Cases) -> Measure:
    for index, side_name in enumerate(SIDE_NAMES):
        own = [case[index] for case in cases.values()]
        # A report without times is stored with zeros.
        timed_packs = {side.pack for side in own if any(trial.duration_ms for trial in side.trials)}
        if any(not side.pack.can_run_again and side.pack not in timed_packs for side in own):
            return Measure("latency", "latency", problem=f"the {side_name}'s times are unknown")
    sides = [side for case in cases.values() for side in case]
    # A trial's own time includes the judge's, which says nothing of the agent.
    judged = [side for side in sides if any(trial.score is not None for trial in side.trials)]
    includes_judge = any(not side.pack.can_run_again for side in judged)
    agent_ms = {} if includes_judge else _agent_times(trial.id for side in judged for trial in side.trials)

    def times(side: _SideOfCase) -> list[float]:
        return [max(agent_ms.get(trial.id, trial.duration_ms), 1) for trial in side.trials]

    samples = [(times(before), times(after)) for before, after in cases.values()]
    change = ratio_of_geometric_means(samples)
    return Measure("latency", "latency", change, len(samples), includes_judge=includes_judge)


def _agent_times(trial_ids: Iterable[int]) -> dict[int, int]:
    """A retry never changes a graded trial, so its row still holds what the study saw."""
    times = {}
    for batch in batches(trial_ids, _DETAILS_AT_ONCE):
        for pk, findings in TrialDetail.objects.filter(pk__in=batch).values_list("pk", "findings"):
            times[pk] = findings["answer"]["duration_ms"]
    return times
