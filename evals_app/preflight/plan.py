"""From packs and options to a frozen plan. Whatever is wrong is found here, before any model call."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from evals_app.packs.backend_names import backend_name, plain_name
from evals_app.packs.catalogs.message_templates import template_fault
from evals_app.packs.pack import Case, Pack
from evals_app.preflight.agent_fit import beyond_external_agents, doubts_about
from evals_app.preflight.embedding_models import choose_embedding_models
from evals_app.preflight.images import check_images_are_seen
from evals_app.preflight.selection import Subject, check_listed_cases, select_cases
from evals_app.trials.backends import backend_class
from evals_app.trials.snapshot import GRADING_VERSION, MAX_TRIALS, RunOptions, Snapshot
from harnesses_app.definitions.queries import harness_layers
from harnesses_app.lib.environment import switch, variable
from harnesses_app.lib.errors import NotFound, UserError
from harnesses_app.lib.text import Json
from harnesses_app.registry.lookup import Registry
from harnesses_app.registry.own_agents import hears_history
from harnesses_app.runtime.layers import AgentProfile, Layer, inherited_model
from harnesses_app.runtime.mcp_servers import McpServer
from harnesses_app.runtime.merge import Setup, merge
from harnesses_app.runtime.providers.choice import ModelChoice

JUDGE_VARIABLES = (
    "AGENTIC_HARNESS_EVAL_MODEL",
    "AGENTIC_EVAL_MODEL",
    "AGENTIC_ITERATIVE_CONTROLLER_MODEL",
    "AGENTIC_PLANNER_MODEL",
)


@dataclass(frozen=True)
class PlannedPack:
    """One pack's share of a run that is about to be created."""

    pack: Pack
    snapshot: Snapshot
    # The chosen cases, each after its position in the pack.
    cases: list[tuple[int, Case]]
    servers: dict[str, McpServer] = field(default_factory=dict)
    # The number of trials of each case that does not have the run's own `repeat`.
    repeats: Mapping[str, int] = field(default_factory=dict)

    def trial_counts(self, repeat: int) -> list[int]:
        return [self.repeats.get(case.name, repeat) for _, case in self.cases]


@dataclass
class RunPlan:
    """All that a run needs, checked and frozen. `create_run` stores it."""

    org_id: str
    options: RunOptions
    packs: list[PlannedPack] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def trial_count(self) -> int:
        return sum(sum(planned.trial_counts(self.options.repeat)) for planned in self.packs)

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)


def judge_is_on() -> bool:
    return switch("AGENTIC_HARNESS_EVAL", default=True) and switch("AGENTIC_LEARNING_EVAL", default=True)


def with_environment(options: RunOptions) -> RunOptions:
    """The options, with what this process's variables add to them."""
    stats = switch("AGENTIC_USER_HARNESS_RECORD_STATS", default=True)
    return options.model_copy(
        update={
            "use_judge": options.use_judge and judge_is_on(),
            "record_stats": options.record_stats and stats,
            "default_model": options.default_model or variable("TACKROOM_MODEL"),
            "default_judge": options.default_judge or variable(*JUDGE_VARIABLES),
            "default_backend": options.default_backend or variable("AGENTIC_EXECUTION_BACKEND"),
        }
    )


def plan_run(registry: Registry, subjects: Sequence[Subject], options: RunOptions) -> RunPlan:
    plan = RunPlan(registry.org_id, options)
    packs = [subject.pack for subject in subjects]
    check_listed_cases(packs, options)
    selected = select_cases(packs, options)
    for subject, cases in zip(subjects, selected, strict=True):
        if cases:
            snapshot = _snapshot(plan, registry, subject, cases)
            plan.packs.append(
                PlannedPack(subject.pack, snapshot, cases, _servers(plan, subject, snapshot, cases))
            )
    # With `only_failed`, the trials are counted once the other cases have been left out.
    if not options.only_failed:
        check_trial_count(plan)
    check_prices(plan)
    return plan


