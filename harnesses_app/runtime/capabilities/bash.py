import re
from typing import Any, Literal

from pydantic import Field

from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import clip_middle
from harnesses_app.runtime.capabilities.base import Capability
from harnesses_app.runtime.context import Context
from harnesses_app.runtime.tools import Arguments, Tool, ToolError, ToolOutput, tool
from harnesses_app.runtime.workspace import MAX_ENTRIES, MOUNT, Workspace

# Even "full" has to leave room for stderr within the cap on a tool result.
BUDGETS = {"silent": 200, "concise": 2048, "normal": 8192, "verbose": 16_384, "full": 48_000}
_ANSI = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))")
_ERROR_LINE = re.compile(r"\b(error|fail(ed|ure)?|fatal|panic|exception|traceback)\b", re.IGNORECASE)
_CAPPED = "[The shell keeps 1 MiB of each stream. Redirect longer output to a file.]"


class Bash(Arguments):
    """Run shell commands on the workspace's files. Each call starts a fresh shell."""

    commands: str = Field(max_length=1_000_000)
    working_dir: str = MOUNT
    timeout_ms: int = Field(30_000, ge=1, le=60_000)
    output: Literal["silent", "concise", "normal", "verbose", "full"] = Field(
        "concise", description="How much to show"
    )


async def bash(given: Bash, context: Context) -> ToolOutput:
    import bashkit

    workspace = context.workspace
    directory = workspace.get(given.working_dir)
    if not directory.is_directory:
        raise ToolError(f"{directory.mounted} is not a directory.")
    shell = bashkit.Bash(
        username="agent",
        cwd=directory.mounted,
        env={"HOME": "/home/agent", "WORKSPACE": MOUNT},
        max_commands=1000,
        max_loop_iterations=10_000,
        max_memory=10_000_000,
        timeout_seconds=given.timeout_ms / 1000,
    )
    files = shell.fs()
    # When a limit stops the shell, its result has lost what was printed until then.
    printed: list[str] = []
    try:
        _copy_in(workspace, files)
        result = await shell.execute(given.commands, lambda out, err: printed.append(out + err))
        refusals = _copy_out(files, workspace)
    finally:
        # A shell holds three file descriptors, and a traceback would keep it alive.
        del shell, files
    if result.error or refusals:
        cause = " ".join(filter(None, [result.error, *refusals[:5]]))
        output = _shortened(_as_shown("".join(printed)), BUDGETS[given.output])
        raise ToolError(f"{cause}\nThe commands printed:\n{output}" if output else cause)
    streams = {"stdout": result.stdout, "stderr": result.stderr}
    clean = {name: _as_shown(text) for name, text in streams.items()}
    shown = {
        name: _shortened(text, min(BUDGETS[given.output], 8192 if name == "stderr" else 10**9))
        for name, text in clean.items()
    }
    is_capped = result.stdout_truncated or result.stderr_truncated
    value = shown | {
        "exit_code": result.exit_code,
        "success": result.exit_code == 0,
        "truncated": shown != clean or is_capped,
        "total_lines": len(clean["stdout"].splitlines()),
    }
    return ToolOutput(value | {"note": _CAPPED} if is_capped else value, streams=streams)


def _copy_in(workspace: Workspace, files: Any) -> None:
    files.mkdir(MOUNT, recursive=True)
    for _, entry in sorted(workspace.entries.items()):
        if entry.is_directory:
            files.mkdir(entry.mounted, recursive=True)
        else:
            files.write_file(entry.mounted, entry.content)
            # The workspace keeps no modes, so a script is known by its first line.
            if entry.content.startswith(b"#!"):
                files.chmod(entry.mounted, 0o755)


def _copy_out(files: Any, workspace: Workspace) -> list[str]:
    """Bring the shell's changes back, and say which could not be kept."""
    found: dict[str, bytes | None] = {}
    refusals = []
    directories = [MOUNT] if files.exists(MOUNT) and files.stat(MOUNT)["file_type"] == "directory" else []
    while directories and len(found) <= 2 * MAX_ENTRIES:
        directory = directories.pop()
        for item in files.read_dir(directory):
            path, kind = f"{directory}/{item['name']}", item["metadata"]["file_type"]
            if kind == "directory":
                directories.append(path)
            if kind in ("directory", "file"):
                found[path] = files.read_file(path) if kind == "file" else None
            else:
                refusals.append(f"{path} was not kept: the workspace holds only files and directories.")
    if directories:
        return [f"Nothing was kept: the workspace holds at most {MAX_ENTRIES:,} files and directories."]
    before = {
        entry.mounted: None if entry.is_directory else entry.content for entry in workspace.entries.values()
    }
    gone = [path for path in before if path not in found or (found[path] is None) != (before[path] is None)]
    changes = [(path, True) for path in sorted(gone, reverse=True)]
    changes += [(path, False) for path in sorted(found) if path not in before or found[path] != before[path]]
    for path, is_removal in changes:
        try:
            if is_removal:
                workspace.delete(path)
            elif (content := found[path]) is None:
                workspace.make_directory(path)
            else:
                workspace.write(path, content)
        except UserError as error:
            refusals.append(f"The change to {path} was not kept: {error}")
    return refusals


def _as_shown(text: str) -> str:
    """As a terminal would leave it: without colours, or what a carriage return wrote over."""
    text = _ANSI.sub("", text)
    return (
        "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
        if "\r" in text
        else text
    )


def _shortened(text: str, budget: int) -> str:
    """Lines that look like errors, with their neighbours, get half of the room."""
    if len(text.encode()) <= budget:
        return text
    ends = clip_middle(text, budget)
    lines = text.split("\n")
    hidden = [n for n, line in enumerate(lines) if _ERROR_LINE.search(line) and line not in ends][:20]
    if not hidden:
        return ends
    for margin in (5, 1, 0):
        near = sorted({m for n in hidden for m in range(max(n - margin, 0), min(n + margin + 1, len(lines)))})
        errors = "[around errors]\n" + "\n".join(f"{n + 1}: {lines[n]}" for n in near)
        if len(errors.encode()) <= budget // 2:
            break
    return f"{clip_middle(errors, budget // 2)}\n{clip_middle(text, budget // 2 - 1)}"


class VirtualBash(Capability):
    """A bash interpreter over the workspace. No host file, variable, process or network can be reached."""

    name = "Virtual Bash"
    category = "Execution"
    needs = ("session_file_system",)
    features = ("file_system",)
    guidance = (
        "The bash tool is a sandbox with the usual text tools (grep, sed, awk, jq, sort). It has no network, "
        f"Python or packages. Only files under {MOUNT} outlast a call."
    )

    def tools(self) -> list[Tool]:
        return [tool("bash", Bash, bash)]
