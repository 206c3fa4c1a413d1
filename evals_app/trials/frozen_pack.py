"""A stored pack and its snapshot, with what its trials share worked out once."""

from collections.abc import Mapping
from functools import cached_property

from pydantic_core import from_json, to_json

from evals_app.grading.assertions import NamedAssertions, build_assertions
from evals_app.models import PackRun
from evals_app.packs.pack import Case, Pack, Task
from evals_app.trials.snapshot import Snapshot
from evals_app.trials.step import Step
from harnesses_app.core.encryption import seal, unseal
from harnesses_app.runtime.layers import CapabilityUse, Layer
from harnesses_app.runtime.mcp_servers import MCP_PREFIX, McpServer
from harnesses_app.runtime.merge import Setup, merge


def seal_servers(servers: Mapping[str, McpServer]) -> str:
    return seal(to_json(servers).decode()) if servers else ""


def unseal_servers(sealed: str) -> dict[str, McpServer]:
    return {
        name: McpServer.model_validate(entry)
        for name, entry in (from_json(unseal(sealed)) if sealed else {}).items()
    }


class FrozenPack:
    def __init__(self, pack_run: PackRun) -> None:
        self.pack = Pack.model_validate(pack_run.version.content)
        self.snapshot = Snapshot.model_validate(pack_run.snapshot)
        self._servers = unseal_servers(pack_run.sealed_servers)
        self._assertions: dict[str, NamedAssertions] = {}
        self._setups: dict[tuple[str, ...], Setup] = {}

    @cached_property
    def cases(self) -> list[Case]:
        return self.pack.cases()

    def assertions(self, case: Case) -> NamedAssertions:
        if not case.has_scenario_assertions:
            return build_assertions(case.assertions)
        if case.scenario.id not in self._assertions:
            self._assertions[case.scenario.id] = build_assertions(case.scenario.assertions)
        return self._assertions[case.scenario.id]

    def step(self, case: Case, task: Task, assertions: NamedAssertions, timeout_s: float) -> Step:
        kept = {path: None for named in assertions for path in named.assertion.file_paths()}
        setup = self._setup(case, task.topic)
        return Step(setup, task, self.snapshot.model, self._servers, timeout_s, tuple(kept))

    def _setup(self, case: Case, topic: str) -> Setup:
        *harness, agent = self.snapshot.layers
        prompt, servers = agent.system_prompt.replace("{topic}", topic), case.scenario.mcp_providers
        # Neighbouring trials nearly always share one, so only the latest is kept.
        if (
            key := (prompt, case.scenario.id if case.scenario.workspace else "", *servers)
        ) not in self._setups:
            session = Layer(
                kind="session",
                initial_files=self.pack.initial_files(case.scenario),
                capabilities=[CapabilityUse(ref=MCP_PREFIX + name) for name in servers],
            )
            self._setups = {
                key: merge([*harness, agent.model_copy(update={"system_prompt": prompt}), session])
            }
        return self._setups[key]
