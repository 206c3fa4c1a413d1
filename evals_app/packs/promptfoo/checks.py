"""A test's assertions, with their weights and sets, as checks and criteria that must all pass."""

import re
from dataclasses import dataclass, field, replace
from functools import lru_cache

from pydantic_core import from_json, to_json

from evals_app.grading.assertions import with_inner
from evals_app.grading.findings import JUDGE_SCORE
from evals_app.packs.promptfoo.code_checks import CODE_TYPES, CodeChecks
from evals_app.packs.promptfoo.judged_checks import JUDGED_TYPES, Criterion, criterion_of
from evals_app.packs.promptfoo.limits import MAX_DEPTH
from evals_app.packs.promptfoo.placeholders import Filler
from evals_app.packs.promptfoo.source import Lost, Node
from evals_app.packs.promptfoo.suite import listed_assertions
from evals_app.packs.promptfoo.text_checks import CONVERTERS
from evals_app.packs.promptfoo.written_checks import WrittenCheck
from evals_app.packs.scenarios.assertions import assertion_errors
from evals_app.packs.scenarios.rubrics import is_score_name
from harnesses_app.lib.text import Json

_KEYS = {
    "type",
    "value",
    "threshold",
    "weight",
    "metric",
    "provider",
    "rubricPrompt",
    "config",
    "assert",
    "description",
}
_AS_CODE = "Write it as a code check (docs/code-checks.md), or do without it."
_ADVICE = {
    "is-refusal": 'Write it as a criterion under "optional_eval".',
    "select-best": "It compares the arms' answers with each other. Write what the best answer does as a criterion.",
    "max-score": "It compares the arms' answers with each other, as `tackroom experiment` does.",
    **dict.fromkeys(
        (
            "is-valid-openai-tools-call",
            "is-valid-function-call",
            "is-valid-openai-function-call",
            "tool-call-f1",
        ),
        'Write it as "tool_called" (docs/agent-scenarios.md).',
    ),
}
# Rounding must not decide on which side of a threshold a sum of weights is.
_MARGIN = 1e-9


@dataclass
class Checks:
    """What must all pass."""

    assertions: list[Json] = field(default_factory=list)
    criteria: list[Criterion] = field(default_factory=list)
    # Whether promptfoo scores it only 0 or 1.
    is_pass_or_fail: bool = True
    weight: float = 1


