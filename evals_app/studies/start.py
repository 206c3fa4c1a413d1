"""Working out the two sides of a study, and starting it. Whatever is wrong is found before any model call."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from django.db import transaction

from evals_app.models import PackRun, Run, Study
from evals_app.preflight.estimate import estimate
from evals_app.preflight.plan import RunPlan, check_prices
from evals_app.preflight.selection import select_cases
from evals_app.runs.admission import Admission
from evals_app.runs.fresh_evidence import refuse_reused
from evals_app.runs.lifecycle import find_run, refuse_health_check
from evals_app.runs.study_inputs import store_inputs
from evals_app.statistics.gate import FRESH_TRIALS
from evals_app.stored_packs.versions import all_packs
from evals_app.studies.explain import searches_of
from evals_app.studies.requests import PINNED, ComparisonRequest, ExplanationRequest, SideChoice, parse_side
from evals_app.studies.rounds import create_study_run, start_round
from evals_app.studies.rule_checks import check_rules
from evals_app.studies.rules import GateRules
from evals_app.studies.sequential.plan import SequentialPlan, plan_sequential
from evals_app.studies.sequential.steps import begin
from evals_app.studies.sides import SIDE_NAMES, Packs, read_packs
from evals_app.trials.snapshot import RunOptions, Snapshot
from harnesses_app.core.actor import Actor
from harnesses_app.lib.errors import Conflict, NotFound, UserError
from harnesses_app.lib.ids import new_id
from harnesses_app.lib.text import Json
from harnesses_app.worker.wakeups import RUN_TASK, wake

REPEAT_WITH_TOLERANCE = (
    "A comparison with a tolerance repeats the cases until it knows, so it takes no number of repeats. "
    "Leave that out, and limit the trials or the cost if you need to."
)


@dataclass
class Side:
    label: str
    # A side has either a plan that will be run now, or stored trials.
    plan: RunPlan | None = None
    stored: Packs = field(default_factory=dict)

    @property
    def case_keys(self) -> set[tuple[str, str]]:
        if self.plan:
            return {
                (planned.pack.agent_id, case.name) for planned in self.plan.packs for _, case in planned.cases
            }
        return {(agent, name) for agent, pack in self.stored.items() for name in pack.by_case}


@dataclass
class Proposal:
    """A comparison that is ready to start."""

    options: RunOptions
    baseline: Side
    candidate: Side
    rules: GateRules = field(default_factory=GateRules)

    def __post_init__(self) -> None:
        if self.baseline.case_keys.isdisjoint(self.candidate.case_keys):
            packs = [
                ", ".join(sorted({agent for agent, _ in side.case_keys})) or "nothing" for side in self.sides
            ]
            raise UserError(
                "The sides have no case in common. The baseline ran {}, and the candidate {}.".format(*packs)
            )
        if self.options.tags and not self.plans:
            stored = [pack for side in self.sides for pack in side.stored.values()]
            select_cases([pack.frozen.pack for pack in stored], self.options)
        for pack in (pack for side in self.sides for pack in side.stored.values() if pack.can_run_again):
            check_prices(RunPlan("", self.options, [pack.planned([])]))
        check_rules(self.rules, [side.plan or side.stored for side in self.sides])

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.baseline, self.candidate

    @property
    def plans(self) -> list[RunPlan]:
        return [side.plan for side in self.sides if side.plan]

    def sequential_plan(self) -> SequentialPlan | None:
        """The plan for the gate with a tolerance, if the rules have one."""
        if self.rules.tolerance is None:
            return None
        return plan_sequential(
            [side.plan or side.stored for side in self.sides], self.options, self.rules.tolerance
        )

    def estimate(self) -> Json:
        if sequential := self.sequential_plan():
            return sequential.estimate()
        return estimate(
            self.plans,
            [f"Each case that moves by half or more then gets {FRESH_TRIALS} more trials on each side."],
        )


def propose(
    org_id: str,
    choices: Sequence[SideChoice],
    options: RunOptions,
    agent_ids: Sequence[str],
    plan: Callable[[RunOptions], RunPlan] | None,
    rules: GateRules | None = None,
) -> Proposal:
    """`agent_ids` are the packs to compare, or none for all that the stored sides have. `plan` plans a live side."""
    if rules and rules.tolerance is not None:
        options = options.model_copy(update={"repeat": 1})
    sides = [Side(choice.label) for choice in choices]
    # A pin is found by pack, so the other side comes first and may say which.
    for side, choice in sorted(zip(sides, choices, strict=True), key=lambda pair: pair[1].stored == PINNED):
        if choice.stored:
            wanted = agent_ids or [
                agent for each in sides if choice.stored == PINNED for agent in each.stored
            ]
            found = stored_pack_runs(org_id, choice.stored, wanted, as_baseline=side is sides[0])
            side.stored = read_packs(None, found, options.scenarios)
    judges = [pack.frozen.snapshot.judges.get("") for side in sides for pack in side.stored.values()]
    for side, choice in zip(sides, choices, strict=True):
        if plan and not choice.stored:
            # Where nothing names a judge, each side would otherwise be judged by its own model.
            shared = options.default_judge or next((judge.label for judge in judges if judge), None)
            side.plan = plan(choice.applied_to(options).model_copy(update={"default_judge": shared}))
    if sides[0].plan and sides[1].plan:
        share_judges(sides[0].plan, sides[1].plan)
    for side, other in (sides, sides[::-1]):
        if side.plan and other.stored:
            _share_user_models(
                {agent: pack.frozen.snapshot for agent, pack in other.stored.items()}, side.plan
            )
    proposal = Proposal(options, sides[0], sides[1], rules or GateRules())
    # A side that cannot be run again is refused now, since a schedule starts its comparison much later.
    proposal.sequential_plan()
    return proposal


def share_judges(baseline: RunPlan, candidate: RunPlan) -> None:
    candidate.packs = [
        replace(own, snapshot=own.snapshot.model_copy(update={"judges": theirs.snapshot.judges}))
        for theirs, own in zip(baseline.packs, candidate.packs, strict=True)
    ]
    _share_user_models({theirs.pack.agent_id: theirs.snapshot for theirs in baseline.packs}, candidate)
    candidate.warnings = list(baseline.warnings)


def _share_user_models(others: Mapping[str, Snapshot], plan: RunPlan) -> None:
    """Have the plan's simulated users played by the models of the other side, whose snapshots are by agent id."""
    for index, own in enumerate(plan.packs):
        if theirs := others.get(own.pack.agent_id):
            models = {
                name: theirs.user_models.get(name, model) for name, model in own.snapshot.user_models.items()
            }
            plan.packs[index] = replace(own, snapshot=own.snapshot.model_copy(update={"user_models": models}))


