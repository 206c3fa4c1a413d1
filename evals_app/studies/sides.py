"""One side of a study: its trials by pack and case, and the way to run those cases again."""

from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Sequence

from django.utils.functional import cached_property

from evals_app.grading.outcomes import Outcome
from evals_app.models import PackRun, Study, StudyInput, TrialDetail
from evals_app.preflight.plan import PlannedPack, RunPlan
from evals_app.preflight.selection import matches
from evals_app.runs.frozen import read_frozen_pack, read_servers
from evals_app.runs.results import read_findings
from evals_app.runs.study_inputs import current_trials
from evals_app.statistics.intervals import PassCount
from evals_app.statistics.policy import FORGIVABLE_SKIP, forgiven_failures
from evals_app.trials.figures import graded, passes_by_case
from evals_app.trials.frozen_pack import FrozenPack
from evals_app.trials.results import TrialSummary
from evals_app.trials.snapshot import RunOptions, Snapshot, names_digest
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json

# An agent's id and a case's name.
CaseKey = tuple[str, str]
SIDE_NAMES = ("baseline", "candidate")
LIMITS = {"max_trials": "the limit on trials", "max_cost": "the limit on cost"}
# In a resumed study's options: how many of its trials were run under an earlier budget.
UNCOUNTED_TRIALS = "uncounted_trials"


class PackTrials:
    """One pack's trials in one run, as the study first saw them."""

    def __init__(self, pack_run: PackRun, copy: StudyInput | None, globs: Sequence[str] = ()) -> None:
        """Without a `copy`, the trial rows are read. If there are `globs`, only the cases that match one are kept."""
        self.pack_run, self._copy, self._globs = pack_run, copy, globs
        self.can_run_again = not pack_run.run.is_history
        # Whether it was run for the study at hand.
        self.is_live = False

    @cached_property
    def frozen(self) -> FrozenPack:
        return read_frozen_pack(
            self.pack_run, self._copy.options if self._copy else self.pack_run.run.options
        )

    @property
    def can_recheck(self) -> bool:
        """Whether fresh trials would test what these did. No snapshot holds an own agent's or MCP server's code."""
        uses_outside_code = self.frozen.snapshot.model.external or self.pack_run.sealed_servers
        return self.can_run_again and (self.is_live or not uses_outside_code)

    @cached_property
    def by_case(self) -> dict[str, list[TrialSummary]]:
        found: dict[str, list[TrialSummary]] = defaultdict(list)
        rows = self._copy.trials if self._copy else current_trials(self.pack_run)
        for trial in map(TrialSummary._make, rows):
            found[trial.case].append(trial)
        return {name: trials for name, trials in found.items() if self._is_chosen(name)}

    def _is_chosen(self, name: str) -> bool:
        return not self._globs or any(matches(self.frozen.case(name), glob) for glob in self._globs)

    @property
    def trials(self) -> list[TrialSummary]:
        return [trial for trials in self.by_case.values() for trial in trials]

    @cached_property
    def passes(self) -> dict[str, PassCount]:
        """By case, for the cases that have a graded trial."""
        return passes_by_case(self.trials)

    @cached_property
    def forgiven(self) -> dict[str, int]:
        """The failures of each case that would not fail a run of these trials."""
        trials, floor = self.trials, None
        # A study may have chosen only some cases of a whole run, and the floor is not for those.
        if len(trials) == self.pack_run.trial_count:
            skips = Counter(trial.error_code for trial in trials if trial.outcome == Outcome.SKIP)
            # Whether they are forgiven is up to the study. Leaving them out can only make the floor stricter.
            floor = self.pack_run.floor_given(
                Counter(trial.outcome for trial in trials), skips[FORGIVABLE_SKIP]
            )
        endings = ((trial.case, trial.outcome) for trial in trials)
        return forgiven_failures(endings, self.pack_run.min_pass_rates, floor)

    def is_checked_like(self, other: "PackTrials", name: str) -> bool:
        """Whether both sides decide in the same way if this case passes."""
        digests = [side.frozen.checks_digest(side.frozen.case(name)) for side in (self, other)]
        if any(not digest or digest.startswith("?") for digest in digests):
            return self._check_names(name) == other._check_names(name)
        return digests[0] == digests[1]

    def _check_names(self, name: str) -> str:
        """The names of the case's checks, which is all that the original runner's reports say of them."""
        imported = (self.frozen.snapshot.check_digests or {}).get(name, "")
        if imported.startswith("?"):
            return imported
        # A retry never changes a graded trial, so its row still holds what the study saw.
        first_graded = [trial.id for trial in graded(self.by_case.get(name, ()))[:1]]
        detail = TrialDetail.objects.filter(pk__in=first_graded).only("findings").first()
        checks = read_findings(detail).checks if detail else []
        return names_digest(check.name for check in checks)

    def planned(self, names: Iterable[str], snapshot: Snapshot | None = None) -> PlannedPack:
        """These cases, ready to be run again on the run's own snapshot or on the one given."""
        cases = [(self.frozen.positions[name], self.frozen.case(name)) for name in names]
        return PlannedPack(
            self.frozen.pack, snapshot or self.frozen.snapshot, cases, read_servers(self.pack_run)
        )


