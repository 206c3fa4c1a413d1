"""The built-in capabilities. Each module is imported only when its capability is used."""

from pkgutil import resolve_name

from harnesses_app.lib.errors import NotFound, suggest
from harnesses_app.runtime.capabilities.base import Capability
from harnesses_app.runtime.layers import CapabilityUse
from harnesses_app.runtime.mcp_servers import MCP_PREFIX

CAPABILITIES = {
    "session_file_system": "file_system:FileSystem",
    "virtual_bash": "bash:VirtualBash",
    "web_fetch": "web_fetch:WebFetch",
    "session_storage": "storage:Storage",
    "session": "session:Session",
    "agent_instructions": "agent_instructions:AgentInstructions",
    "skills": "skills:Skills",
    "infinity_context": "infinity_context:InfinityContext",
    "openai_tool_search": "tool_search:ToolSearch",
    "compaction": "compaction:Compaction",
    "tool_output_persistence": "output_persistence:OutputPersistence",
    "stateless_todo_list": "todo_list:TodoList",
    "current_time": "current_time:CurrentTime",
}


def build_capability(use: CapabilityUse) -> Capability:
    if use.prompt is not None:
        return Capability(use)
    where = "mcp:Mcp" if use.ref.startswith(MCP_PREFIX) else CAPABILITIES.get(use.ref)
    if where is None:
        raise NotFound(
            f'There is no capability "{use.ref}". {suggest(use.ref, CAPABILITIES)}', field="capabilities"
        )
    capability: Capability = resolve_name(f"{__package__}.{where}")(use)
    return capability
