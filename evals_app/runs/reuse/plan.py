"""Deciding what each trial of a new run takes from an earlier run. Nothing is stored here."""

from collections import Counter
from dataclasses import dataclass, field, replace

from evals_app.grading.assertions import embedding_model_names
from evals_app.grading.findings import Judgement
from evals_app.grading.judge import Submission
from evals_app.grading.outcomes import GRADED
from evals_app.models import PackRun, Run
from evals_app.packs.pack import Case
from evals_app.preflight.plan import RunPlan
from evals_app.runs.endpoints import AGENT, UNKNOWN, endpoint_digests, judge_key, user_key
from evals_app.runs.results import read_results
from evals_app.runs.reuse.pairing import DigestedCase, earlier_cases, pair_cases, planned_cases
from evals_app.trials.frozen_pack import FrozenPack
from evals_app.trials.grade import can_be_judged
from evals_app.trials.results import Answer, Result
from evals_app.trials.reuse_rules import Obstacle, obstacle_in_answer, obstacle_in_step
from evals_app.trials.stored_judgements import by_submission, is_whole, judge_of, still_true
from evals_app.trials.submissions import submissions_of
from harnesses_app.lib.text import counted
from harnesses_app.registry.lookup import Registry

# An agent's id, a case's name and a repeat.
TrialKey = tuple[str, str, int]


@dataclass(frozen=True, slots=True)
class ReusedAnswer:
    # The row of the earlier trial.
    trial: int
    frozen: FrozenPack
    case: Case
    # The verdicts that still hold, by their criteria's present names.
    judgements: dict[str, Judgement]
    # The criteria that the judge is still to be asked about.
    unjudged: tuple[str, ...]

    @property
    def grading_calls(self) -> int:
        """Vectors are not stored, so a `similar` check calls its embedding model again."""
        return len(self.unjudged) + len(embedding_model_names(self.case.assertions))


@dataclass
class ReusePlan:
    source: Run
    # By agent id, as `endpoint_digests` gives them.
    endpoints: dict[str, dict[str, str]]
    answers: dict[TrialKey, ReusedAnswer] = field(default_factory=dict)
    # For trials that are run again: the verdicts that hold if the new answer is the same, from `by_submission`.
    earlier_judgements: dict[TrialKey, dict[str, Judgement]] = field(default_factory=dict)


def plan_reuse(plan: RunPlan, source: Run) -> ReusePlan:
    """It adds a warning to `plan` for each reason why an unchanged case is run again."""
    providers = Registry(plan.org_id).providers
    endpoints = {each.pack.agent_id: endpoint_digests(each.snapshot, providers) for each in plan.packs}
    planner = _Planner(ReusePlan(source, endpoints), plan.options.repeat)
    planned = planned_cases(plan)
    earlier = {each: earlier_cases(source, each) for each in source.pack_runs.select_related("version")}
    pairs = pair_cases(planned, [old for cases in earlier.values() for old in cases])
    for pack_run, cases in earlier.items():
        paired = {old.case.name: (old, pairs[old.key]) for old in cases if old.key in pairs}
        graded = pack_run.trials.filter(outcome__in=GRADED, repeat__lte=plan.options.repeat).order_by("pk")
        for result in read_results(graded) if paired else ():
            if result.claim.case in paired:
                planner.consider(result, pack_run, *paired[result.claim.case])
    for warning in planner.warnings(planned):
        plan.warn(warning)
    return planner.reuse


class _Planner:
    def __init__(self, reuse: ReusePlan, repeat: int) -> None:
        self.reuse = reuse
        self._repeat = repeat
        # The number of trials, by agent id and obstacle.
        self._obstacles: Counter[tuple[str, Obstacle]] = Counter()

    def consider(self, earlier: Result, pack_run: PackRun, old: DigestedCase, new: DigestedCase) -> None:
        """Take what can be taken from one graded trial, for the same repeat of the new case."""
        key = (*new.key, earlier.claim.repeat)
        stored = self._stored_judgements(earlier, pack_run, old, new)
        if old.digest == new.digest and self._is_reusable(earlier.answer, pack_run, new):
            wanted = _submissions(new, earlier.answer)
            kept = still_true(stored, wanted)
            unjudged = tuple(criterion for criterion in wanted if criterion not in kept)
            self.reuse.answers[key] = ReusedAnswer(earlier.claim.trial, new.frozen, new.case, kept, unjudged)
        elif stored:
            self.reuse.earlier_judgements[key] = stored

    def _is_reusable(self, answer: Answer, pack_run: PackRun, new: DigestedCase) -> bool:
        step = new.step()
        if obstacle_in_step(step):
            return False
        keys = [AGENT, user_key(step.user_model)] if step.user_model else [AGENT]
        obstacle: Obstacle | None
        if pack_run.endpoints is None:
            obstacle = Obstacle.UNRECORDED_ADDRESS
        elif not all(self._is_same_endpoint(key, pack_run, new) for key in keys):
            obstacle = Obstacle.OTHER_ADDRESS
        else:
            obstacle = obstacle_in_answer(answer, step)
        if obstacle:
            self._obstacles[new.frozen.pack.agent_id, obstacle] += 1
        return obstacle is None

    def _is_same_endpoint(self, key: str, pack_run: PackRun, new: DigestedCase) -> bool:
        present = self.reuse.endpoints[new.frozen.pack.agent_id][key]
        return present != UNKNOWN and (pack_run.endpoints or {}).get(key) == present

    def _stored_judgements(
        self, earlier: Result, pack_run: PackRun, old: DigestedCase, new: DigestedCase
    ) -> dict[str, Judgement]:
        judge = judge_of(new.frozen, new.case) if new.frozen.options.use_judge else None
        if judge is None or not self._is_same_endpoint(judge_key(judge), pack_run, new):
            return {}
        if not (earlier.answer.events and is_whole(earlier.answer, old.case)):
            return {}
        return {
            digest: replace(judgement, reused_from=judgement.reused_from or self.reuse.source.pk)
            for digest, judgement in by_submission(earlier, old.frozen, judge).items()
        }

    def warnings(self, planned: list[DigestedCase]) -> list[str]:
        obstacles = self._obstacles.copy()
        for new in planned:
            if obstacle := obstacle_in_step(new.step()):
                obstacles[new.frozen.pack.agent_id, obstacle] += self._repeat
        start = f"--reuse takes no answer from {self.reuse.source.pk} for"
        warnings = [
            f"{start} {counted(count, 'trial')} of {agent_id}, because {obstacle.value}."
            for (agent_id, obstacle), count in obstacles.items()
        ]
        accounted_for = {key[0] for key in (*obstacles, *self.reuse.answers)}
        return warnings + [
            f"{start} {agent_id}, because none of that run's graded trials had the same agent, model, limits and task."
            for agent_id in self.reuse.endpoints
            if agent_id not in accounted_for
        ]


def _submissions(new: DigestedCase, answer: Answer) -> dict[str, Submission]:
    """What the judge would be asked about this answer."""
    if not (new.frozen.options.use_judge and can_be_judged(answer)):
        return {}
    return submissions_of(new.frozen, new.case, new.frozen.task(new.case), answer)
