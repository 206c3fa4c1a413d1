"""Telling a tool call that failed from an MCP server that failed.

The client gives both as JSON-RPC errors. For example, a proxy's 502 and a tool's own exception both arrive
with the code -32603.
"""

import httpx2
from mcp import types
from mcp.shared.exceptions import MCPError

# After one of these, no other arguments would make the call work.
_UNUSABLE_CODES = (
    types.PARSE_ERROR,
    types.HEADER_MISMATCH,
    types.MISSING_REQUIRED_CLIENT_CAPABILITY,
    types.UNSUPPORTED_PROTOCOL_VERSION,
    types.URL_ELICITATION_REQUIRED,
)
# The SDK reports a lost answer with the code that servers also use for any error of their own.
_LOST_ANSWER_TEXTS = ("Connection closed", "SSE stream failed")
_ANSWER_TYPES = ("application/json", "text/event-stream")
_BAD_REQUEST = "HTTP 400"


def http_problem(response: httpx2.Response) -> str:
    """Say why the response to a request is not an MCP server's normal answer. It is empty if it is one."""
    if not response.is_success or response.status_code == 202:
        return f"HTTP {response.status_code}"
    if not response.headers.get("content-type", "").lower().startswith(_ANSWER_TYPES):
        return "not an MCP answer"
    return ""


def is_tool_error(error: MCPError, problem: str) -> bool:
    """Whether a working server refused or failed this one call. `problem` comes from `http_problem`."""
    if problem:
        return problem == _BAD_REQUEST and error.code == types.INVALID_PARAMS
    # The subclasses stand for the client's own findings, such as a closed connection.
    if type(error) is not MCPError:
        return False
    if error.code == types.CONNECTION_CLOSED:
        return not error.message.startswith(_LOST_ANSWER_TEXTS)
    return error.code not in _UNUSABLE_CODES


def describe_error(error: BaseException, problem: str) -> str:
    """Give the text of the innermost error, with the HTTP problem if that is what the error stands for."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    text = str(error) or type(error).__name__
    if problem and isinstance(error, MCPError):
        return f"{text} ({problem})"
    return text
