"""Making and finding plans. The command, the API and the page all call these."""

import asyncio
from collections.abc import Sequence
from typing import Annotated

from django.db.models import QuerySet
from pydantic import ConfigDict, Field, StringConstraints

from evals_app.models import StoredPlan
from evals_app.packs.fields import ModelName, Name
from evals_app.planner.hints import failing_agents, planner_hints
from evals_app.planner.prompt import NoPlan, Step, ask_for_steps, planner_prompt
from evals_app.preflight.roster import NO_AGENTS, Member, Roster
from evals_app.runs.requests import Parameters
from harnesses_app.core.actor import Actor
from harnesses_app.definitions.fields import Input
from harnesses_app.lib.environment import variable
from harnesses_app.lib.errors import NotFound, UserError, suggest
from harnesses_app.lib.text import Json, quoted
from harnesses_app.registry.lookup import Registry
from harnesses_app.runtime.providers.base import CallLog, ProviderError
from harnesses_app.runtime.providers.choice import ModelChoice
from harnesses_app.runtime.providers.client import ClientPool
from harnesses_app.runtime.providers.example_model import EXAMPLE_MODEL
from harnesses_app.runtime.remedies import Place, remedy_for
from harnesses_app.worker.database_thread import DatabaseThread
from harnesses_app.worker.provider_slots import SharedSlots

MAX_GOAL_CHARACTERS = 20_000
DEFAULT_STEPS, MAX_STEPS = 10, 50
MAX_AGENTS = 300
DEFAULT_TIMEOUT_S, MAX_TIMEOUT_S = 120, 600


class PlanRequest(Input):
    model_config = ConfigDict(extra="forbid")

    goal: Annotated[
        str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_GOAL_CHARACTERS)
    ]
    model: ModelName | None = Field(None, description="A model's id, or provider/name.")
    parameters: Parameters = {}
    agents: list[Name] = Field(
        [], max_length=MAX_AGENTS, description="Only these get steps. By default, any may."
    )
    max_steps: int = Field(DEFAULT_STEPS, ge=1, le=MAX_STEPS)
    timeout_s: float = Field(DEFAULT_TIMEOUT_S, ge=1, le=MAX_TIMEOUT_S)


def make_plan(actor: Actor, roster: Roster, request: PlanRequest) -> StoredPlan:
    """Raises UserError before the model is called, and NoPlan after."""
    registry, log = Registry(actor.org_id), CallLog()
    agents, model = _offered(roster, request.agents), _planning_model(actor, registry, request)
    hints, pool = planner_hints(registry, roster), registry.pool()
    with DatabaseThread() as database:
        pool.shared_slots = SharedSlots(database, actor.org_id)
        steps = asyncio.run(_ask(pool, model, agents, hints, request, log))
    return StoredPlan.objects.create(
        org_id=actor.org_id,
        goal=request.goal,
        model=model.label,
        steps=[step.model_dump() for step in steps],
        hints=hints,
        usage=log.usage.as_json(),
        warnings=[*log.warnings, *_warnings_about(steps, failing_agents(registry, roster))],
        created_by=actor.name,
    )


def _warnings_about(steps: Sequence[Step], failing: dict[str, str]) -> list[str]:
    return [
        f"The agent {quoted(name)} has work in this plan, and was failing {failing[name]} when the plan was made."
        for name in dict.fromkeys(step.agent_provider_id for step in steps)
        if name in failing
    ]


def all_plans(org_id: str) -> QuerySet[StoredPlan]:
    return StoredPlan.objects.filter(org=org_id).order_by("-created_at", "-pk")


def find_plan(org_id: str, plan_id: str) -> StoredPlan:
    if plan := all_plans(org_id).filter(pk=plan_id).first():
        return plan
    raise NotFound("There is no such plan.")


def plan_json(plan: StoredPlan) -> Json:
    names = ("id", "goal", "model", "steps", "hints", "usage", "warnings", "created_at", "created_by")
    return {name: getattr(plan, name) for name in names}


def default_model() -> str | None:
    return variable("AGENTIC_PLANNER_MODEL", "TACKROOM_MODEL")


def _offered(roster: Roster, named: Sequence[str]) -> list[Member]:
    usable = {name: member for name, member in roster.items() if member.agent}
    for name in named:
        if name not in usable:
            why = (
                "`tackroom health` says why it cannot be called." if name in roster else suggest(name, usable)
            )
            raise NotFound(f"There is no agent {quoted(name)} to give work to. {why}", field="agents")
    if not usable:
        raise UserError("No agent can be called. `tackroom health` says why." if roster else NO_AGENTS)
    agents = [usable[name] for name in dict.fromkeys(named or usable)]
    if len(agents) > MAX_AGENTS:
        raise UserError(
            f"There are {len(agents):,} agents, over the limit of {MAX_AGENTS} for one plan. Name those to choose from.",
            field="agents",
        )
    return agents


def _planning_model(actor: Actor, registry: Registry, request: PlanRequest) -> ModelChoice:
    if request.model and not actor.is_operator:
        registry.label_for(actor, request.model, "model")
    if not (written := request.model or default_model()):
        raise UserError(
            f"The planner has no model. Name one as provider/name, such as {EXAMPLE_MODEL}, or set "
            "AGENTIC_PLANNER_MODEL or TACKROOM_MODEL.",
            field="model",
        )
    model = registry.complete(registry.parse(written).model_copy(update={"parameters": request.parameters}))
    if missing := model.endpoint(registry.providers).missing_credentials:
        raise UserError(f"{model.label} cannot be asked: {missing}.", field="model")
    return model


async def _ask(
    pool: ClientPool, model: ModelChoice, agents: list[Member], hints: str, request: PlanRequest, log: CallLog
) -> list[Step]:
    prompt, agent_ids = planner_prompt(agents, hints), [agent.id for agent in agents]
    try:
        async with pool:
            client = await pool.client(model)
            # Loading a local model is not counted. Waiting for a slot is, since a request is held open meanwhile.
            async with log.time_limit(request.timeout_s), client.throttle.slot():
                return await ask_for_steps(client, prompt, request.goal, agent_ids, request.max_steps, log)
    except ProviderError as error:
        message = f"{model.label} could not be asked: {str(error).rstrip('.')}. {remedy_for(error.code, Place.CHAT) or ''}"
        raise NoPlan(message.strip(), was_answered=False) from None
    except TimeoutError:
        cause = (
            f"It was retrying because {log.last_retry}"
            if log.last_retry
            else "Raise the timeout, or try again."
        )
        raise NoPlan(
            f"{model.label} gave no plan within {request.timeout_s:g} s. {cause}", was_answered=False
        ) from None
