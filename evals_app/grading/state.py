"""A trial's state after an answer, rebuilt from the scenario's initial state and the stored changes."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from evals_app.grading.evidence import TURN_END, Evidence, Undecidable
from harnesses_app.lib.text import Json


class State(NamedTuple):
    # The initial state's key in the pack's texts, and its JSON.
    key: str
    text: str
    changes: list[Json]

    def value(self) -> Json:
        """It shares its unchanged parts with other trials, so it must only be read."""
        # Imported here, like all of user_code, so that packs without code do not pay for it.
        from evals_app.grading.user_code.state_changes import with_changes

        try:
            return with_changes(parsed(self.text), self.changes)
        except (LookupError, TypeError, AttributeError):
            raise Undecidable.unrecorded("changes that fit the state") from None


@lru_cache(maxsize=2)
def parsed(text: str) -> Json:
    state: Json = json.loads(text)
    return state


def state_record(events: Sequence[Json]) -> Json | None:
    """What the last turn among these events recorded: the initial state's `key`, and all the `changes` so far."""
    ending = next((event["data"] for event in reversed(events) if event["type"] == TURN_END), {})
    record: Json | None = ending.get("state")
    return record


def is_stateless(evidence: Evidence) -> bool:
    """Whether the trial is known to have had no state. Of a pruned one, nothing is known."""
    return bool(evidence.events) and state_record(evidence.events) is None


def state_of(evidence: Evidence) -> State:
    record = state_record(evidence.events)
    if record is None:
        raise Undecidable.unrecorded("the state")
    # `validate` has no services, and puts the text in the record.
    text = evidence.services.texts.get(record["key"]) if evidence.services else record.get("text")
    if text is None:
        raise Undecidable.unrecorded("the state as the scenario now has it")
    return State(record["key"], text, record["changes"])
