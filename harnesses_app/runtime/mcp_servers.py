"""An MCP server as its catalog entry describes it. Variables are filled in only at the moment of connecting."""

from harnesses_app.lib.environment import switch, variable, variables_in
from harnesses_app.lib.frozen import Frozen

MCP_PREFIX = "mcp:"
# As a command, this means the Python that runs Tackroom. No other name for Python exists on every system.
OWN_PYTHON = "{python}"


class McpServer(Frozen):
    id: str
    description: str = ""
    command: str | None = None
    args: list[str] = []
    # The folder of the catalog file, for an entry that asks to run there.
    cwd: str | None = None
    env: dict[str, str] = {}
    urls: list[str] = []
    headers: dict[str, str] = {}
    required_env: list[str] = []
    required_env_any: list[str] = []
    timeout_s: float = 60

    @property
    def variables(self) -> list[str]:
        return variables_in([*self.args, *self.env.values(), *self.urls, *self.headers.values()])

    @property
    def why_unavailable(self) -> str | None:
        """A gate set to 0 is closed, and a variable that is not set is never sent as an empty text."""
        closed = [name for name in self.required_env if not _is_open(name)]
        unset = [name for name in self.variables if not variable(name) and name not in self.required_env_any]
        if self.required_env_any and not any(map(_is_open, self.required_env_any)):
            return f'the MCP server "{self.id}" is gated off: set one of {", ".join(self.required_env_any)}'
        if closed or unset:
            state = "is gated off" if closed else "lacks a setting"
            return f'the MCP server "{self.id}" {state}: set {", ".join(dict.fromkeys(closed + unset))}'
        return None


def _is_open(name: str) -> bool:
    return bool(variable(name)) and switch(name, default=True)
