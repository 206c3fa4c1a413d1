"""Whether a scenario suits the agent that it checks. One that does not could pass without testing anything."""

from collections.abc import Iterator

from evals_app.grading.assertions import ASSERTIONS, with_inner
from evals_app.grading.code_checks import values_named
from evals_app.grading.conduct_assertions import OneToolAssertion, ToolAssertion
from evals_app.packs.catalogs.schema import EXTERNAL_TYPES
from evals_app.packs.pack import Scenario
from harnesses_app.lib.errors import closest, did_you_mean
from harnesses_app.lib.text import Json, quoted
from harnesses_app.runtime.mcp_servers import MCP_PREFIX
from harnesses_app.runtime.merge import Setup
from harnesses_app.runtime.providers.choice import ExternalAgent

_READERS_OF_FILES = {"session_file_system", "virtual_bash", "agent_instructions", "skills"}


def beyond_external_agents(scenario: Scenario, agent: ExternalAgent) -> tuple[str, str] | None:
    """The first key of the scenario that cannot work for this agent, and the message for it."""
    own_loop = {"tools": scenario.tools, "workspace": scenario.workspace, "state": scenario.state_key}
    for key, value in own_loop.items():
        if value:
            return key, f'"{key}" cannot work here, because this agent runs its own tools. Remove it'
    sees_calls = agent.shows_its_work
    for each in with_inner(scenario.all_assertions):
        kind, values = ASSERTIONS[each["type"]], values_named(each)
        is_on_calls = issubclass(kind, ToolAssertion)
        if "files" in values or (kind.looks_inside and not is_on_calls):
            name = "files" if values else each["type"]
            return (
                "assertions",
                f'"{name}" cannot work here, because Tackroom cannot see this agent\'s files. Remove it',
            )
        if not sees_calls and (is_on_calls or "tool_calls" in values):
            name = "tool_calls" if values else each["type"]
            return "assertions", (
                f'"{name}" cannot work here, because Tackroom sees only the answers of this agent. '
                'Give its entry "messages_path" or "traces", or remove the check'
            )
    return None


def doubts_about(scenario: Scenario, setup: Setup) -> Iterator[tuple[str, str]]:
    """Warnings about the scenario on this agent, each after the scenario's key that it is about."""
    model = setup.layers[-1].model
    # The tools of a user's own agent are not known.
    if model and model.provider in EXTERNAL_TYPES:
        return
    refs = {capability.ref for capability in setup.capabilities}
    if scenario.workspace and refs.isdisjoint(_READERS_OF_FILES):
        yield (
            "workspace",
            'nothing on this harness reads the workspace. Set "harness_name: generic" for the agent',
        )
    known = {*setup.builtin_tools, *(tool.name for tool in scenario.tools)}
    # A server's tools are known only once it runs.
    has_servers = scenario.mcp_providers or any(ref.startswith(MCP_PREFIX) for ref in refs)
    for name in dict.fromkeys(
        name for each in with_inner(scenario.all_assertions) for name in _tool_names(each)
    ):
        if name not in known and not (has_servers and name.startswith("mcp_")):
            doubt = f"the agent has no tool named {quoted(name)}"
            if question := did_you_mean(name, closest(name, known, 0.7)):
                doubt += f". {question}"
            elif has_servers:
                doubt += ". An MCP tool is named mcp_SERVER__TOOL"
            yield "assertions", doubt


def _tool_names(fields: Json) -> list[str]:
    if issubclass(ASSERTIONS[fields["type"]], OneToolAssertion):
        return [fields.get("tool") or fields["name"]]
    return list(fields.get("names", ()))
