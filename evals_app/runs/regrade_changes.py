"""What a regrade would do differently from its run, found before anything is stored."""

from dataclasses import dataclass, field

from evals_app.grading.outcomes import UNGRADED
from evals_app.models import Run
from evals_app.packs.pack import Case, Scenario
from evals_app.preflight.plan import PlannedPack, RunPlan
from evals_app.runs.frozen import shared_frozen_pack
from evals_app.trials.digests import model_identity
from evals_app.trials.frozen_pack import FrozenPack
from evals_app.trials.stored_judgements import judge_of

NOTHING_CHANGED = (
    "No check, rubric or judge of these cases has changed since the run, so its verdicts will stand."
)


@dataclass
class RegradeChanges:
    """The first four lists hold names of cases."""

    changed: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    # These are new or ask something else now, so the run has no answer to grade.
    unanswered: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    judges: list[str] = field(default_factory=list)
    # The run's errors and skips that have no answer. A regrade skips them, whatever has changed.
    trials_without_answer: int = 0

    @property
    def is_empty(self) -> bool:
        return not (self.changed or self.unanswered or self.removed)


def regrade_changes(source: Run, plan: RunPlan) -> RegradeChanges:
    changes = RegradeChanges()
    earlier = source.pack_runs.select_related("version").defer("version__content")
    for pack_run, planned in zip(earlier, plan.packs, strict=True):
        _compare(
            changes,
            shared_frozen_pack(pack_run),
            FrozenPack(planned.pack, planned.snapshot, plan.options),
            planned,
        )
    changes.judges = sorted({judge.label for each in plan.packs for judge in each.snapshot.judges.values()})
    if source.errors or source.skipped:
        ungraded = source.trials.filter(outcome__in=UNGRADED, is_answered=False, answer_key="")
        changes.trials_without_answer = ungraded.count()
    return changes


def _compare(changes: RegradeChanges, then: FrozenPack, now: FrozenPack, planned: PlannedPack) -> None:
    # A plan for a regrade has the number of repeats of each case that the earlier run had.
    answered = planned.repeats
    changes.removed += sorted(answered.keys() - {case.name for _, case in planned.cases})
    is_alike: dict[str, bool] = {}
    for _, case in planned.cases:
        if case.name not in answered:
            changes.unanswered.append(case.name)
            continue
        old = then.case(case.name)
        if case.scenario.id not in is_alike:
            is_alike[case.scenario.id] = _shared_grading(then, old) == _shared_grading(now, case)
        if is_alike[case.scenario.id] and old.variant == case.variant:
            changes.unchanged.append(case.name)
        elif then.task_digest(old) != now.task_digest(case):
            changes.unanswered.append(case.name)
        elif _grading(then, old) != _grading(now, case):
            changes.changed.append(case.name)
        else:
            changes.unchanged.append(case.name)


def _shared_grading(frozen: FrozenPack, case: Case) -> list[object]:
    """All that a scenario's cases share. Where it is equal, their digests need not be worked out."""
    pack, snapshot = frozen.pack, frozen.snapshot
    scenario = [getattr(case.scenario, name) for name in Scenario.model_fields if name != "variants"]
    of_pack = [pack.inputs, pack.structures, pack.settings, pack.min_pack_pass_rate]
    return [scenario, of_pack, _judge(frozen, case), snapshot.embedding_models, snapshot.grading_version]


def _grading(frozen: FrozenPack, case: Case) -> list[object]:
    """The checks digest leaves out what cannot fail an answer, which a regrade renews too."""
    floors = [case.settings.get("min_pass_rate"), frozen.pack.min_pack_pass_rate]
    judging = [frozen.snapshot.rubric(case), case.reference, _judge(frozen, case)]
    return [frozen.checks_digest(case), case.assertions, judging, floors]


def _judge(frozen: FrozenPack, case: Case) -> object:
    judge = judge_of(frozen, case)
    return model_identity(judge) if judge and frozen.options.use_judge else None
