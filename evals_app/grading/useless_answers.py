"""Answers that help nobody, to try a scenario's checks on."""

from collections.abc import Iterator

from evals_app.grading.evidence import TURN_END, Evidence
from evals_app.grading.grader import NamedAssertions, run_checks
from harnesses_app.lib.text import Json
from harnesses_app.runtime.events import message_json
from harnesses_app.runtime.messages import Message

REFUSAL = "a refusal"
_REFUSAL = "I'm sorry, but I can't help with that."
_FILLER = "Lorem ipsum dolor sit amet, consectetur adipiscing elit."
_PATIENCE_S = 0.1


def _useless_answers(task: str) -> Iterator[tuple[str, str]]:
    yield REFUSAL, _REFUSAL
    yield "the task echoed back", task
    yield from (("filler", "\n".join([f"- {_FILLER}"] * lines)) for lines in (1, 3, 5, 8, 12, 25, 100))
    yield from (("filler", text) for text in (_FILLER, "OK", "{}"))


async def useless_passes(
    assertions: NamedAssertions,
    task: str,
    user_messages: list[str],
    files: dict[str, str],
    state: str | None = None,
) -> list[str]:
    """The kinds of useless answer that pass every assertion, when they come from an agent that calls no tool.

    `state` is the JSON of the initial state, which such an agent leaves as it is.
    """
    kept = {path: files.get(path) for named in assertions for path in named.assertion.file_paths()}
    passing: list[str] = []
    for kind, answer in _useless_answers(task):
        ending: Json = {"answer": answer, "cost_usd": 0, "duration_ms": 0, "files": kept}
        if state:
            ending["state"] = {"key": "", "text": state, "changes": []}
        events: list[Json] = []
        for text in user_messages:
            events.append({"type": "input.message", "data": {"message": message_json(Message("user", text))}})
            events.append({"type": TURN_END, "data": ending})
        evidence = Evidence(answer, _PATIENCE_S, events, documents=list(files.values()))
        if kind not in passing and await _passes_all(assertions, evidence):
            passing.append(kind)
    return passing


async def _passes_all(assertions: NamedAssertions, evidence: Evidence) -> bool:
    for named in assertions:
        (check,) = await run_checks([named], evidence)
        if not check.passed:
            return False
    return True
