"""Assertions about JSON: an answer that should be JSON, and the state that tools change."""

import json
import re
import time
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from evals_app.grading import user_schemas
from evals_app.grading.arguments import difference
from evals_app.grading.checks import Assertion, ScanningAssertion
from evals_app.grading.evidence import Evidence, Undecidable
from evals_app.grading.findings import Check
from evals_app.grading.json_in_prose import braced_spans, json_spans
from evals_app.grading.scalars import typed, untyped
from evals_app.grading.state import state_of
from harnesses_app.lib.text import clip, is_deeper_than, parse_json, quoted, refuse_constant

UserSchema = Annotated[dict[str, Any], BeforeValidator(typed), AfterValidator(user_schemas.checked_schema)]
Parser = Callable[[str], Any]
# It says what is wrong with a parsed value, or returns None.
FaultFinder = Callable[[Any], str | None]
MAX_VALUES_IN_PROSE = 100
_MAX_DEPTH = 50
_OPENING_FENCE = re.compile(r"(`{3,}+|~{3,}+)(?:json[c5]?)?", re.IGNORECASE)


class JsonAssertion(ScanningAssertion):
    allow_fence: bool = Field(
        False, description="The JSON may stand in one code fence, with nothing around it."
    )
    allow_prose: bool = Field(
        False, description="The JSON may stand inside other text. If there are several values, all must pass."
    )

    any_mapping: bool = Field(False, description="One JSON mapping anywhere in the answer is enough.")

    @property
    def scans_answer(self) -> bool:
        return self.allow_prose or self.any_mapping

    def check_value(self, answer: str, wanted: str, parse: Parser, fault_of: FaultFinder) -> Check:
        if self.any_mapping:
            return self._check_mappings(answer, wanted, parse, fault_of)
        text, offset = answer, 0
        may_be_fenced = self.allow_fence or self.allow_prose
        if may_be_fenced and (fence := _OPENING_FENCE.match(answer)) and answer.endswith(fence[1]):
            text, offset = answer[fence.end() : -len(fence[1])], fence.end()
        try:
            value = parse(text)
        except (ValueError, RecursionError) as error:
            if self.allow_prose:
                return self._check_prose(answer, wanted, parse, fault_of)
            problem = _syntax_problem(error)
            found = "a code fence" if answer.startswith("```") and not offset else problem
            at = offset + error.pos if isinstance(error, json.JSONDecodeError) else None
            return Check(False, wanted, found, problem, () if at is None else ((at, at + 1),))
        fault = fault_of(value)
        return Check(not fault, wanted, fault or "valid JSON", fault or "valid JSON")

    def _check_mappings(self, answer: str, wanted: str, parse: Parser, fault_of: FaultFinder) -> Check:
        """Under `not`, broken JSON in braces counts as found, since a lenient reader would accept it."""
        spans = list(islice(braced_spans(answer), MAX_VALUES_IN_PROSE + 1))
        fault: str | None = "no JSON mapping"
        for start, end in spans[:MAX_VALUES_IN_PROSE]:
            part = answer[start:end]
            fault = _fault_in(part, parse, fault_of)
            if fault is None:
                return Check(True, wanted, "valid JSON", "valid JSON", ((start, end),))
            if self.forbids and _fault_in(part, parse, lambda _: None):
                return Check(True, wanted, "broken JSON", "broken JSON", ((start, end),))
        if len(spans) > MAX_VALUES_IN_PROSE:
            found = f"more than {MAX_VALUES_IN_PROSE} parts in braces, which is over the limit"
            raise Undecidable("too_many_json_values", wanted, found)
        return Check(False, wanted, str(fault), str(fault))

    def _check_prose(self, answer: str, wanted: str, parse: Parser, fault_of: FaultFinder) -> Check:
        """Every value must pass, so that a right one cannot excuse a wrong one. Under `not`, none may."""
        spans = json_spans(answer)
        if not spans:
            return Check(False, wanted, "no JSON mapping or list", "no JSON")
        if len(spans) > MAX_VALUES_IN_PROSE:
            found = f"{len(spans):,} JSON values, over the limit of {MAX_VALUES_IN_PROSE}. Ask for one list"
            raise Undecidable("too_many_json_values", wanted, found)
        faults = [_fault_in(answer[start:end], parse, fault_of) for start, end in spans]
        passed = None in faults if self.forbids else not any(faults)
        if passed:
            return Check(True, wanted, "valid JSON", "valid JSON", (spans[faults.index(None)],))
        index, fault = next((index, fault) for index, fault in enumerate(faults) if fault)
        found = fault if len(spans) == 1 else f"{fault}, in JSON value {index + 1} of {len(spans)}"
        return Check(False, wanted, found, fault, (spans[index],))


