"""One pack's share of a run, as it was frozen when the run was created."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from evals_app.grading.assertions import build_assertions
from evals_app.grading.grader import NamedAssertions
from evals_app.packs.catalogs.message_templates import templated_system_prompt, templated_task
from evals_app.packs.pack import Case, Pack, Task, digest_of
from evals_app.trials.snapshot import DEFAULT_TIMEOUT_S, RunOptions, Snapshot
from evals_app.trials.stand_ins import text_keys
from evals_app.trials.step import Step, task_digest
from harnesses_app.lib.text import Json
from harnesses_app.runtime.layers import CapabilityUse, Layer
from harnesses_app.runtime.mcp_servers import MCP_PREFIX, McpServer
from harnesses_app.runtime.merge import Setup, merge


@dataclass
class FrozenPack:
    """The runner, reports and studies all read a run's packs through this. It works out once what trials share."""

    pack: Pack
    snapshot: Snapshot
    options: RunOptions
    # Only a pack that is about to be run needs these. They may hold secrets, so they are not in the snapshot.
    servers: Mapping[str, McpServer] = field(default_factory=dict)
    # How many more trials may fail before min_pack_pass_rate is out of reach. None if no such floor applies.
    failures_left: int | None = None

    def __post_init__(self) -> None:
        self._assertions_by_scenario: dict[str, NamedAssertions] = {}
        self._digests: dict[tuple[str, str | None], str] = {}
        self._judge_keys: dict[str, str] = {}
        self._latest_setup: tuple[tuple[str, ...], Setup] | None = None

    @cached_property
    def cases(self) -> list[Case]:
        return self.pack.cases()

    @cached_property
    def positions(self) -> dict[str, int]:
        """Each case's index in `cases`, by its name."""
        return {case.name: position for position, case in enumerate(self.cases)}

    def case(self, name: str) -> Case:
        return self.cases[self.positions[name]]

    def checks_digest(self, case: Case) -> str:
        is_shared = case.scenario.id in self._graded_alike
        key = (case.scenario.id, None if is_shared else case.variant.label)
        if key not in self._digests:
            self._digests[key] = self.snapshot.checks_digest(case, use_judge=self.options.use_judge)
        return self._digests[key]

    @cached_property
    def _graded_alike(self) -> set[str]:
        """The ids of the scenarios whose cases all have one checks digest."""
        return {scenario.id for scenario in self.pack.scenarios if self.snapshot.grades_alike(scenario)}

    def judge_key(self, case: Case) -> str:
        scenario = case.scenario
        if scenario.id not in self._judge_keys:
            self._judge_keys[scenario.id] = self.snapshot.judge_key(scenario)
        return self._judge_keys[scenario.id]

    @property
    def is_imported(self) -> bool:
        """Whether the run was read from a report, which has the names of its cases and little else."""
        return self.snapshot.is_imported

    def task(self, case: Case) -> Task:
        """What this run's agent is asked in the case, which its message templates may word."""
        layers = self.snapshot.layers
        return templated_task(layers[-1].message_templates if layers else (), case)

    def task_digest(self, case: Case) -> str:
        if self.is_imported:
            # A report holds no tasks, so all its cases would seem to have the same one.
            return digest_of(f"imported\0{self.pack.agent_id}\0{case.name}")
        return task_digest(case.task(), self.agent_inputs(case))

    def backend(self, case: Case) -> str:
        return self.snapshot.backend(self.options, case.settings)

    def timeout_s(self, case: Case) -> float:
        return self.options.timeout_s or case.settings.get("timeout_s") or DEFAULT_TIMEOUT_S

    def assertions(self, case: Case) -> NamedAssertions:
        if not case.has_scenario_assertions:
            return build_assertions(case.assertions)
        if case.scenario.id not in self._assertions_by_scenario:
            self._assertions_by_scenario[case.scenario.id] = build_assertions(case.scenario.assertions)
        return self._assertions_by_scenario[case.scenario.id]

    def step(self, case: Case, task: Task, assertions: NamedAssertions) -> Step:
        """What a backend needs to have the agent answer this case."""
        paths = (path for named in assertions for path in named.assertion.file_paths())
        kept_files = tuple(dict.fromkeys(paths))
        setup = self._setup(case, task.topic)
        model = self.snapshot.model
        return Step(
            setup,
            task,
            model,
            self.servers,
            self.timeout_s(case),
            kept_files,
            texts={key: self.pack.texts[key] for key in (*text_keys(task), *task.image_keys)},
            inputs=self.agent_inputs(case),
            user_model=self.snapshot.user_model(case),
        )

    def agent_inputs(self, case: Case) -> Json:
        external = self.snapshot.model.external
        return case.inputs | case.structures if external and external.takes_inputs else {}

    def has_tools(self, case: Case, task: Task) -> bool:
        """Whether the agent could have called a tool in this case."""
        if external := self.snapshot.model.external:
            return external.shows_its_work
        return bool(task.tools or self._setup(case, task.topic).capabilities)

    def _setup(self, case: Case, topic: str) -> Setup:
        *harness, agent = self.snapshot.layers
        scenario = case.scenario
        prompt = agent.system_prompt
        if not agent.is_prompt_literal:
            prompt = prompt.replace("{topic}", topic)
        prompt = templated_system_prompt(agent.message_templates, case) or prompt
        key = (prompt, scenario.id if scenario.workspace else "", *scenario.mcp_providers)
        # Trials that follow each other nearly always share a setup, so only the latest is kept.
        if self._latest_setup is None or self._latest_setup[0] != key:
            session = Layer(
                kind="session",
                initial_files=self.pack.initial_files(scenario),
                capabilities=[CapabilityUse(ref=MCP_PREFIX + name) for name in scenario.mcp_providers],
            )
            agent = agent.model_copy(update={"system_prompt": prompt})
            self._latest_setup = (key, merge([*harness, agent, session]))
        return self._latest_setup[1]
