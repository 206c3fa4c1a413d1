"""Checking the chosen agents at one tier. Every tier starts with the static check."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, TypeVar

from django.db.models import QuerySet

from evals_app.grading.outcomes import Outcome
from evals_app.health.targets import Selection, Target
from evals_app.health.tiers import Tier, TierResult
from evals_app.health.totals import record
from evals_app.models import Run
from evals_app.models.runs import trial_id
from evals_app.packs.backend_names import backend_name
from evals_app.packs.catalogs.agents import agent_type
from evals_app.preflight.plan import RunPlan, check_runnable_here, plan_run
from evals_app.preflight.roster import own_layers
from evals_app.preflight.selection import Subject
from evals_app.reports.document import EXCERPT_CHARACTERS, build_report, pack_reporters
from evals_app.runs.create import create_run
from evals_app.runs.executor import StopFlags, work_runs
from evals_app.runs.lifecycle import cancel_run
from evals_app.trials.backends import backend_class
from evals_app.trials.results import Result
from evals_app.trials.snapshot import RunOptions
from harnesses_app.definitions.queries import existing
from harnesses_app.lib.environment import switch
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json
from harnesses_app.models import Agent
from harnesses_app.registry.lookup import Registry
from harnesses_app.runtime.layers import AgentProfile
from harnesses_app.runtime.merge import merge
from harnesses_app.runtime.providers.choice import ModelChoice

Ready = TypeVar("Ready")
_NOT_REACHED = {
    "fail_fast": "not reached, because an earlier check failed",
    "cancelled": "the check was stopped",
}


class _Skip(Exception):
    def __init__(self, code: str, reason: str) -> None:
        super().__init__(reason)
        self.code = code


def is_recording() -> bool:
    return switch("AGENTIC_HARNESS_RECORD_STATS", default=True)


def was_reached(result: TierResult) -> bool:
    return result.error_code not in _NOT_REACHED


@dataclass
class Checkup:
    """One check of some agents. `tell` hears each result as it is made, and must not use the database."""

    registry: Registry
    selection: Selection
    options: RunOptions
    tell: Callable[[TierResult], None]
    tell_waiting: Callable[[str | None], None] = lambda reason: None
    stop: StopFlags = field(default_factory=StopFlags)
    is_in_server: bool = False

    def __post_init__(self) -> None:
        self.started_at = datetime.now(UTC)
        # The report of the run behind L2 or L3, if any agent got that far.
        self.run_report: Json | None = None
        self._found: dict[str, TierResult] = {}
        self._agent_ids = dict(self._console_agents().values_list("name", "pk"))

    @property
    def results(self) -> list[TierResult]:
        return [self._found[target.member.id] for target in self.selection.targets]

    def carry_out(self, **run_fields: Any) -> None:
        """Raises UserError, before any call, if the options are wrong for every agent alike."""
        match self.selection.tier:
            case Tier.STATIC:
                self._prepare(lambda target, agent: self._add(target.result()))
            case Tier.CONNECTIVITY:
                self._probe(self._prepare(self._model))
            case _:
                self._check_options()
                self._run(self._prepare(self._runnable_plan), run_fields)
        code = "cancelled" if self.stop.is_interrupted else "fail_fast"
        for target in self.selection.targets:
            self._add(target.result(Outcome.SKIP, _NOT_REACHED[code], code))
        if is_recording():
            self._record()

    def _record(self) -> None:
        """Under each agent's present name, since one may have been renamed while it was being checked."""
        names = dict(self._console_agents().values_list("pk", "name"))
        in_files = {target.member.id for target in self.selection.targets if target.member.listed}
        present = {name: names.get(pk, name) for name, pk in self._agent_ids.items() if name not in in_files}
        reached = filter(was_reached, self.results)
        record(
            self.registry.org_id,
            [replace(each, agent_id=present.get(each.agent_id, each.agent_id)) for each in reached],
        )

    def _console_agents(self) -> QuerySet[Agent]:
        return existing(Agent, self.registry.org_id).filter(catalog_file="")

    def plans(self) -> list[RunPlan]:
        """What L2 or L3 would run. Nothing is called or stored, and `tell` hears of the agents that are left out."""
        return [plan for _, plan in self._prepare(self._plan)]

    def _add(self, result: TierResult) -> None:
        if self._found.setdefault(result.agent_id, result) is result:
            self.tell(result)

    def _prepare(self, prepare: Callable[[Target, AgentProfile], Ready]) -> list[tuple[Target, Ready]]:
        """The agents that go on to be called. Each of the others has its result, and stops no other."""
        ready = []
        for target in self.selection.targets:
            try:
                if agent := self._statically_sound(target):
                    ready.append((target, prepare(target, agent)))
            except _Skip as skip:
                self._add(target.result(Outcome.SKIP, str(skip), skip.code))
            except UserError as error:
                self._add(target.result(Outcome.FAIL, str(error), "misconfigured"))
                if self.options.fail_fast:
                    return []
        return ready

    def _statically_sound(self, target: Target) -> AgentProfile | None:
        member = target.member
        if member.errors:
            raise UserError(" ".join(map(str, member.errors)))
        if member.agent:
            merge(own_layers(self.registry.org_id, member.agent)).new_workspace()
        elif member.listed and target.tier is not Tier.STATIC:
            kind = agent_type(member.listed.entry)
            raise _Skip("not_callable", f'Tackroom cannot call an agent of type "{kind}"')
        else:
            self._add(target.result())
        return member.agent

    def _model(self, target: Target, agent: AgentProfile) -> ModelChoice:
        return self.registry.choose(own_layers(self.registry.org_id, agent), agent, None, {})

    def _probe(self, models: list[tuple[Target, ModelChoice]]) -> None:
        # L0 does not pay for importing an HTTP client.
        from evals_app.health.probes import Prober

        prober = Prober(self.registry.pool(self.options.retries), self.options, self.stop, self._add)
        asyncio.run(prober.probe_all(models))

    def _check_options(self) -> None:
        options = self.options
        backend_class(backend_name(options.backend or options.default_backend or "inprocess")).check()
        judge = options.judge_model or options.default_judge
        if judge and self.selection.tier is Tier.CAPABILITY:
            self.registry.parse(judge)

    def _plan(self, target: Target, agent: AgentProfile) -> RunPlan:
        if target.unknown_task:
            raise _Skip("not_callable", target.unknown_task)
        if target.settings.skip_live:
            raise _Skip("skip_live", "its entry sets harness.skip_live")
        if merge(own_layers(self.registry.org_id, agent)).client_tools:
            raise _Skip("not_callable", "it has client-side tools, and a trial has no client to run them")
        library = self.selection.library
        subject = Subject(target.pack(), agent, library.mcp_servers, library.domain_context)
        if self.is_in_server and agent.external and agent.external.entrypoint:
            # A worker would go on using the module as it first imported it.
            subject = replace(subject, default_backend="subprocess")
        return plan_run(self.registry, [subject], self.options)

    def _runnable_plan(self, target: Target, agent: AgentProfile) -> RunPlan:
        check_runnable_here(plan := self._plan(target, agent))
        return plan

    def _run(self, plans: list[tuple[Target, RunPlan]], run_fields: Json) -> None:
        if not plans:
            return
        whole = RunPlan(
            self.registry.org_id, self.options, [pack for _, plan in plans for pack in plan.packs]
        )
        whole.warnings = list(dict.fromkeys(warning for _, plan in plans for warning in plan.warnings))
        run = create_run(whole, Run.WorkedBy.CLI, purpose=Run.Purpose.HEALTH, **run_fields)
        self._reporters = pack_reporters(run)
        work_runs([run], self.stop, self)
        # Nothing resumes a health check, so one that stopped early is ended.
        self.run_report = build_report(cancel_run(run.pk), self._reporters)
        for reporter in self._reporters.values():
            self.stored(list(reporter.stored_results()))

    def started(self) -> None:
        """A check is the `Watcher` of its own run, and has nothing to do at its start."""

    def waiting(self, reason: str | None) -> None:
        self.tell_waiting(reason)

    def stored(self, results: Sequence[Result]) -> None:
        for result in results:
            self._add(self._of_trial(result))

    def _of_trial(self, trial: Result) -> TierResult:
        reporter = self._reporters[trial.claim.pack_run]
        return TierResult(
            reporter.agent_id,
            self.selection.tier,
            trial.claim.case,
            trial.outcome,
            trial.reason,
            trial.error_code,
            model=reporter.pack_run.model,
            started_at=trial.started_at,
            duration_ms=trial.duration_ms,
            excerpt=trial.answer.text[:EXCERPT_CHARACTERS] or None,
            findings=trial.findings,
            trial_id=trial_id(trial.claim.trial),
        )
