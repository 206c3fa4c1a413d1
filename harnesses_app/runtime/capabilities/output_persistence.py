import re
from contextlib import suppress

from harnesses_app.lib.errors import UserError
from harnesses_app.runtime.capabilities.base import Capability
from harnesses_app.runtime.context import Context
from harnesses_app.runtime.messages import ToolCall
from harnesses_app.runtime.tools import ToolOutput
from harnesses_app.runtime.workspace import Workspace

HOME = "/.outputs"
# Old outputs make way for new ones, so that they never fill the workspace.
MAX_FILES = 1000
MAX_BYTES = 25 * 2**20


class OutputPersistence(Capability):
    """Saves a command's whole output at /.outputs/{tool_call_id}.stdout and .stderr, for read_file."""

    name = "Tool Output Persistence"
    category = "Optimization"
    needs = ("session_file_system",)

    def after_tool(self, call: ToolCall, output: ToolOutput, context: Context) -> None:
        saved = {}
        stem = re.sub(r"[^A-Za-z0-9_-]", "", call.id)[:200] or "call"
        for stream, text in output.streams.items():
            if text:
                with suppress(UserError):
                    _make_room(context.workspace, len(content := text.encode()))
                    saved[stream] = context.workspace.write(f"{HOME}/{stem}.{stream}", content).mounted
        if saved:
            output.value["output_files"] = list(saved.values())
        if "stdout" in saved:
            output.value["full_output"] = saved["stdout"]
            if output.value["truncated"]:
                output.value["stdout"] += f"\n[The whole output is in {saved['stdout']}]"


def _make_room(workspace: Workspace, size: int) -> None:
    kept = [
        entry
        for path, entry in workspace.entries.items()
        if path.startswith(HOME + "/") and not entry.is_directory
    ]
    kept.sort(key=lambda entry: entry.updated_at, reverse=True)
    size += sum(entry.size for entry in kept)
    while kept and (len(kept) >= MAX_FILES or size > MAX_BYTES):
        size -= kept[-1].size
        workspace.delete(kept.pop().mounted)