def check_trial_count(plan: RunPlan) -> None:
    if plan.trial_count > MAX_TRIALS:
        raise UserError(
            f"That is {plan.trial_count:,} trials, over the limit of {MAX_TRIALS:,} for one run. "
            "Lower the repeats, or choose fewer scenarios.",
            field="repeat",
        )


def check_prices(plan: RunPlan) -> None:
    """A limit on cost means nothing unless every model that the run calls has a price."""
    if not plan.options.max_cost:
        return
    for planned in plan.packs:
        models = [planned.snapshot.model, *planned.snapshot.embedding_models.values()]
        models += planned.snapshot.user_models.values()
        if plan.options.use_judge:
            models += planned.snapshot.judges.values()
        for model in models:
            if model.price is None:
                advice = "Set one with `tackroom models add`, or limit the trials instead."
                if model.external:
                    advice = 'Give its entry "usage_path" or "traces", and a "model" or "price".'
                raise UserError(
                    f"The cost cannot be limited, because {model.label} has no known price. {advice}",
                    field="max_cost",
                )


def check_runnable_here(plan: RunPlan) -> None:
    """Refuse a plan whose backends or MCP servers this process lacks. Workers report what they lack themselves."""
    for planned in plan.packs:
        for backend in {planned.snapshot.backend(plan.options, case.settings) for _, case in planned.cases}:
            backend_class(backend).check()
        for server in planned.servers.values():
            if problem := server.why_unavailable:
                raise UserError(f"{problem}.")


def _servers(
    plan: RunPlan, subject: Subject, snapshot: Snapshot, cases: list[tuple[int, Case]]
) -> dict[str, McpServer]:
    """The MCP servers that the cases need. An entry in a local catalog file wins over one stored in the console."""
    of_scenarios = {name for _, case in cases for name in case.scenario.mcp_providers}
    if not of_scenarios and not any(layer.capabilities for layer in snapshot.layers):
        return {}
    # Imported here, since it brings in all the code for editing definitions.
    from harnesses_app.definitions.capabilities import mcp_ids, stored_mcp_servers

    wanted = mcp_ids(snapshot.layers) | of_scenarios
    servers = {name: server for name, server in subject.servers.items() if name in wanted}
    if missing := wanted - servers.keys():
        servers |= stored_mcp_servers(plan.org_id, missing)
    if missing := wanted - servers.keys():
        raise NotFound(f'There is no MCP server "{min(missing)}" in the catalog.')
    return servers


def harness_of(org_id: str, subject: Subject, asked: str | None = None) -> list[Layer]:
    return harness_layers(org_id, asked or subject.pack.harness_name or subject.agent.harness_name or "base")


def _snapshot(plan: RunPlan, registry: Registry, subject: Subject, cases: list[tuple[int, Case]]) -> Snapshot:
    options, agent = plan.options, subject.agent
    harness = subject.harness_layers or harness_of(registry.org_id, subject, options.harness)
    layers = [*harness, subject.agent_layer(options.harness)]
    setup = merge(layers)
    setup.new_workspace()
    _check_suits(plan, subject, setup, cases)
    asked = options.model or (None if inherited_model(layers) else options.default_model)
    model = registry.choose(layers, agent, asked, options.parameters)
    snapshot = Snapshot(
        layers=layers,
        model=model,
        judges=choose_judges(plan, registry, agent, model, cases),
        embedding_models=choose_embedding_models(registry, agent, cases),
        user_models=_choose_user_models(plan, registry, agent, model, cases),
        domain_context=subject.domain_context,
        default_backend=plain_name(options.default_backend or subject.default_backend),
        folder=subject.folder,
        grading_version=GRADING_VERSION,
    )
    for backend in {snapshot.backend(options, case.settings) for _, case in cases}:
        backend_name(backend)
    check_images_are_seen(snapshot, options, cases)
    return snapshot


