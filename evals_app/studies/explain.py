"""Which change made a run worse? The regressed cases are run on mixtures of the two snapshots until it shows."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field, replace
from math import ceil

from evals_app.models import Study
from evals_app.preflight.plan import RunPlan
from evals_app.runs.changes.between import changes_between
from evals_app.runs.changes.change import Kind
from evals_app.runs.changes.mixtures import Mixtures
from evals_app.runs.frozen import read_servers
from evals_app.statistics.delta_debug import Subset, smallest_cause, without
from evals_app.statistics.exact import holm, is_significant, p_worse
from evals_app.statistics.gate import FRESH_TRIALS, LEVEL, SUSPECT_DROP, Pair
from evals_app.statistics.intervals import PassCount
from evals_app.studies.compare import comparable_pairs
from evals_app.studies.sides import (
    Packs,
    PackTrials,
    Procedure,
    limit_reached,
    plan_again,
    sides_of,
    trials_used,
)
from harnesses_app.lib.text import Json, clip, counted, quoted

MOST_CASES = 10
MOST_CAUSES = 5
MOST_MIXTURES = 300
# For each kind of change that a mixture can apply, the kinds between two runs that it may be part of.
_LAYERS = (Kind.HARNESS, Kind.AGENT)
_KINDS_TRIED_BY: dict[str, tuple[Kind, ...]] = {
    "model": (Kind.MODEL, Kind.AGENT),
    "parameter": (Kind.PARAMETERS,),
    "prompt": _LAYERS,
    "capability": _LAYERS,
    "agent_field": (Kind.AGENT,),
    "harness_field": (Kind.HARNESS,),
    "task": (Kind.PACK,),
}
Passes = dict[str, PassCount]


class _CannotTell(Exception):
    pass


def explain(study: Study) -> Procedure:
    searches = searches_of(study)
    for search in searches:
        try:
            yield from search.run()
        except _CannotTell as reason:
            search.doubts.append(str(reason))
    causes = [cause for search in searches for cause in search.causes]
    doubts = [doubt for search in searches for doubt in search.doubts]
    if not any(search.cases for search in searches):
        doubts = ["no case that both runs check in the same way did worse in the second"]
    return {
        "explanation_id": study.pk,
        "verdict": "explained" if causes else "could_not_tell",
        "summary": _summary(causes, doubts),
        "exit_code": 0 if causes and not any(search.was_cut_short for search in searches) else 3,
        "good_run_id": study.baseline_run_id,
        "bad_run_id": study.candidate_run_id,
        "causes": causes,
        "reasons": doubts,
        "changes": [change for search in searches for change in search.listed_changes],
        "other_changes": [change for search in searches for change in search.other_changes],
        "trials": trials_used(study),
    }


def searches_of(study: Study) -> list["Search"]:
    good, bad = sides_of(study)
    pairs = comparable_pairs(good, bad)
    drops = sorted((key for key in pairs if pairs[key].drop > 0), key=lambda key: -pairs[key].drop)
    drops = [key for key in drops if pairs[key].drop >= SUSPECT_DROP] or drops
    return [
        Search(study, good[agent], bad[agent], [name for owner, name in drops if owner == agent][:MOST_CASES])
        for agent in bad
        if agent in good
    ]


@dataclass
class Search:
    """The search for the causes of the regressions in one pack."""

    study: Study
    good: PackTrials
    bad: PackTrials
    cases: list[str]
    causes: list[Json] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    was_cut_short: bool = False

    def __post_init__(self) -> None:
        self._differences = Mixtures(self.good.frozen.snapshot, self.bad.frozen.snapshot)
        old, new = (
            "\n\n".join(side.frozen.case(name).task().whole for name in self.cases)
            for side in (self.good, self.bad)
        )
        self._pack_of = self._differences.choice(
            "task",
            "the cases' tasks and fixtures",
            (self.good, old),
            (self.bad, new),
            show=lambda each: each[1],
        )
        self._everything = tuple(range(len(self._differences.changes)))
        self._mixtures_run = 0
        self._found = changes_between(self.good.pack_run, self.bad.pack_run)

    @property
    def listed_changes(self) -> list[Json]:
        """A report holds no prompt, so nothing can be said of how its run differs."""
        if self.good.frozen.is_imported or self.bad.frozen.is_imported:
            return []
        return [self._change(index) for index in self._everything]

    @property
    def other_changes(self) -> list[Json]:
        """What differs and is not among the listed changes, so that no mixture tries it."""
        pack = self.bad.frozen.pack.agent_id
        tried = {kind for change in self.listed_changes for kind in _KINDS_TRIED_BY[change["kind"]]}
        good, bad = self.good.frozen.snapshot.model, self.bad.frozen.snapshot.model
        if (good.base_url, good.api) != (bad.base_url, bad.api):
            # An agent's own address is frozen with its model, and is tried with it.
            tried.add(Kind.PROVIDER)
        return [{"pack": pack, **each.as_json()} for each in self._found.changes if each.kind not in tried]

    def first_round(self) -> list[RunPlan]:
        if not self.cases:
            return []
        return [self._plan(subset, self.cases, FRESH_TRIALS) for subset in ((), self._everything)]

    def run(self) -> Generator[list[RunPlan], list[Packs], None]:
        if not self.cases:
            return
        if not (self.good.can_run_again and self.bad.can_run_again):
            raise _CannotTell("a published or imported run is history only, so its cases cannot be run again")
        if not self._everything:
            raise _CannotTell(self._why_nothing_to_try())
        before, after = yield from self._measure([(), self._everything], self.cases, FRESH_TRIALS)
        open_cases = _worse_cases(before, after)
        if not open_cases:
            raise _CannotTell(self._why_not_reproduced(before, after))
        # A regression that shows only in the cases together has to be followed in all of them.
        is_faint = not _each_worse(before, after)
        suspects = self._everything
        for _ in range(MOST_CAUSES):
            followed = open_cases if is_faint else open_cases[:1]
            cause = yield from self._isolate(
                suspects, followed, _pooled(before, followed), _pooled(after, followed)
            )
            rest = without(suspects, cause)
            before, alone, after = yield from self._measure([(), cause, rest], open_cases, FRESH_TRIALS)
            if not (explained := _worse_cases(before, alone)):
                raise _CannotTell(f"no set of changes made {', '.join(followed)} fail reliably enough")
            self._add_cause(
                cause, explained, [_pooled(counts, explained) for counts in (before, alone, after)]
            )
            # Cases that fail without it too have another cause.
            suspects, open_cases = rest, _worse_cases(before, after)
            if not (suspects and open_cases):
                return

    def _isolate(
        self, suspects: Subset, cases: list[str], good: PassCount, bad: PassCount
    ) -> Generator[list[RunPlan], list[Packs], Subset]:
        middle, gap = (good.rate + bad.rate) / 2, max(good.rate - bad.rate, 0.1)
        # Enough trials that a mixture seldom lands on the wrong side of the middle.
        repeat = min(max(ceil(4 / gap**2 / len(cases)), 2), 30)
        fails: dict[Subset, bool] = {}

        def which_fail(subsets: list[Subset]) -> Generator[list[RunPlan], list[Packs], list[Subset]]:
            if untried := [subset for subset in dict.fromkeys(subsets) if subset not in fails]:
                measured = yield from self._measure(untried, cases, repeat)
                for subset, counts in zip(untried, measured, strict=True):
                    count = _pooled(counts, cases)
                    fails[subset] = count.trials > 0 and count.rate <= middle
            return [subset for subset in subsets if fails[subset]]

        return (yield from smallest_cause(suspects, which_fail))

    def _measure(
        self, subsets: Sequence[Subset], cases: list[str], repeat: int
    ) -> Generator[list[RunPlan], list[Packs], list[Passes]]:
        self._mixtures_run += len(subsets)
        if self._mixtures_run > MOST_MIXTURES:
            raise _CannotTell(f"{MOST_MIXTURES} mixtures of the changes were not enough")
        runs = yield [self._plan(subset, cases, repeat) for subset in subsets]
        packs = [pack for run in runs for pack in run.values()]
        if limit := limit_reached(trial for pack in packs for trial in pack.trials):
            self.was_cut_short = True
            raise _CannotTell(f"{limit} was reached")
        if not any(pack.passes for pack in packs):
            reason = packs[0].trials[0].reason
            raise _CannotTell(f"the cases could not be run again: {clip(reason, 300)}")
        return [pack.passes for pack in packs]

    def _plan(self, applied: Subset, cases: list[str], repeat: int) -> RunPlan:
        planned = self._pack_of(applied)[0].planned(cases, self._differences.mixture(applied))
        servers = {
            name: server
            for side in (self.good, self.bad)
            for name, server in read_servers(side.pack_run).items()
        }
        return plan_again(self.study, self.bad, replace(planned, servers=servers), repeat)

    def _why_nothing_to_try(self) -> str:
        if self._found.changes:
            return f"no change between the runs can be tried by itself, but {self._found.in_words}"
        if self.bad.frozen.snapshot.model.external:
            return "nothing differs between the runs, so the agent's own code changed, or the drop was noise"
        if self._found.unknowns:
            return (
                f"no change between the runs is recorded. {' '.join(self._found.unknowns).removesuffix('.')}"
            )
        return "nothing differs between the runs, so the provider has drifted, or the drop was noise"

    def _why_not_reproduced(self, before: Passes, after: Passes) -> str:
        then, good, bad = (_pooled(counts, self.cases) for counts in (self.good.passes, before, after))
        if not (good.trials and bad.trials):
            return f"every trial of the {'bad' if good.trials else 'good'} run's setup ended in an error"
        if Pair(then, good).drop >= SUSPECT_DROP:
            drop = f"the good run's setup now passes only {good.passes} of {good.trials}"
            if others := "; ".join(change["text"] for change in self.other_changes):
                return f"{drop}, so the cause may be a change that cannot be tried by itself: {others}"
            return f"{drop}, so the provider has drifted"
        tallies = f"{good.passes} of {good.trials} against {bad.passes} of {bad.trials}"
        return f"the drop did not come back ({tallies}), so it was probably noise"

    def _add_cause(self, cause: Subset, cases: list[str], counts: list[PassCount]) -> None:
        evidence = dict(
            zip(("without", "with", "all_others"), (count._asdict() for count in counts), strict=True)
        )
        shared = {"cases": cases, "evidence": evidence | {"p_value": p_worse([(counts[0], counts[1])])}}
        group = 1 + max((each["group"] for each in self.causes), default=0)
        self.causes += [self._change(index) | shared | {"group": group} for index in cause]

    def _change(self, index: int) -> Json:
        return {"pack": self.bad.frozen.pack.agent_id, **self._differences.changes[index].as_json()}


def _pooled(counts: Passes, cases: Sequence[str]) -> PassCount:
    found = [counts[name] for name in cases if name in counts]
    return PassCount(sum(count.passes for count in found), sum(count.trials for count in found))


def _each_worse(before: Passes, after: Passes) -> list[str]:
    p_values = {name: p_worse([(before[name], after[name])]) for name in before if name in after}
    return sorted(holm(p_values, LEVEL), key=lambda name: (p_values[name], name))


def _worse_cases(before: Passes, after: Passes) -> list[str]:
    """The cases that are each worse beyond noise, the clearest first.

    If there is none, but the cases together are worse, all those that fell.
    """
    if each_worse := _each_worse(before, after):
        return each_worse
    pairs = {name: Pair(before[name], after[name]) for name in sorted(before) if name in after}
    if not is_significant(p_worse(pairs.values()), LEVEL):
        return []
    return [name for name in pairs if pairs[name].drop > 0]


def in_words(change: Json) -> str:
    text = quoted(change["text"], 120)
    if change["kind"] in ("prompt", "capability"):
        noun = "paragraph" if change["kind"] == "prompt" else "capability"
        preposition = {"added": "to", "removed": "from", "changed": "in"}[change["action"]]
        return f"the {noun} {text}, {change['action']} {preposition} {change['where']}"
    if change["kind"] == "task":
        return "the change to the cases' tasks or fixtures"
    where = f"the parameter {change['where']}" if change["kind"] == "parameter" else change["where"]
    was = f" from {quoted(change['before'], 120)} to" if change["action"] == "changed" else ":"
    return f"{where}, {change['action']}{was} {text}"


def _summary(causes: list[Json], doubts: list[str]) -> str:
    if not causes:
        return f"The cause could not be told: {doubts[0]}."
    if len(groups := {(cause["pack"], cause["group"]) for cause in causes}) > 1:
        return f"There are {counted(len(groups), 'separate cause')}."
    return f"The cause is {', together with '.join(map(in_words, causes))}."