def stored_pack_runs(
    org_id: str, reference: str, agent_ids: Sequence[str], *, as_baseline: bool
) -> list[int]:
    if reference != PINNED:
        run = find_run(org_id, reference, as_baseline=as_baseline)
        if run.is_active:
            raise Conflict(f"{run.pk} is still going. Wait for it to end.")
        refuse_health_check(run, "compared")
        refuse_reused(run, "compared")
        rows = run.pack_runs.filter(pack__agent_id__in=agent_ids) if agent_ids else run.pack_runs.all()
        return list(rows.values_list("pk", flat=True)) or list(run.pack_runs.values_list("pk", flat=True))
    packs = all_packs(org_id).filter(agent_id__in=agent_ids) if agent_ids else all_packs(org_id)
    if pinned := list(packs.exclude(baseline=None).values_list("baseline", flat=True)):
        return pinned
    raise NotFound(
        "No run is pinned for these packs. Pin one with `tackroom runs pin RUN`, or on its page.",
        field="baseline",
    )


def admit_comparison(actor: Actor, request: ComparisonRequest) -> Proposal:
    """Work out a comparison that the workers will run, for a caller who may not be the operator."""
    if request.tolerance is not None and "repeat" in request.model_fields_set:
        raise UserError(REPEAT_WITH_TOLERANCE, field="repeat")
    choices = [parse_side(request.baseline, "baseline"), parse_side(request.candidate, "candidate")]
    names = [*request.agent_ids, *(each.pack.agent_id for each in request.submissions)]
    if not names and not all(choice.stored for choice in choices):
        stored = [
            pk
            for choice in choices
            if choice.stored
            for pk in stored_pack_runs(actor.org_id, choice.stored, [], as_baseline=choice is choices[0])
        ]
        names = list(PackRun.objects.filter(pk__in=stored).values_list("pack__agent_id", flat=True))
        if not names:
            raise UserError("Give `pack`, an agent's id, or a list of them as `packs`.", field="pack")
        request = request.model_copy(update={"packs": names})
    return propose(
        actor.org_id,
        choices,
        request.options,
        names,
        lambda options: Admission(actor, request).plan(options),
        request.rules,
    )


