"""What to do about each error code.

A stored error gives only its cause, because the remedy depends on where it is read: a terminal has flags, and the
console has none.
"""

from enum import Enum, auto
from typing import NamedTuple

JUDGE_PREFIX = "judge_"
USER_PREFIX = "user_"
EMBEDDING_PREFIX = "embedding_"


class Place(Enum):
    # The output of a command that took the flags of `run`.
    TERMINAL = auto()
    # A run's pages, and REST.
    CONSOLE = auto()
    # A chat, a plan or a health check, which have no pack.
    CHAT = auto()


class Remedy(NamedTuple):
    """One sentence for the console. The other places have their own only where that one would not do."""

    console: str
    terminal: str | None = None
    chat: str | None = None


_ANOTHER_USER_MODEL = Remedy('Name another model under "user" in the scenario, or reword its instructions.')
_ANOTHER_JUDGE = Remedy(
    "Start the run again with another judge.",
    "Choose another judge: tackroom runs regrade last --judge-model MODEL.",
)
REMEDIES = {
    "auth_refused": Remedy(
        "Have the operator give the server a valid key for this provider, and restart its workers.",
        "Put a valid key in the provider's variable, in your shell or in .env.",
        "Give the process that calls the model a valid key for this provider.",
    ),
    "no_credentials": Remedy(
        "Have the operator give the server a key for this provider, and restart its workers.",
        "Set the provider's key, in your shell or in .env.",
        "Give the process that calls the model a key for this provider.",
    ),
    "quota_exhausted": Remedy(
        "Add credit or raise the spending limit at the provider, or choose another model."
    ),
    "rate_limited": Remedy(
        "Retry in a few minutes, and if it happens again, run fewer trials at once or ask the provider for a higher limit.",
        "Retry in a few minutes, and if it happens again, lower --concurrency or ask the provider for a higher limit.",
        "Try again in a minute, or ask the provider for a higher limit.",
    ),
    "provider_error": Remedy(
        "Check the provider's status page or its server's log, and try again once it is healthy."
    ),
    "unreachable": Remedy(
        "Check that the model's server is running, and that its address and any proxy are right."
    ),
    "context_too_large": Remedy(
        "Shorten the task or its fixtures, add the compaction capability, or choose a model with a larger context.",
        chat="Start a shorter conversation, add the compaction capability, or choose a model with a larger context.",
    ),
    "bad_request": Remedy(
        "Check the model's name, its parameters and the provider's address against what the provider said.",
        "Check the model's name (--model), its parameters (--param) and the address against what the provider said.",
    ),
    "bad_reply": Remedy(
        "Check that the address is the provider's API, and that it speaks the protocol set for it."
    ),
    "content_filtered": Remedy(
        "Reword the text that the provider's filter stopped, or choose another model."
    ),
    "timeout": Remedy(
        "Raise timeout_s in the pack's harness.yaml, or run fewer trials at once if the model is overloaded.",
        "Raise the limit with --timeout, or lower --concurrency if the model is overloaded.",
        "Try again, or choose a faster model.",
    ),
    "misconfigured": Remedy("Correct the setting that the error names, and try again."),
    "model_unavailable": Remedy(
        "Check the local model's name or folder, and that the local extra is installed."
    ),
    "mcp_unavailable": Remedy(
        "Check that the MCP server starts by itself, and that its catalog entry is right."
    ),
    "agent_error": Remedy("Fix the agent's code at the place that the error names."),
    "backend_unavailable": Remedy(
        "Have the operator correct the backend's settings, or start the run on the inprocess backend.",
        "Correct the backend's settings, or run with --harness-backend inprocess.",
    ),
    "pod_not_started": Remedy("Check the worker image, the volume and the cluster's free capacity."),
    "no_result": Remedy(
        "Check that the step's process has enough memory, and read what it said before it ended."
    ),
    "check_not_written": Remedy('Replace "type: todo" with what a good answer must do, and start a new run.'),
    "regex_timeout": Remedy("Simplify the pattern, above all any repeat inside a repeat."),
    "schema_too_deep": Remedy("Make sure that the schema does not refer to itself without end."),
    "too_many_json_values": Remedy("Ask the agent for one JSON value, or check its answer in code."),
    "check_error": Remedy(
        "Have the operator fix the check's code where the error says, and start a new run.",
        "Fix the check's code where the error says, and grade again: tackroom runs regrade last.",
    ),
    "check_bad_reply": Remedy(
        "Have the operator make the check return true, false or {pass, score, reason}, and start a new run.",
        "Make the check return true, false or {pass, score, reason}, and grade again: tackroom runs regrade last.",
    ),
    "check_timeout": Remedy("Make the check's code faster, or raise the check's own timeout_s."),
    "tool_code_error": Remedy(
        "Correct the tool's function, and start a new run. To refuse a call, raise ValueError."
    ),
    "tool_code_timeout": Remedy("Make the tool's function faster, or raise the tool's own timeout_s."),
    "cost_unknown": Remedy("Give the model a price, and check that its server reports token counts."),
    "calls_unknown": Remedy("Make the agent report its messages in every turn, by messages_path or traces."),
    "not_recorded": Remedy("Run the case again, since its stored trial lacks what the check reads."),
    "worker_lost": Remedy(
        "Look in the worker's log for why it died, such as running out of memory on this case.",
        chat="Send the message again, and look in the worker's log for why it died.",
    ),
    "worker_stopped": Remedy("Send the message again."),
    "internal_error": Remedy("Try again, and if it recurs, report it with the traceback from the log."),
    "embedding_bad_request": Remedy(
        "Check that the similar check's model is an embedding model that the provider has, and that the text fits it."
    ),
    "embedding_context_too_large": Remedy(
        "Give the similar check a model that reads longer texts, or ask the agent for a shorter answer."
    ),
    "embedding_unknown_text": Remedy("Give the similar check a model that knows the text's language."),
    "embedding_bad_vector": Remedy(
        "Check that the similar check's model is an embedding model, and that its server is healthy."
    ),
    "judge_timeout": Remedy(
        "Raise timeout_s in the pack's harness.yaml, or choose a faster judge.",
        "Raise the limit with --timeout, or choose a faster judge with --judge-model.",
    ),
    "judge_bad_request": Remedy(
        "Check the judge's name and the provider's address against what the provider said.",
        "Check the judge's name (--judge-model) and its parameters (--judge-param) against what the provider said.",
    ),
    "judge_context_too_large": Remedy(
        "Choose a judge with a larger context, or shorten the task or its fixtures."
    ),
    "judge_truncated": Remedy(
        "Choose a judge that reasons less, or have the operator raise that model's max_tokens.",
        "Raise the judge's limit, and regrade: --judge-param max_tokens=N.",
    ),
    "judge_unparseable": _ANOTHER_JUDGE,
    "judge_refused": _ANOTHER_JUDGE,
    "user_bad_request": Remedy("Check the simulated user's model against what the provider said."),
    "user_context_too_large": Remedy(
        "Give the simulated user a model with a larger context, or lower max_turns."
    ),
    "user_truncated": _ANOTHER_USER_MODEL,
    "user_refused": _ANOTHER_USER_MODEL,
    "user_silent": _ANOTHER_USER_MODEL,
}


def remedy_for(error_code: str | None, place: Place) -> str | None:
    """None for a code that calls for nothing, such as that of a cancelled trial."""
    code = error_code or ""
    plain_code = code.removeprefix(JUDGE_PREFIX).removeprefix(EMBEDDING_PREFIX).removeprefix(USER_PREFIX)
    remedy = REMEDIES.get(code) or REMEDIES.get(plain_code)
    if remedy is None:
        return None
    own = {Place.TERMINAL: remedy.terminal, Place.CHAT: remedy.chat}.get(place)
    return own or remedy.console
