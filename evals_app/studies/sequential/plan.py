"""Planning a comparison with a tolerance, in which both sides are run now."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from django.utils.functional import cached_property

from evals_app.preflight.estimate import estimate
from evals_app.preflight.plan import RunPlan
from evals_app.statistics.tolerance import UNCOMPARED_TRIALS
from evals_app.statistics.tolerance_forecast import trials_if_alike
from evals_app.studies.sequential.cases import Positions
from evals_app.studies.sequential.evidence import Budget
from evals_app.studies.sides import SIDE_NAMES, CaseKey, Packs, PackTrials, keep_tagged, options_again
from evals_app.trials.snapshot import RunOptions
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json, counted


@dataclass
class SequentialPlan:
    baseline: RunPlan
    candidate: RunPlan
    options: RunOptions
    tolerance: float

    @cached_property
    def compared(self) -> set[CaseKey]:
        """The cases that both sides have, and check in the same way."""
        before, after = _checks(self.baseline), _checks(self.candidate)
        return {key for key, digest in after.items() if before.get(key) == digest}

    @property
    def case_count(self) -> int:
        """Of the candidate, which runs its cases whether they can be compared or not."""
        return sum(len(planned.cases) for planned in self.candidate.packs)

    @property
    def budget(self) -> Budget:
        return Budget.chosen(self.options.max_trials, self.options.max_cost, self.case_count, self.tolerance)

    @property
    def trials_if_alike(self) -> int:
        return trials_if_alike(len(self.compared), self.case_count - len(self.compared), self.tolerance)

    def positions(self, side: RunPlan, *, are_compared: bool) -> Positions:
        return {
            planned.pack.agent_id: [
                position
                for position, case in planned.cases
                if ((planned.pack.agent_id, case.name) in self.compared) == are_compared
            ]
            for planned in side.packs
        }

    def without_trials(self, side: RunPlan) -> RunPlan:
        """What the side's run is created from, since its trials are added as they are drawn."""
        packs = [replace(each, repeats={case.name: 0 for _, case in each.cases}) for each in side.packs]
        return replace(side, packs=packs)

    def warnings(self) -> list[str]:
        """Such a budget can still find a large drop, so it is not refused."""
        budget, needed = self.budget, self.trials_if_alike
        cost = self._estimate_if_alike()["cost_usd"] if budget.cost_usd else None
        is_short_of_trials = budget.trials is not None and budget.trials < needed
        if not is_short_of_trials and not (budget.cost_usd and cost and budget.cost_usd < cost):
            return []
        return [
            f"A budget of {budget} may show that the candidate is worse, but is unlikely to show that it is not. "
            f"That takes whole rounds of {counted(2 * len(self.compared), 'trial')}, and "
            f"{counted(needed, 'trial')} if the sides never disagree."
        ]

    def estimate(self) -> Json:
        notes = [
            "That is what `no_worse` takes if the sides never disagree. "
            "Flaky cases take more, and a large drop is found in fewer.",
            f"It stops as soon as it knows, and at the latest after {self.budget}.",
            *self.warnings(),
        ]
        figures = {
            "tolerance": self.tolerance,
            "max_trials": self.budget.trials,
            "max_cost": self.budget.cost_usd,
        }
        return self._estimate_if_alike() | figures | {"notes": notes}

    def _estimate_if_alike(self) -> Json:
        rounds = trials_if_alike(len(self.compared), 0, self.tolerance) // (2 * len(self.compared))
        return estimate(
            [
                self._with_trials(self.baseline, rounds, 0),
                self._with_trials(self.candidate, rounds, UNCOMPARED_TRIALS),
            ]
        )

    def _with_trials(self, side: RunPlan, compared: int, uncompared: int) -> RunPlan:
        """The side's plan, with this many trials of each case of either kind."""
        packs = []
        for planned in side.packs:
            repeats = {
                case.name: compared if (planned.pack.agent_id, case.name) in self.compared else uncompared
                for _, case in planned.cases
            }
            if any(repeats.values()):
                packs.append(replace(planned, repeats=repeats))
        return replace(side, packs=packs)


def plan_sequential(
    sides: Sequence[RunPlan | Packs], options: RunOptions, tolerance: float
) -> SequentialPlan:
    """Each side is a plan, or stored trials whose snapshots are run again. What cannot work is refused here."""
    stored = [pack for side in sides if not isinstance(side, RunPlan) for pack in side.values()]
    if options.tags:
        keep_tagged(stored, set(options.tags), also=_planned_tags(sides, set(options.tags)))
    plans = [
        side if isinstance(side, RunPlan) else _plan_again(name, side, options)
        for name, side in zip(SIDE_NAMES, sides, strict=True)
    ]
    # The study keeps the count of trials, and the runs share the limit on cost.
    own = {"max_trials": None, "max_cost": options.max_cost, "fail_fast": False, "repeat": 1}
    baseline, candidate = (replace(each, options=each.options.model_copy(update=own)) for each in plans)
    plan = SequentialPlan(baseline, candidate, options, tolerance)
    if not plan.compared:
        raise UserError(
            "No case can be compared, because the checks or the judge of every shared case differ between the "
            "sides. Run the baseline's setup on today's packs, as in --baseline model=NAME or harness=NAME@REV.",
            field="baseline",
        )
    return plan


def _planned_tags(sides: Sequence[RunPlan | Packs], tags: set[str]) -> set[tuple[str, str]]:
    return {
        (planned.pack.agent_id, scenario.id)
        for side in sides
        if isinstance(side, RunPlan)
        for planned in side.packs
        for scenario in planned.pack.scenarios
        if tags.intersection(scenario.tags)
    }


def _plan_again(name: str, side: Packs, options: RunOptions) -> RunPlan:
    packs = [pack for pack in side.values() if pack.by_case] or list(side.values())
    for pack in packs:
        if reason := _why_it_cannot_run(pack):
            raise UserError(
                f"A comparison with a tolerance runs both sides, and the {name} cannot be run again: {reason}. "
                f"Give the {name} as settings, such as model=NAME or harness=NAME@REV, or compare without a tolerance.",
                field=name,
            )
    again = [options_again(options.model_dump(), pack, 1) for pack in packs]
    if any(each != again[0] for each in again):
        raise UserError(
            f"The packs of the {name} were run with different backends, timeouts or judge switches, so they "
            "cannot be run again together. Compare them one at a time.",
            field=name,
        )
    return RunPlan(packs[0].pack_run.run.org_id, again[0], [pack.planned(pack.by_case) for pack in packs])


def _why_it_cannot_run(pack: PackTrials) -> str | None:
    if not pack.can_run_again:
        return "it is a report file, or a run that was published or imported, which is history only"
    if pack.can_recheck:
        return None
    code = "an agent of your own" if pack.frozen.snapshot.model.external else "an MCP server"
    return f"{pack.frozen.pack.agent_id} uses {code}, whose code of that time is not in the snapshot"


def _checks(plan: RunPlan) -> Mapping[CaseKey, str]:
    return {
        (planned.pack.agent_id, case.name): planned.snapshot.checks_digest(
            case, use_judge=plan.options.use_judge
        )
        for planned in plan.packs
        for _, case in planned.cases
    }