def _check_suits(plan: RunPlan, subject: Subject, setup: Setup, cases: list[tuple[int, Case]]) -> None:
    agent = subject.agent
    if fault := template_fault(agent.layer.message_templates, (case for _, case in cases)):
        raise UserError(f'The agent "{agent.layer.name}" does not suit {subject.pack.agent_id}: {fault}')
    for scenario in {case.scenario.id: case.scenario for _, case in cases}.values():
        name = f"{subject.pack.agent_id}/{scenario.id}"
        if unserved := min(setup.client_tools.keys() - {tool.name for tool in scenario.tools}, default=None):
            raise UserError(
                f'{name}: the agent has the client-side tool "{unserved}", and a trial has no client to run it. '
                'Give the scenario a stand-in of that name, under "tools".'
            )
        if agent.external and (need := beyond_external_agents(scenario, agent.external)):
            raise UserError(f"{name}: {need[1]}.")
        if agent.external and scenario.history and not hears_history(agent.external):
            raise UserError(
                f'{name}: the agent would never be sent the history. Let its function name "messages", '
                'or write "{messages}" in its request_template.'
            )
        for _, doubt in doubts_about(scenario, setup):
            plan.warn(f"{name}: {doubt}")
    if agent.external and (setup.capabilities or any(case.scenario.mcp_providers for _, case in cases)):
        plan.warn(
            f'The agent "{agent.layer.name}" runs outside Tackroom, so it gets no capability and no MCP server.'
        )


def choose_judges(
    plan: RunPlan, registry: Registry, agent: AgentProfile, tested: ModelChoice, cases: list[tuple[int, Case]]
) -> dict[str, ModelChoice]:
    """The judge for each model that the cases' rubrics name. The key "" is for rubrics that name none."""
    judges = {}
    for written in {case.scenario.rubric.model for _, case in cases if case.scenario.rubric}:
        named = plan.options.judge_model or written or plan.options.default_judge
        if tested.external and not named:
            named = plan.options.default_model
        if tested.external and not named:
            if not plan.options.use_judge:
                continue
            message = f'The agent "{agent.layer.name}" is not a model, so it cannot judge its own answers.'
            raise UserError(
                f"{message} Name a judge, with --judge-model or optional_eval.model.", field="judge_model"
            )
        judge = _other_model(registry, agent, tested, named, plan.options.judge_parameters)
        judges[written or ""] = judge
        if not plan.options.use_judge:
            continue
        if not named and judge.label == tested.label:
            plan.warn(f"{judge.label} is judging its own answers. Choose another judge (--judge-model).")
        if judge.provider == "local":
            plan.warn(
                f"The judge {judge.label} runs locally. A small model's scores prove the path, not quality."
            )
    return judges


def _choose_user_models(
    plan: RunPlan, registry: Registry, agent: AgentProfile, tested: ModelChoice, cases: list[tuple[int, Case]]
) -> dict[str, ModelChoice]:
    """The model for each name that the cases' simulated users give. The key "" is for those that give none."""
    options, chosen = plan.options, {}
    for written in {case.scenario.user.model for _, case in cases if case.scenario.user}:
        named = written or options.judge_model or options.default_judge
        if tested.external and not (named := named or options.default_model):
            raise UserError(
                f'The agent "{agent.layer.name}" is not a model, so it cannot also play the user. '
                'Give "user" a "model" in the scenario.'
            )
        chosen[written or ""] = _other_model(registry, agent, tested, named, {})
    return chosen


def _other_model(
    registry: Registry, agent: AgentProfile, tested: ModelChoice, named: str | None, parameters: Json
) -> ModelChoice:
    """A model that judges the agent or talks to it. The agent's parameters are under test, so it gets none of them."""
    choice = registry.parse(named) if named else _unnamed_judge(registry, agent, tested)
    if not variable(*registry.providers[choice.provider].url_variables):
        choice = agent.at_own_address(choice)
    return registry.complete(choice.model_copy(update={"parameters": parameters}))


def _unnamed_judge(registry: Registry, agent: AgentProfile, tested: ModelChoice) -> ModelChoice:
    own = agent.layer.model and agent.at_own_address(agent.layer.model)
    return own if own and _can_be_called(registry, own) else tested


def _can_be_called(registry: Registry, choice: ModelChoice) -> bool:
    try:
        return not registry.complete(choice).endpoint(registry.providers).missing_credentials
    except UserError:
        return False
