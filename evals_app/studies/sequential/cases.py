"""The cases of a comparison with a tolerance, by the numbers that its test knows them by."""

from dataclasses import dataclass
from functools import lru_cache

from evals_app.models import Study
from evals_app.runs.growing import RunCase
from evals_app.studies.sides import SIDE_NAMES, CaseKey, read_packs

# By agent id, the positions of a side's chosen cases in their pack.
Positions = dict[str, list[int]]


@dataclass(frozen=True)
class Cases:
    """A case's number is its index in `keys`: first those that are compared, then the candidate's others."""

    keys: list[CaseKey]
    # For the baseline and for the candidate, where each of its chosen cases is in its run.
    sides: tuple[dict[CaseKey, RunCase], dict[CaseKey, RunCase]]

    def in_run(self, side: int, number: int) -> RunCase:
        return self.sides[side][self.keys[number]]


@lru_cache(maxsize=16)
def cases_of(study_id: str) -> Cases:
    """They never change, and are needed after every commit."""
    sides = Study.objects.values_list("sides", flat=True).get(pk=study_id)
    found: list[dict[CaseKey, RunCase]] = []
    for name in SIDE_NAMES:
        packs = read_packs(None, sides[name]["pack_runs"])
        found.append({})
        for group in ("compared", "uncompared"):
            for agent, positions in sides[name][group].items():
                for position in positions:
                    case = packs[agent].frozen.cases[position].name
                    found[-1][agent, case] = RunCase(packs[agent].pack_run.pk, case, position)
    baseline, candidate = found
    return Cases(list(candidate), (baseline, candidate))
