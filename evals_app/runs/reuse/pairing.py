"""Pairing each case of a new run with the case of an earlier run that it may take from."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass

from evals_app.models import PackRun, Run
from evals_app.packs.pack import Case
from evals_app.preflight.plan import RunPlan
from evals_app.runs.frozen import read_frozen_pack
from evals_app.trials.digests import StepDigests
from evals_app.trials.frozen_pack import FrozenPack
from evals_app.trials.step import Step

# An agent's id and a case's name.
CaseKey = tuple[str, str]


@dataclass(frozen=True, slots=True)
class DigestedCase:
    frozen: FrozenPack
    case: Case
    # Of all that its agent sees.
    digest: str

    @property
    def key(self) -> CaseKey:
        return self.frozen.pack.agent_id, self.case.name

    def step(self) -> Step:
        return _step(self.frozen, self.case)


def _step(frozen: FrozenPack, case: Case) -> Step:
    return frozen.step(case, frozen.task(case), frozen.assertions(case))


def _digested(frozen: FrozenPack, cases: Sequence[Case]) -> list[DigestedCase]:
    digests = StepDigests()
    return [
        DigestedCase(frozen, case, digests.of(_step(frozen, case), frozen.backend(case))) for case in cases
    ]


def planned_cases(plan: RunPlan) -> list[DigestedCase]:
    cases = []
    for planned in plan.packs:
        frozen = FrozenPack(planned.pack, planned.snapshot, plan.options)
        cases += _digested(frozen, [case for _, case in planned.cases])
    return cases


def earlier_cases(source: Run, pack_run: PackRun) -> list[DigestedCase]:
    frozen = read_frozen_pack(pack_run, source.options)
    positions = pack_run.trials.order_by("position").values_list("position", flat=True).distinct()
    return _digested(frozen, [frozen.cases[position] for position in positions])


def pair_cases(planned: list[DigestedCase], earlier: list[DigestedCase]) -> dict[CaseKey, DigestedCase]:
    """The planned case that may take from each earlier one, by the earlier one's key. No case is in two pairs.

    A case is paired with its namesake if their agents saw the same. Otherwise it is paired with a case that saw
    the same under a name that is now gone or means something else. Failing both, it is paired with its namesake,
    whose verdicts may fit a new answer.
    """
    waiting = {new.key: new for new in planned}
    packs = {new.frozen.pack.agent_id: new.frozen for new in planned}
    pairs: dict[CaseKey, DigestedCase] = {}
    spare: dict[str, deque[CaseKey]] = defaultdict(deque)
    for old in earlier:
        agent_id, name = old.key
        namesake = waiting.get(old.key)
        is_only_left_out = namesake is None and agent_id in packs and name in packs[agent_id].positions
        if namesake and namesake.digest == old.digest:
            pairs[old.key] = waiting.pop(old.key)
        elif not is_only_left_out:
            spare[old.digest].append(old.key)
    for new in list(waiting.values()):
        if spare.get(new.digest):
            pairs[spare[new.digest].popleft()] = waiting.pop(new.key)
    return {old.key: waiting[old.key] for old in earlier if old.key in waiting} | pairs