@dataclass
class CheckReader:
    """Converts the assertions of one case."""

    filler: Filler
    options: dict[str, Node]
    code: CodeChecks
    # Whether promptfoo parses some arm's answer as JSON, and whether it parses every arm's.
    parses_any_answer: bool
    parses_every_answer: bool
    lost: list[str]

    def combined(self, assertions: list[Node], threshold: Node | None, depth: int = 0) -> Checks:
        lost_before, parts = len(self.lost), []
        for node in assertions:
            node.source.spend(node, steps=3)
            try:
                parts.append(self._read(node, depth))
            except Lost as loss:
                self.lost.append(str(loss))
        counted = [part for part in parts if part.weight]
        # A test with no assertions passes whatever its threshold is, but an empty set does not.
        if threshold and (assertions or depth):
            try:
                if len(self.lost) > lost_before:
                    raise threshold.lost(_THRESHOLD_LOST)
                return _with_threshold(counted, threshold)
            except Lost as loss:
                self.lost.append(str(loss))
        return _all_of(counted)

    def _read(self, node: Node, depth: int) -> Checks:
        check = WrittenCheck(node, node.entries("an assertion"), self.filler, self.options)
        weight = check.number("weight")
        if weight == 0:
            node.source.note(
                f"{node.where}: {check.type} has the weight 0, so it never fails a test. It was left out."
            )
            return Checks(weight=0)
        for key in sorted(check.entries.keys() - _KEYS):
            raise check.lost(f'has "{key}", which has no counterpart. {_AS_CODE}')
        if weight is not None and weight < 0:
            raise check.lost("has a weight below 0. Write the check again without it.")
        converted = self._converted(check, depth)
        converted.weight = weight or 1
        if "metric" in check.entries:
            self._name(converted, check.entries["metric"])
        return converted

    def _converted(self, check: WrittenCheck, depth: int) -> Checks:
        if check.type == "assert-set":
            if depth > MAX_DEPTH or "assert" not in check.entries:
                raise check.at.refusal(
                    f'an assert-set needs "assert", and may nest only to the limit of {MAX_DEPTH} levels.'
                )
            inner = listed_assertions(check.entries["assert"])
            checks = self.combined(inner, check.entries.get("threshold"), depth + 1)
            return replace(checks, is_pass_or_fail=False)
        if check.kind in JUDGED_TYPES:
            return Checks(criteria=[criterion_of(check)], is_pass_or_fail=False)
        if check.kind in CODE_TYPES:
            if self.parses_any_answer and not self.parses_every_answer:
                raise check.lost(f"is given parsed JSON by some providers, and text by others. {_AS_CODE}")
            return Checks([self.code.convert(check)], is_pass_or_fail=False)
        if check.kind not in CONVERTERS:
            raise check.lost(f"has no counterpart. {_ADVICE.get(check.kind, _AS_CODE)}")
        fields = CONVERTERS[check.kind](check)
        if fault := _fault_of(to_json(fields)):
            raise check.lost(f"cannot be written as {fields['type']}, whose {fault}")
        if self.parses_any_answer and _sees_json_layout(fields):
            raise check.lost(
                'reads JSON that promptfoo has written again without spaces. Write it as "json_match".'
            )
        return Checks([fields], is_pass_or_fail=not check.kind.startswith("similar"))

    def _name(self, checks: Checks, metric: Node) -> None:
        name = self.filler.text(metric.text('"metric"'), metric).strip()
        if not is_score_name(name) or name == JUDGE_SCORE:
            metric.source.note(f"{metric.where}: this metric cannot name a score, so its check has no name.")
            return
        checks.assertions = [fields | {"name": fields.get("name", name)} for fields in checks.assertions]
        checks.criteria = [replace(criterion, name=name) for criterion in checks.criteria]


@lru_cache(maxsize=4096)
def _fault_of(written: bytes) -> str | None:
    errors = (error for fields in with_inner([from_json(written)]) for error in assertion_errors(fields))
    return next(errors, None)


def _sees_json_layout(fields: Json) -> bool:
    if fields["type"] in ("equals", "regex", "forbids_regex"):
        return True
    return any(re.search(r'["\\\n]|[:,\[]\s', text) for text in fields.get("values", ()))


def _all_of(parts: list[Checks]) -> Checks:
    assertions = [fields for part in parts for fields in part.assertions]
    return Checks(assertions, [criterion for part in parts for criterion in part.criteria])


_THRESHOLD_LOST = (
    'this "threshold" applies to a weighted mean of scores, and Tackroom needs every check to pass. '
    'Accept that, or combine the checks with "any_of" or in one code check.'
)


def _with_threshold(parts: list[Checks], written: Node) -> Checks:
    """A threshold replaces the checks' own verdicts. It carries over where it asks for all of them, or for any one."""
    threshold = written.number("threshold")
    if threshold <= 0:
        written.source.note(
            f"{written.where}: with this threshold no answer fails, so its checks were left out."
        )
        return Checks()
    if parts and threshold <= 1 and all(part.is_pass_or_fail for part in parts):
        total, lightest = sum(part.weight for part in parts), min(part.weight for part in parts)
        if threshold > (total - lightest) / total + _MARGIN:
            return _all_of(parts)
        if threshold <= lightest / total:
            return Checks([{"type": "any_of", "assertions": _all_of(parts).assertions}])
    raise written.lost(_THRESHOLD_LOST)
