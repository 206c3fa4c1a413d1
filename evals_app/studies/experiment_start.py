"""Planning the arms of an experiment, and starting it. Whatever is wrong is found before any model call."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from string import ascii_uppercase
from typing import Any

from django.db import transaction

from evals_app.models import Run, Study
from evals_app.preflight.estimate import estimate
from evals_app.preflight.plan import RunPlan, check_prices
from evals_app.runs.admission import Admission
from evals_app.studies.experiments.requests import ArmChoice, ExperimentRequest, choose_arms
from evals_app.studies.rounds import start_round
from evals_app.studies.sides import check_enough_for_arms
from evals_app.studies.start import new_study, set_side, share_judges, start_study
from evals_app.trials.snapshot import MAX_TRIALS, RunOptions
from harnesses_app.core.actor import Actor
from harnesses_app.lib.errors import Forbidden, NotFound, UserError
from harnesses_app.lib.text import Json, quoted

Planner = Callable[[RunOptions], RunPlan]
# An error in one of these fields, or in none, is about one arm. Any other is about them all.
_ARM_FIELDS = (None, "model", "harness", "agent", "backend", "parameters")


@dataclass(frozen=True)
class PlannedArm:
    letter: str
    choice: ArmChoice
    plan: RunPlan


@dataclass(frozen=True)
class ExperimentPlan:
    """An experiment that is ready to start."""

    options: RunOptions
    arms: list[PlannedArm]

    @property
    def trial_count(self) -> int:
        return sum(arm.plan.trial_count for arm in self.arms)

    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys(warning for arm in self.arms for warning in arm.plan.warnings))

    def estimate(self) -> Json:
        found = estimate([arm.plan for arm in self.arms])
        owners = [arm for arm in self.arms for _ in arm.plan.packs]
        for pack, arm in zip(found["packs"], owners, strict=True):
            pack |= {"arm": arm.letter, "label": arm.choice.label}
        arms = [
            {"arm": arm.letter, "label": arm.choice.label, "trials": arm.plan.trial_count}
            for arm in self.arms
        ]
        return found | {"arms": arms, "warnings": self.warnings}


def plan_experiment(choices: Sequence[ArmChoice], options: RunOptions, plan: Planner) -> ExperimentPlan:
    """`plan` plans the packs with one arm's options. All arms are graded as the first one is."""
    check_enough_for_arms(options.max_trials, len(choices))
    first = _plan_arm(choices[0], options, plan)
    if (total := first.trial_count * len(choices)) > MAX_TRIALS:
        raise UserError(
            f"That is {total:,} trials, over the limit of {MAX_TRIALS:,} for one experiment. "
            "Lower the repeats, or choose fewer arms or scenarios.",
            field="repeat",
        )
    # Otherwise each later arm would look for a judge of its own, which an agent that is no model does not have.
    snapshots = [planned.snapshot for planned in first.packs]
    helpers = [
        model for each in snapshots for model in (each.judges.get(""), each.user_models.get("")) if model
    ]
    later = options.model_copy(update={"default_judge": helpers[0].label}) if helpers else options
    plans = [first, *(_plan_arm(choice, later, plan) for choice in choices[1:])]
    for other in plans[1:]:
        _grade_like(first, other)
    arms = [PlannedArm(*each) for each in zip(ascii_uppercase, choices, plans, strict=False)]
    _refuse_duplicates(arms)
    return ExperimentPlan(options, arms)


def _plan_arm(choice: ArmChoice, options: RunOptions, plan: Planner) -> RunPlan:
    try:
        return plan(choice.side.applied_to(options))
    except UserError as error:
        if type(error) not in (UserError, NotFound, Forbidden) or error.field not in _ARM_FIELDS:
            raise
        if choice.is_added:
            field = "arms"
        elif error.field == "harness" or "model" not in choice.side.settings:
            field = "harnesses"
        else:
            field = "models"
        raise type(error)(f"The arm {quoted(choice.side.label)} cannot run. {error}", field=field) from None


def _grade_like(first: RunPlan, other: RunPlan) -> None:
    """Give `other` the judges, simulated users and embedding models of `first`."""
    own_warnings = other.warnings
    share_judges(first, other)
    for warning in own_warnings:
        other.warn(warning)
    for index, (theirs, own) in enumerate(zip(first.packs, other.packs, strict=True)):
        snapshot = own.snapshot.model_copy(update={"embedding_models": theirs.snapshot.embedding_models})
        other.packs[index] = replace(own, snapshot=snapshot)
    check_prices(other)


def _refuse_duplicates(arms: Sequence[PlannedArm]) -> None:
    """By what would be run, since one model or harness can be written in several ways."""
    setups = {arm.letter: _setup(arm.plan) for arm in arms}
    for one, other in combinations(arms, 2):
        if setups[one.letter] == setups[other.letter]:
            raise UserError(
                f"The arms {quoted(one.choice.side.label)} and {quoted(other.choice.side.label)} would run the "
                "same agent, harness, model and parameters. Remove one. For more trials, raise the repeats.",
                field="arms" if other.choice.is_added else None,
            )


def _setup(plan: RunPlan) -> list[object]:
    return [
        (
            planned.snapshot.layers,
            planned.snapshot.model,
            [planned.snapshot.backend(plan.options, case.settings) for _, case in planned.cases],
        )
        for planned in plan.packs
    ]


def admit_experiment(actor: Actor, request: ExperimentRequest) -> ExperimentPlan:
    """Plan an experiment that the workers will run, for a caller who may not be the operator."""
    choices = choose_arms(request.models, request.harnesses, request.arms)
    request.check_agents_are_named([choice.side.settings.get("agent") for choice in choices])
    for name in ("model", "harness"):
        if getattr(request, name) and all(name in choice.side.settings for choice in choices):
            raise UserError(f"Every arm names its own {name}, so `{name}` would not be used.", field=name)
    return plan_experiment(choices, request.options, Admission(actor, request).plan)


@transaction.atomic
def start_experiment(
    actor: Actor, plan: ExperimentPlan, worked_by: Run.WorkedBy, origin: Json | None = None, **fields: Any
) -> Study:
    """Each arm is a side of the study, under its letter, and has one run."""
    study = new_study(Study.Kind.EXPERIMENT, actor, plan.options, worked_by, **fields)
    study.save()
    runs = start_round(study, [arm.plan for arm in plan.arms], **origin or {})
    for arm, run in zip(plan.arms, runs, strict=True):
        set_side(
            study, arm.letter, arm.choice.label, list(run.pack_runs.select_related("pack")), is_live=True
        )
        study.sides[arm.letter] |= {"run_id": run.pk, "side": arm.choice.side.label}
    return start_study(study)