# The packs of one side or one run, by agent id.
Packs = dict[str, PackTrials]
# A study asks for a round of runs by yielding their plans, is sent each run's trials, and returns its result.
Procedure = Generator[list[RunPlan], list[Packs], Json]


def read_packs(study_id: str | None, pack_run_ids: Iterable[int], globs: Sequence[str] = ()) -> Packs:
    """From the study's copies. Where it has none, as before it starts or after it ends, from the trial rows."""
    pack_runs = PackRun.objects.filter(pk__in=list(pack_run_ids)).select_related("run", "pack")
    copies = StudyInput.objects.filter(study=study_id, pack_run__in=pack_runs)
    by_pack_run = {copy.pack_run_id: copy for copy in copies}
    return {row.pack.agent_id: PackTrials(row, by_pack_run.get(row.pk), globs) for row in pack_runs}


def sides_of(study: Study) -> tuple[Packs, Packs]:
    """The baseline and the candidate, with only the cases that the study is about."""
    baseline, candidate = (_read_side(study, name) for name in SIDE_NAMES)
    if tags := set(study.options["tags"]):
        keep_tagged([*baseline.values(), *candidate.values()], tags)
    return baseline, candidate


def _read_side(study: Study, name: str) -> Packs:
    side = read_packs(study.pk, study.sides[name]["pack_runs"], study.options["scenarios"])
    for pack in side.values():
        pack.is_live = study.sides[name]["is_live"]
    return side


def keep_tagged(packs: list[PackTrials], tags: set[str], also: Iterable[tuple[str, str]] = ()) -> None:
    """A tag on either side counts, since an older run or a report may not have it.

    `also` has the agent and id of each scenario that is tagged on a side that has not been run yet.
    """
    tagged = set(also) | {
        (each.frozen.pack.agent_id, scenario.id)
        for each in packs
        for scenario in each.frozen.pack.scenarios
        if tags.intersection(scenario.tags)
    }
    for each in packs:
        each.by_case = {
            name: trials
            for name, trials in each.by_case.items()
            if (each.frozen.pack.agent_id, each.frozen.case(name).scenario.id) in tagged
        }


def plan_again(study: Study, like: PackTrials, planned: PlannedPack, repeat: int) -> RunPlan:
    return RunPlan(study.org_id, options_again(study.options, like, repeat), [planned])


def options_again(study_options: Json, like: PackTrials, repeat: int) -> RunOptions:
    """The judge switch and backend of `like`, with the study's concurrency, retries and limits."""
    earlier = like.frozen.options
    changes: Json = {
        "use_judge": earlier.use_judge,
        "backend": earlier.backend,
        "timeout_s": study_options["timeout_s"] or earlier.timeout_s,
        "repeat": repeat,
        "scenarios": [],
        "tags": [],
    }
    options = {name: value for name, value in study_options.items() if name != UNCOUNTED_TRIALS}
    return RunOptions(**options | changes)


def shortest_names(keys: Iterable[CaseKey]) -> dict[CaseKey, str]:
    """Each distinct case's name, in order. It has its agent's id in front only if another pack has the name too."""
    distinct = list(dict.fromkeys(keys))
    uses = Counter(name for _, name in distinct)
    return {(agent, name): name if uses[name] == 1 else f"{agent}/{name}" for agent, name in distinct}


def check_enough_for_arms(max_trials: int | None, arm_count: int) -> None:
    if max_trials and max_trials < arm_count:
        raise UserError(
            f"The limit on trials is shared among the {arm_count} arms, so it must be at least {arm_count}.",
            field="max_trials",
        )


def limit_reached(trials: Iterable[TrialSummary]) -> str | None:
    """The limit that kept some of these trials from running, in words."""
    for trial in trials:
        if trial.outcome == Outcome.SKIP and trial.error_code in LIMITS:
            return LIMITS[trial.error_code]
    return None


def trials_used(study: Study) -> int:
    """How many trials the study's own finished runs took. A skipped trial takes none."""
    copies = study.inputs.filter(pack_run__run__study=study).values_list("trials", flat=True)
    trials = (TrialSummary._make(row) for rows in copies for row in rows)
    return sum(trial.outcome != Outcome.SKIP for trial in trials)
