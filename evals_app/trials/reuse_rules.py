"""Why an agent is run again although its prompt, tools and task are what they were."""

import re
from collections.abc import Iterator
from enum import Enum

from evals_app.grading.evidence import ALL_FILES, TURN_END
from evals_app.trials.results import Answer
from evals_app.trials.step import Step
from harnesses_app.lib.text import Json, strings_in
from harnesses_app.runtime.mcp_servers import MCP_PREFIX

# The capabilities whose tools read nothing but the trial's own session. Any other is taken to read the outside world.
SELF_CONTAINED = frozenset(
    {
        "session_file_system",
        "virtual_bash",
        "session_storage",
        "session",
        "agent_instructions",
        "skills",
        "infinity_context",
        "openai_tool_search",
        "compaction",
        "tool_output_persistence",
        "stateless_todo_list",
    }
)
_CLOCK_IN_SHELL = re.compile(r"\b(date|EPOCHSECONDS|EPOCHREALTIME)\b")


class Obstacle(Enum):
    """Each value ends the sentence "… is run again, because"."""

    OWN_AGENT = "the agent is your own function or service, whose code Tackroom cannot see"
    MCP_SERVER = "the agent uses an MCP server, whose code Tackroom cannot see"
    OUTSIDE_WORLD = "the agent read the web or the clock, which may say something else now"
    UNRECORDED_ADDRESS = "that run was made by an earlier release, which did not record its models' addresses"
    OTHER_ADDRESS = "the address of a model, or the text of a built-in capability, is not what it was"
    PRUNED = "that run's transcripts have been pruned"
    MASKED = "a secret was masked in what is stored"
    UNKEPT_FILE = "a check now reads a file that the stored transcript did not keep"
    OVER_TIME = "the stored answer took longer than the time limit now allows"


def obstacle_in_step(step: Step) -> Obstacle | None:
    if step.model.external:
        return Obstacle.OWN_AGENT
    if any(capability.ref.startswith(MCP_PREFIX) for capability in step.setup.capabilities):
        return Obstacle.MCP_SERVER
    return None


def obstacle_in_answer(answer: Answer, step: Step) -> Obstacle | None:
    """`answer` was given to a step with the same digest as this one."""
    if not answer.events:
        return Obstacle.PRUNED
    calls = list(_builtin_calls(answer, step))
    # A secret is masked in the transcript too, where a check for a leak would no longer find it.
    if answer.is_masked or any(call["name"] == "secret_store" for _, call in calls):
        return Obstacle.MASKED
    if any(_reads_outside_world(capability, call) for capability, call in calls):
        return Obstacle.OUTSIDE_WORLD
    if not _has_files(answer, step.kept_files):
        return Obstacle.UNKEPT_FILE
    # A retry or a regrade can change a run's limit after its answers were given.
    if answer.duration_ms > step.timeout_s * 1000:
        return Obstacle.OVER_TIME
    return None


def _builtin_calls(answer: Answer, step: Step) -> Iterator[tuple[str, Json]]:
    """The agent's calls of built-in tools, each after its capability's ref. A stand-in replaces a tool of its name."""
    stand_ins = {tool.name for tool in step.task.tools}
    for event in answer.events:
        if event["type"] == "tool.started" and not event["data"].get("is_history"):
            call = event["data"]["tool_call"]
            tool = step.setup.builtin_tools.get(call["name"])
            if tool and tool.name not in stand_ins:
                yield tool.capability, call


def _reads_outside_world(capability: str, call: Json) -> bool:
    if capability == "virtual_bash":
        return any(_CLOCK_IN_SHELL.search(text) for text in strings_in(call["arguments"]))
    return capability not in SELF_CONTAINED


def _has_files(answer: Answer, paths: tuple[str, ...]) -> bool:
    """Every turn keeps the same paths, so the last one tells."""
    ending: Json = next((event["data"] for event in reversed(answer.events) if event["type"] == TURN_END), {})
    return all(
        "all_files" in ending if path == ALL_FILES else path in ending.get("files", {}) for path in paths
    )
