"""The values that a check's code can be given."""

from collections.abc import Callable, Sequence
from typing import Any

from evals_app.grading.call_results import calls_with_results
from evals_app.grading.evidence import Evidence
from evals_app.grading.state import State, is_stateless, state_of, state_record
from evals_app.grading.user_code.errors import CodeError
from harnesses_app.lib.text import Json
from harnesses_app.runtime.chat_format import chat_message


def _tool_calls(evidence: Evidence) -> list[Json]:
    return [
        {
            "name": each.call.name,
            "arguments": each.call.arguments,
            "result": each.result.text if each.result else None,
            "is_error": bool(each.result and each.result.is_error),
        }
        for each in calls_with_results(evidence.messages(evidence.start))
    ]


READERS: dict[str, Callable[[Evidence], Any]] = {
    "answer": lambda evidence: evidence.answer,
    "inputs": lambda evidence: dict(evidence.inputs),
    "reference": lambda evidence: evidence.reference,
    "messages": lambda evidence: [chat_message(message) for message in evidence.messages()],
    "tool_calls": _tool_calls,
    "files": Evidence.all_files,
    "state": lambda evidence: state_of(evidence).value(),
}


def why_absent(name: str, evidence: Evidence) -> str | None:
    """Why a trial has no such value, or None if it has one."""
    if name == "reference" and not evidence.reference:
        return 'this case has none. Give it one under "optional_eval"'
    if name == "state" and is_stateless(evidence):
        return 'this scenario has none. Add "state"'
    return evidence.why_unseen(name)


def state_for(reads: Sequence[str] | None, evidence: Evidence) -> State | None:
    """The trial's state, if it has one and a check with these `reads` may be given it."""
    if (reads is None or "state" in reads) and state_record(evidence.events):
        return state_of(evidence)
    return None


def read_values(names: Sequence[str], evidence: Evidence) -> Json:
    """An empty value in place of an absent one could pass the check, so an absent one is an error."""
    for name in names:
        if reason := why_absent(name, evidence):
            raise CodeError("check_error", f'reads "{name}", but {reason}')
    return {name: READERS[name](evidence) for name in names}


def for_command(reads: Sequence[str] | None, evidence: Evidence) -> Json:
    if reads is None:
        reads = [name for name in READERS if not why_absent(name, evidence)]
    return read_values(reads, evidence)
