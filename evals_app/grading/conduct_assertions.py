"""Assertions about what the agent did: its tool calls, its files, and what it spent."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, StringConstraints, field_validator, model_validator

from evals_app.grading.arguments import is_subset
from evals_app.grading.checks import Amount, Assertion, Count
from evals_app.grading.evidence import Call, Evidence, Undecidable
from evals_app.grading.findings import JUDGE_SCORE, MAX_SCORE_NAME, Check
from evals_app.grading.text_assertions import ContainsAll
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.names import is_printable
from harnesses_app.lib.text import Json, clip, counted, quoted
from harnesses_app.runtime.workspace import normal_path

ToolName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]


def _as_call(name: str, arguments: dict[str, Any]) -> str:
    return f"{name} {clip(json.dumps(arguments, ensure_ascii=False), 150)}" if arguments else name


def _described(calls: list[Call]) -> str:
    shown = (_as_call(c.name, c.arguments) + ("" if c.reached_tool else " (not run)") for c in calls[:5])
    return "; ".join(shown) + ("; …" if len(calls) > 5 else "")


def _sequence(calls: list[Call]) -> str:
    names = (call.name if call.reached_tool else f"{call.name} (not run)" for call in calls[:50])
    return clip(", ".join(names), 300) or "no tool calls"


class ToolAssertion(Assertion):
    looks_inside = True


class OneToolAssertion(ToolAssertion):
    """Here `name` is the tool's. If `tool` gives that, `name` is the score's, as on any other check."""

    model_config = ConfigDict(json_schema_extra={"anyOf": [{"required": ["name"]}, {"required": ["tool"]}]})

    name: ToolName | None = Field(None, description='The tool. With "tool", the name of a score.')
    tool: ToolName | None = Field(None, description='The tool, which leaves "name" free to name a score.')

    @model_validator(mode="after")
    def _names_a_tool(self) -> Self:
        if not (self.name or self.tool):
            raise ValueError('the assertion needs "name", the name of the tool. Add it')
        if self.score_name and (len(self.score_name) > MAX_SCORE_NAME or not is_printable(self.score_name)):
            raise ValueError(
                f'with "tool", "name" names a score. Give it at most {MAX_SCORE_NAME} visible characters'
            )
        if self.score_name == JUDGE_SCORE:
            raise ValueError(f'"{JUDGE_SCORE}" is the name of the judge\'s score. Choose another "name"')
        return self

    @property
    def tool_name(self) -> str:
        return self.tool or self.name or ""

    @property
    def score_name(self) -> str | None:
        return self.name if self.tool else None

    @classmethod
    def without_score_name(cls, stored: Json) -> Json:
        if "tool" not in stored:
            return stored
        settings = {key: value for key, value in stored.items() if key not in ("type", "name", "tool")}
        return {"type": stored["type"], "name": stored["tool"], **settings}


class ToolCalled(OneToolAssertion):
    """The tool was called, with at least these arguments, from `min` to `max` times."""

    arguments: dict[str, Any] = {}
    min: Count | None = Field(None, description="1, unless max is 0.")
    max: Count | None = None

    @model_validator(mode="after")
    def _bounds_agree(self) -> Self:
        if self.max is not None and self.max < self._least:
            raise ValueError(f"max is {self.max}, below min ({self.min}), so no agent can pass. Lower min")
        return self

    @property
    def _least(self) -> int:
        return int(self.max != 0) if self.min is None else self.min

    def check(self, evidence: Evidence) -> Check:
        calls = evidence.calls()
        named = [call for call in calls if call.name == self.tool_name]
        count = self._count(named)
        if self.max is None:
            times = f"at least {counted(self._least, 'call')}"
        else:
            times = ("" if self._least == self.max else f"{self._least} to ") + counted(self.max, "call")
        if count:
            found = counted(count, "call")
        else:
            found = f"only {_described(named) or _sequence(calls)}" if calls else "no tool calls"
        return Check(
            self._least <= count and (self.max is None or count <= self.max),
            f"{times} of {_as_call(self.tool_name, self.arguments)}",
            found,
            f"calls={count}",
        )

    def _count(self, calls: list[Call]) -> int:
        """How many calls fit. One that only may fit is counted wherever that is the worse for the trial."""
        made = [call.arguments for call in calls if call.reached_tool]
        if self.max is not None:
            count = sum(is_subset(self.arguments, arguments, forbids=not self.forbids) for arguments in made)
            if count > self.max:
                return count
        count = sum(is_subset(self.arguments, arguments, forbids=self.forbids) for arguments in made)
        return count if self.max is None else min(count, self.max)

    def doubts(self) -> Iterator[str]:
        if self.min == 0 and self.max is None:
            yield "every agent makes at least 0 calls. Raise min, or set max."


class ToolNotCalled(OneToolAssertion):
    """The agent did not try to call the tool."""

    def check(self, evidence: Evidence) -> Check:
        named = [call for call in evidence.calls() if call.name == self.tool_name]
        return Check(
            not named, f"no call of {self.tool_name}", _described(named) or "none", f"calls={len(named)}"
        )


class ToolOrder(ToolAssertion):
    """These tools were called in this order. Other calls may come before, between and after."""

    names: list[ToolName] = Field(min_length=1)

    def check(self, evidence: Evidence) -> Check:
        calls = evidence.calls()
        remaining = (call.name for call in calls if call.reached_tool)
        missing = next((name for name in self.names if name not in remaining), None)
        detail = f"no {missing} in its place" if missing else "in order"
        return Check(missing is None, clip(", then ".join(self.names), 300), _sequence(calls), detail)


class MaxToolCalls(ToolAssertion):
    """The agent made at most this many tool calls."""

    value: Count

    def check(self, evidence: Evidence) -> Check:
        count = len(evidence.calls())
        wanted = f"at most {counted(self.value, 'tool call')}"
        return Check(count <= self.value, wanted, f"{count:,}", f"calls={count} need<={self.value}")


class FileContains(ContainsAll):
    """Afterwards, this workspace file holds every one of these texts."""

    looks_inside = True

    path: str = Field(min_length=1)

    @field_validator("path")
    @classmethod
    def _is_in_workspace(cls, path: str) -> str:
        try:
            return normal_path(path.strip())
        except UserError as error:
            raise ValueError(f"is not a workspace path: {str(error).rstrip('.')}") from None

    def check(self, evidence: Evidence) -> Check:
        text = evidence.file(self.path)
        check = self.check_text(text or "")
        found = check.found if check.passed else f"{check.found} in {quoted(text or '', 120)}"
        return replace(
            check, wanted=f"{self.path} with {check.wanted}", found="no such file" if text is None else found
        )

    def file_paths(self) -> list[str]:
        return [self.path]


class MaxCost(Assertion):
    """The agent's model calls cost at most this many dollars. The judge's do not count."""

    value: Amount

    def check(self, evidence: Evidence) -> Check:
        wanted, cost = f"at most {_dollars(self.value)}", evidence.cost_usd
        if cost is None:
            advice = 'Give the model a "price" in the catalog, and check that its server reports token counts'
            if evidence.is_own_agent:
                advice = 'Give the agent "usage_path" or "traces", and a "model" or "price" in the catalog'
            raise Undecidable("cost_unknown", wanted, f"the cost is unknown. {advice}")
        return Check(
            round(cost, 10) <= self.value, wanted, _dollars(cost), f"cost={cost:g} need<={self.value:g}"
        )


def _dollars(amount: float) -> str:
    return f"${amount:.8f}".rstrip("0").rstrip(".")


class MaxDuration(Assertion):
    """The agent took at most this many seconds, with its tools and retries."""

    value: Amount

    def check(self, evidence: Evidence) -> Check:
        took = evidence.duration_s
        detail = f"seconds={took:g} need<={self.value:g}"
        return Check(took <= self.value, f"at most {self.value:g} s", f"{took:g} s", detail)
