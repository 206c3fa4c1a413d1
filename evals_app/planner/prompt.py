"""The planner's prompt, and reading its reply. The model proposes; our code decides whether that is a plan."""

from collections.abc import Collection, Sequence
from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints
from pydantic_core import to_json

from evals_app.preflight.roster import Member
from harnesses_app.lib.errors import UserError, suggest
from harnesses_app.lib.text import Json, clip, counted, quoted
from harnesses_app.lib.validation import parse
from harnesses_app.runtime.json_replies import Unreadable, find_object
from harnesses_app.runtime.messages import Message
from harnesses_app.runtime.providers.base import CallLog, ModelRequest, Stop
from harnesses_app.runtime.providers.client import ModelClient
from harnesses_app.runtime.usable_reply import UnusableReply, ask_for_usable_reply

MAX_STEP_CHARACTERS = 4000
SUMMARY_CHARACTERS = 500
INSTRUCTIONS = """\
You plan work for a team of AI agents. Split the user's goal into the fewest steps that reach it, in the \
order in which they must be done. Give each step to the agent below that suits it best, and to no other. \
Write each step so that its agent can act on it, knowing only the results of the earlier steps."""
REPLY_FORMAT = """\
Reply with one JSON object and nothing else. Its key "steps" is a list of at most {most}. Each is an object \
with "agent_provider_id", the id of an agent; "description", what it must do; and "expected_output", what it \
must hand on."""


class Step(BaseModel):
    agent_provider_id: Annotated[str, StringConstraints(strip_whitespace=True)]
    description: Annotated[
        str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_STEP_CHARACTERS)
    ]
    expected_output: str | None = Field(None, max_length=MAX_STEP_CHARACTERS)


class NoPlan(Exception):
    """The model was asked, and there is no plan."""

    def __init__(self, message: str, *, was_answered: bool = True) -> None:
        super().__init__(message)
        self.was_answered = was_answered


def planner_prompt(agents: Sequence[Member], hints: str) -> str:
    # As JSON lines, so that one agent's text cannot pass for another agent, or for a hint.
    described = (
        {
            "id": each.id,
            "role": clip(each.role, SUMMARY_CHARACTERS),
            "good_for": clip(each.summary, SUMMARY_CHARACTERS),
        }
        for each in agents
    )
    lines = [to_json({key: text for key, text in agent.items() if text}).decode() for agent in described]
    return "\n".join([INSTRUCTIONS, "", "## Agents", *lines]) + hints


async def ask_for_steps(
    model: ModelClient, prompt: str, goal: str, agent_ids: Sequence[str], most: int, log: CallLog
) -> list[Step]:
    """A reply that is no valid plan is asked for once more. Raises NoPlan or ProviderError."""
    wanted = REPLY_FORMAT.format(most=counted(most, "step"))
    messages = [Message("user", f"## Goal\n{goal}\n\n{wanted}")]
    try:
        return await ask_for_usable_reply(
            model,
            ModelRequest(prompt, messages, reply_schema=_reply_schema(agent_ids, most)),
            log,
            read=lambda reply: read_steps(reply, agent_ids, most),
            correction=lambda problem: f"That plan cannot be used. {problem} {wanted}",
        )
    except UnusableReply as reply:
        raise NoPlan(_why_no_plan(model.choice.label, reply)) from None


def _why_no_plan(label: str, reply: UnusableReply) -> str:
    if reply.stop is Stop.TRUNCATED:
        advice = "Allow fewer steps, or raise the parameter max_tokens."
        return f"The plan from {label} was cut off by {reply.detail}. {advice}"
    if reply.stop is Stop.REFUSED:
        return f"{label} refused to plan this: {quoted(reply.detail, 200)}. Reword the goal."
    advice = "Reword the goal, or choose another model."
    return f"{label} was asked twice, and gave no usable plan. {reply.detail} {advice}"


def read_steps(reply: str, agent_ids: Collection[str], most: int) -> list[Step]:
    """Raises Unreadable, with every fault, since the model has one chance to fix them."""
    try:
        written = find_object(reply, "steps")["steps"]
    except Unreadable as problem:
        raise Unreadable(f"The reply was {quoted(reply)}, and {problem}.") from None
    if not (isinstance(written, list) and written):
        raise Unreadable('"steps" is not a list with at least one step.')
    if len(written) > most:
        raise Unreadable(f"It has {len(written):,} steps, over the limit of {most}.")
    steps, faults = [], []
    for number, item in enumerate(written, 1):
        try:
            steps.append(parse(Step, item))
        except UserError as error:
            faults.append(f"Step {number} is not valid: {error}")
            continue
        if (name := steps[-1].agent_provider_id) not in agent_ids:
            faults.append(
                f"Step {number} is for {quoted(name)}, which is not on the list. {suggest(name, agent_ids)}"
            )
    if faults:
        raise Unreadable(" ".join(faults))
    return steps


def _reply_schema(agent_ids: Sequence[str], most: int) -> Json:
    """Holds a local model to real agents, and to text that is short enough for a slow CPU."""
    plain = "[A-Za-z0-9 ,.;:'()/-]"
    properties = {
        "agent_provider_id": {"enum": list(agent_ids)},
        "description": {"type": "string", "pattern": f"^{plain}{{1,200}}$"},
        "expected_output": {"type": "string", "pattern": f"^{plain}{{1,100}}$"},
    }
    return _object(
        {"steps": {"type": "array", "minItems": 1, "maxItems": most, "items": _object(properties)}}
    )


def _object(properties: Json) -> Json:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