@transaction.atomic
def start_comparison(
    actor: Actor, proposal: Proposal, worked_by: Run.WorkedBy, origin: Json | None = None, **fields: Any
) -> Study:
    study = new_study(Study.Kind.COMPARISON, actor, proposal.options, worked_by, **fields)
    study.rules = proposal.rules.model_dump(exclude_defaults=True)
    study.save()
    if sequential := proposal.sequential_plan():
        return _start_sequential(study, proposal, sequential, origin or {})
    live = iter(start_round(study, proposal.plans, **origin or {}))
    for name, side in zip(SIDE_NAMES, proposal.sides, strict=True):
        pack_runs = (
            list(next(live).pack_runs.select_related("pack"))
            if side.plan
            else [each.pack_run for each in side.stored.values()]
        )
        set_side(study, name, side.label, pack_runs, is_live=bool(side.plan))
    return start_study(study)


def _start_sequential(study: Study, proposal: Proposal, plan: SequentialPlan, origin: Json) -> Study:
    for name, side, run_plan in zip(SIDE_NAMES, proposal.sides, (plan.baseline, plan.candidate), strict=True):
        run = create_study_run(study, plan.without_trials(run_plan), **origin)
        set_side(study, name, side.label, list(run.pack_runs.select_related("pack")), is_live=True)
        study.sides[name]["source_run_ids"] = sorted({pack.pack_run.run_id for pack in side.stored.values()})
    begin(study, plan)
    return study


@transaction.atomic
def start_study(study: Study) -> Study:
    """Save the study, with a copy of the trials of each side that was run before it."""
    study.save()
    for side in study.sides.values():
        if not side["is_live"]:
            store_inputs(study.pk, PackRun.objects.filter(pk__in=side["pack_runs"]))
    return study


def compare_with_pinned(actor: Actor, run: Run) -> Study | None:
    """Start to compare a new scheduled run with its packs' pinned runs. None if no pack has one."""
    pack_runs = [each for each in run.pack_runs.select_related("pack__baseline") if each.pack.baseline]
    if not pack_runs:
        return None
    study = new_study(Study.Kind.COMPARISON, actor, RunOptions(**run.options), Run.WorkedBy.WORKERS)
    set_side(
        study,
        "baseline",
        PINNED,
        [each.pack.baseline for each in pack_runs if each.pack.baseline],
        is_live=False,
    )
    set_side(study, "candidate", "the scheduled run", pack_runs, is_live=True)
    start_study(study)
    Run.objects.filter(pk=run.pk).update(study=study)
    wake(RUN_TASK, study.pk)
    return study


def prepare_explanation(
    actor: Actor, request: ExplanationRequest, worked_by: Run.WorkedBy, **fields: Any
) -> Study:
    """An unsaved explanation, which can be estimated, or passed to `start_study`."""
    options = RunOptions(**request.model_dump(include=set(RunOptions.model_fields)))
    choices = [SideChoice(reference, reference) for reference in (request.good_run_id, request.bad_run_id)]
    proposal = propose(actor.org_id, choices, options, [], None)
    study = new_study(Study.Kind.EXPLANATION, actor, options, worked_by, **fields)
    for name, side in zip(SIDE_NAMES, proposal.sides, strict=True):
        set_side(study, name, side.label, [pack.pack_run for pack in side.stored.values()], is_live=False)
    return study


def estimate_explanation(study: Study) -> Json:
    searches = searches_of(study)
    note = (
        "That is the first round. Each cause then takes a few dozen trials to find, and 30 a case to confirm."
    )
    plans = [plan for search in searches for plan in search.first_round()]
    return estimate(plans, [note]) | {
        "changes": [change for search in searches for change in search.listed_changes]
    }


def new_study(
    kind: Study.Kind, actor: Actor, options: RunOptions, worked_by: Run.WorkedBy, **fields: Any
) -> Study:
    own = {"kind": kind, "worked_by": worked_by, "options": options.model_dump(), "created_by": actor.name}
    return Study(pk=new_id(kind.value), org_id=actor.org_id, **own, **fields)


def set_side(study: Study, name: str, label: str, pack_runs: Sequence[PackRun], *, is_live: bool) -> None:
    study.sides[name] = {"label": label, "pack_runs": [each.pk for each in pack_runs], "is_live": is_live}
    setattr(study, f"{name}_run_id", pack_runs[0].run_id)
    study.packs = [each.pack.agent_id for each in pack_runs]
