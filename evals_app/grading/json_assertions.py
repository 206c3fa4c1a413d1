"""Assertions about an answer that should be JSON."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from evals_app.grading import user_schemas
from evals_app.grading.checks import Assertion
from evals_app.grading.evidence import Evidence, Undecidable
from evals_app.grading.findings import Check
from evals_app.grading.scalars import typed
from harnesses_app.lib.text import parse_json, refuse_constant

UserSchema = Annotated[dict[str, Any], BeforeValidator(typed), AfterValidator(user_schemas.checked_schema)]
_OPENING_FENCE = re.compile(r"(`{3,}+|~{3,}+)(?:json[c5]?)?", re.IGNORECASE)


class JsonAssertion(Assertion):
    allow_fence: bool = Field(
        False, description="The JSON may stand in one code fence, with nothing around it."
    )

    def check_value(
        self, answer: str, wanted: str, parse: Callable[[str], Any], fault_of: Callable[[Any], str | None]
    ) -> Check:
        text, offset = answer, 0
        if self.allow_fence and (fence := _OPENING_FENCE.match(answer)) and answer.endswith(fence[1]):
            text, offset = answer[fence.end() : -len(fence[1])], fence.end()
        try:
            value = parse(text)
        except (ValueError, RecursionError) as error:
            problem = "nested too deeply" if isinstance(error, RecursionError) else str(error)
            found = "a code fence" if answer.startswith("```") and not offset else problem
            at = offset + error.pos if isinstance(error, json.JSONDecodeError) else None
            return Check(False, wanted, found, problem, () if at is None else ((at, at + 1),))
        fault = fault_of(value)
        return Check(not fault, wanted, fault or "valid JSON", fault or "valid JSON")


class JsonParse(JsonAssertion):
    """The whole answer is one JSON value."""

    def check(self, evidence: Evidence) -> Check:
        return self.check_value(
            evidence.answer, "one JSON value and nothing else", _syntax_only, lambda _: None
        )


def _syntax_only(text: str) -> Any:
    # Digits stay text: Python refuses to convert very long integers, which JSON allows.
    return json.loads(text, parse_constant=refuse_constant, parse_int=str)


class JsonSchema(JsonAssertion):
    """The whole answer is one JSON value that satisfies this JSON Schema."""

    rules: UserSchema = Field(alias="schema")

    def check(self, evidence: Evidence) -> Check:
        wanted = "JSON that satisfies the schema"
        try:
            return self.check_value(
                evidence.answer,
                wanted,
                parse_json,
                lambda value: user_schemas.violations(self.rules, value, evidence.patience_s),
            )
        except RecursionError:
            found = "the schema refers to itself without end, or the answer is nested too deeply"
            raise Undecidable("schema_too_deep", wanted, found) from None

    def doubts(self) -> Iterator[str]:
        if not self.rules:
            yield "the schema is empty, so any JSON passes. Describe the answer, or use json_parse."
        yield from user_schemas.doubts(self.rules)
