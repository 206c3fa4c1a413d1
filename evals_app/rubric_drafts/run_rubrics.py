"""The rubrics that a run was judged by, and what its pack has in their place now."""

from dataclasses import dataclass, field

from django.utils.functional import cached_property

from evals_app.models import PackRun, Run
from evals_app.packs.pack import Pack, Rubric, Scenario, digest_of
from evals_app.runs.frozen import shared_frozen_pack
from evals_app.stored_packs.versions import runnable_content
from evals_app.trials.frozen_pack import FrozenPack
from harnesses_app.lib.errors import NotFound, UserError, suggest
from harnesses_app.lib.text import quoted


@dataclass(frozen=True)
class PackRubric:
    """A run's rubric as the console's pack has it now."""

    # None if there is nowhere to save a draft, and `obstacle` then says why.
    rubric: Rubric | None = None
    obstacle: str = ""
    # The scenarios that have it, and those of the run's that are gone or have another rubric by now.
    scenarios: list[Scenario] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)


@dataclass
class RunRubric:
    """One rubric of a run, with all the scenarios of one pack that share it."""

    pack_run: PackRun
    frozen: FrozenPack
    rubric: Rubric
    scenarios: list[Scenario]

    @property
    def run(self) -> Run:
        return self.pack_run.run

    @property
    def scenario_ids(self) -> list[str]:
        return [scenario.id for scenario in self.scenarios]

    @property
    def judge(self) -> str:
        """Blank if the run had none, because the judge was off and the agent is not a model."""
        judge = self.frozen.snapshot.judges.get(self.rubric.model or "")
        return judge.label if judge else ""

    @property
    def judge_key(self) -> str:
        return self.frozen.snapshot.judge_key(self.scenarios[0])

    @cached_property
    def current_pack(self) -> Pack:
        """Raises UserError if the pack is broken, or if the console has only its history."""
        stored = self.pack_run.pack
        if stored.can_run and stored.current_id == self.pack_run.version_id:
            return self.frozen.pack
        return runnable_content(stored)

    @cached_property
    def in_pack(self) -> PackRubric:
        try:
            now = {scenario.id: scenario for scenario in self.current_pack.scenarios}
        except UserError as error:
            return PackRubric(obstacle=str(error))
        judged = [now[name] for name in self.scenario_ids if name in now and now[name].rubric]
        if not judged:
            name = quoted(self.scenarios[0].id)
            return PackRubric(obstacle=f"The pack no longer has a scenario {name} with a rubric.")
        rubrics = [scenario.rubric for scenario in judged]
        rubric = self.rubric if self.rubric in rubrics else rubrics[0]
        sharing = [scenario for scenario in judged if scenario.rubric == rubric]
        kept = {scenario.id for scenario in sharing}
        return PackRubric(rubric, "", sharing, [name for name in self.scenario_ids if name not in kept])

    @property
    def based_on(self) -> str:
        """A digest of the rubric that a new draft starts from. A save that names another is refused."""
        return digest_of((self.in_pack.rubric or self.rubric).model_dump_json())

    @property
    def start(self) -> Rubric:
        """What a new draft starts from. The model of a draft is always the judge that it is meant for."""
        rubric = self.in_pack.rubric or self.rubric
        is_newly_named = rubric.model and rubric.model != self.rubric.model
        return rubric if is_newly_named else rubric.model_copy(update={"model": self.judge or None})


def pack_runs_of(run: Run) -> list[PackRun]:
    """Those with scores from a judge come first."""
    rows = run.pack_runs.select_related("pack", "version").defer("version__content", "sealed_servers")
    return sorted(rows, key=lambda pack_run: pack_run.mean_score is None)


def rubrics_of(pack_run: PackRun) -> list[RunRubric]:
    frozen = shared_frozen_pack(pack_run)
    scenarios = frozen.pack.scenarios
    if pack_run.is_partial:
        positions = pack_run.trials.filter(repeat=1).values_list("position", flat=True)
        ids = {frozen.cases[position].scenario.id for position in positions}
        scenarios = [scenario for scenario in scenarios if scenario.id in ids]
    found: dict[str, RunRubric] = {}
    for scenario in scenarios:
        if rubric := scenario.rubric:
            shared = found.setdefault(rubric.model_dump_json(), RunRubric(pack_run, frozen, rubric, []))
            shared.scenarios.append(scenario)
    return list(found.values())


def find_rubrics(run: Run, agent_id: str | None, scenario: str | None) -> list[RunRubric]:
    """All the rubrics of the first of the run's packs that fits. The list is empty if nothing was judged."""
    pack_runs = pack_runs_of(run)
    if agent_id:
        known = [pack_run.pack.agent_id for pack_run in pack_runs]
        pack_runs = [pack_run for pack_run in pack_runs if pack_run.pack.agent_id == agent_id]
        if not pack_runs:
            message = f"This run has no pack for {quoted(agent_id)}. {suggest(agent_id, known)}"
            raise NotFound(message, field="pack")
    judged: list[str] = []
    for pack_run in pack_runs:
        rubrics = rubrics_of(pack_run)
        ids = [name for rubric in rubrics for name in rubric.scenario_ids]
        if rubrics and (not scenario or scenario in ids):
            return rubrics
        judged += ids
    if scenario and judged:
        message = f"This run has no scenario {quoted(scenario)} with a rubric. {suggest(scenario, judged)}"
        raise NotFound(message, field="scenario")
    return []


def find_rubric(run: Run, agent_id: str | None, scenario: str | None) -> RunRubric:
    """The rubric of this scenario. With no scenario, the run must have only one."""
    if not agent_id:
        fitting = [
            pack_run
            for pack_run in pack_runs_of(run)
            if any(not scenario or scenario in rubric.scenario_ids for rubric in rubrics_of(pack_run))
        ]
        if len(fitting) > 1:
            raise UserError("More than one of this run's packs fits. Name one as `pack`.", field="pack")
    rubrics = find_rubrics(run, agent_id, scenario)
    if not rubrics:
        raise UserError(f"{run.pk} has no scenario with a rubric.")
    if scenario:
        return of_scenario(rubrics, scenario)
    if len(rubrics) > 1:
        raise UserError("This run has several rubrics. Name one by its `scenario`.", field="scenario")
    return rubrics[0]


def of_scenario(rubrics: list[RunRubric], scenario: str) -> RunRubric:
    for rubric in rubrics:
        if scenario in rubric.scenario_ids:
            return rubric
    raise NotFound(f"This run has no scenario {quoted(scenario)} with a rubric.", field="scenario")
