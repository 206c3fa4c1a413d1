from harnesses_app.lib.decoding import decode_text
from harnesses_app.lib.text import clip_bytes
from harnesses_app.runtime.capabilities.base import Capability
from harnesses_app.runtime.prompt import element
from harnesses_app.runtime.workspace import Workspace

MAX_BYTES = 32 * 1024


class AgentInstructions(Capability):
    """Adds the workspace's /AGENTS.md to the prompt. It is read again for each turn, and cut at 32 KiB."""

    name = "AGENTS.md"
    category = "Configuration"

    def prompt_block(self, workspace: Workspace) -> str:
        entry = workspace.find("/AGENTS.md")
        try:
            text = decode_text(entry.content).text.strip() if entry else ""
        except ValueError:
            text = "[AGENTS.md is not a text file, so it was not read.]"
        if (kept := clip_bytes(text, MAX_BYTES)) != text:
            text = f"{kept}\n[AGENTS.md was cut here, at 32 KiB.]"
        return element("agent-instructions", text, source="AGENTS.md") if text else ""