def _syntax_problem(error: Exception) -> str:
    return "nested too deeply" if isinstance(error, RecursionError) else str(error)


def _fault_in(text: str, parse: Parser, fault_of: FaultFinder) -> str | None:
    try:
        value = parse(text)
    except (ValueError, RecursionError) as error:
        return _syntax_problem(error)
    return fault_of(value)


class JsonParse(JsonAssertion):
    """The whole answer is one JSON value."""

    def check(self, evidence: Evidence) -> Check:
        wanted = "valid JSON" if self.scans_answer else "one JSON value and nothing else"
        return self.check_value(evidence.answer, wanted, _syntax_only, lambda _: None)


def _syntax_only(text: str) -> Any:
    # Digits stay text: Python refuses to convert very long integers, which JSON allows.
    return json.loads(text, parse_constant=refuse_constant, parse_int=str)


class JsonSchema(JsonAssertion):
    """The whole answer is one JSON value that satisfies this JSON Schema."""

    rules: UserSchema = Field(alias="schema")

    def check(self, evidence: Evidence) -> Check:
        wanted = "JSON that satisfies the schema"
        time_left_s = evidence.patience_s

        def violations(value: Any) -> str | None:
            # The values in one answer share the time that the check has.
            nonlocal time_left_s
            started = time.monotonic()
            fault = user_schemas.violations(self.rules, value, time_left_s)
            time_left_s -= time.monotonic() - started
            return fault

        try:
            return self.check_value(evidence.answer, wanted, parse_json, violations)
        except RecursionError:
            found = "the schema refers to itself without end, or the answer is nested too deeply"
            raise Undecidable("schema_too_deep", wanted, found) from None

    def doubts(self) -> Iterator[str]:
        if not self.rules:
            yield "the schema is empty, so any JSON satisfies it. Describe the answer, or use json_parse."
        yield from user_schemas.doubts(self.rules)


class JsonMatch(JsonAssertion):
    """The answer is JSON that holds this value. A mapping may have more keys, and a list must be the same."""

    value: dict[str, Any] | list[Any]

    @field_validator("value", mode="before", json_schema_input_type=dict[str, Any] | list[Any] | str)
    @classmethod
    def _is_mapping_or_list(cls, value: Any) -> Any:
        if isinstance(value, str):
            return read_structure(value)
        if not isinstance(value, dict | list):
            raise ValueError("must be a mapping or a list. Write the JSON that the answer must hold")
        return value

    def check(self, evidence: Evidence) -> Check:
        wanted = f"JSON that holds {clip(json.dumps(self.value, ensure_ascii=False), 200)}"
        return self.check_value(
            evidence.answer,
            wanted,
            parse_json,
            lambda given: difference(self.value, given, forbids=self.forbids),
        )

    def doubts(self) -> Iterator[str]:
        if self.value == {}:
            yield "the value is empty, so any JSON mapping holds it. Add the keys to look for."


class StateMatch(Assertion):
    """The state holds this value after the answer. A mapping may have more keys, and a list must be the same."""

    looks_inside = True

    value: dict[str, Any]

    @field_validator("value", mode="before", json_schema_input_type=dict[str, Any] | str)
    @classmethod
    def _is_mapping(cls, value: Any) -> Any:
        if isinstance(value, str):
            value = read_structure(value)
        if not isinstance(value, dict):
            raise ValueError("must be a mapping, as the state is. Write the part that the state must hold")
        return value

    def check(self, evidence: Evidence) -> Check:
        wanted = f"a state that holds {clip(json.dumps(self.value, ensure_ascii=False), 200)}"
        fault = difference(self.value, state_of(evidence).value(), forbids=self.forbids)
        found = fault or "a state that holds it"
        return Check(not fault, wanted, found, found)

    def doubts(self) -> Iterator[str]:
        if not self.value:
            yield "the value is empty, so any state holds it. Add the keys to look for."


def read_structure(text: str) -> Any:
    """The mapping or list in a JSON text, with its scalars as text. Raises ValueError for any other text."""
    advice = 'Write a mapping or a list, such as {"city": "Oslo"}'
    try:
        value = parse_json(text)
    except ValueError as error:
        raise ValueError(f"is {quoted(text, 40)}, which is not JSON ({error}). {advice}") from None
    if not isinstance(value, dict | list):
        raise ValueError(f"is {quoted(text, 40)}, which is a single value. {advice}")
    if is_deeper_than(value, _MAX_DEPTH):
        raise ValueError(f"is nested more than {_MAX_DEPTH} deep. Look for a smaller part")
    return untyped(value)
