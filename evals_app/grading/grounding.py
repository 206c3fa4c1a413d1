"""Whether the agent made up what it cites."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress

from evals_app.grading.checks import MAX_SPANS, listed
from evals_app.grading.evidence import Evidence, Undecidable
from evals_app.grading.findings import Check
from evals_app.grading.matching.values import caseless_key
from evals_app.grading.text_assertions import PatternAssertion
from harnesses_app.lib.text import clip, counted, parse_json, strings_in

# Its results are the conversation itself, the model's own words included.
_HISTORY_TOOL = "query_history"


class Grounded(PatternAssertion):
    """Every match in the answer was first a match in the task, a fixture or a tool's result."""

    fails_on_finding = True

    def check(self, evidence: Evidence) -> Check:
        cited = [match for match in self.matches(evidence.answer, evidence.patience_s) if match.text]
        if cited and (reason := evidence.why_unseen("messages")):
            raise Undecidable.blind(reason)
        was_given = self._origins({caseless_key(match.text) for match in cited}, evidence)
        invented = [match for match in cited if not was_given.get(caseless_key(match.text))]
        names = list(dict.fromkeys(match.text for match in invented))
        guessed = [name for name in names if caseless_key(name) in was_given]
        unknown = [name for name in names if caseless_key(name) not in was_given]
        faults = [f"{listed(unknown)} in no source"] if unknown else []
        faults += [f"{listed(guessed)} first in the model's own tool arguments"] if guessed else []
        return Check(
            not invented,
            f"a source for every match of {clip(self.pattern, 200)}",
            ", and ".join(faults) or f"{counted(len(cited), 'match', 'matches')}, none invented",
            f"matches={len(cited)} invented={len(invented)}",
            tuple(match.span for match in invented[:MAX_SPANS]),
        )

    def _origins(self, cited: set[str], evidence: Evidence) -> dict[str, bool]:
        """For each that appeared before the answer, whether it was given to the model or came from it."""
        origins: dict[str, bool] = {}
        deadline = time.monotonic() + evidence.patience_s
        for text, is_given in _in_order(evidence) if cited else ():
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError
            for found in cited.intersection(caseless_key(match.text) for match in self.matches(text, left)):
                origins.setdefault(found, is_given)
            if len(origins) == len(cited):
                break
        return origins


def _in_order(evidence: Evidence) -> Iterator[tuple[str, bool]]:
    yield from ((document, True) for document in evidence.documents)
    for message in evidence.messages():
        if message.role == "user":
            yield message.text, True
        elif message.answers and message.answers.name != _HISTORY_TOOL:
            yield from ((text, True) for text in _readings(message.text))
        for call in message.tool_calls:
            yield from ((text, False) for text in _readings(json.dumps(call.arguments, ensure_ascii=False)))


def _readings(text: str) -> list[str]:
    """The text, and the strings in it if it is JSON: there, `\\nNCT…` has no word boundary before the id."""
    with suppress(ValueError, RecursionError):
        return [text, *strings_in(parse_json(text))]
    return [text]
