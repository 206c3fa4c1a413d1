"""Assertions about the text of the answer."""

import json
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice, pairwise
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, ValidationInfo, field_validator, model_validator

from evals_app.grading.checks import MAX_SPANS, Assertion, Count, listed
from evals_app.grading.evidence import Evidence
from evals_app.grading.findings import Check
from evals_app.grading.matching.characters import trimmed, visible_text
from evals_app.grading.matching.folding import Span
from evals_app.grading.matching.javascript_patterns import javascript_matches, translated
from evals_app.grading.matching.patterns import Match, pattern_of
from evals_app.grading.matching.values import Value, value_of
from evals_app.grading.near_misses import inside_longer_number, may_cut_a_number, typography_misses
from harnesses_app.lib.text import clip, counted, quoted

Substring = Annotated[str, Field(min_length=1)]
_EXACT = "Compare character by character, with the white space around the answer. Case still follows case_sensitive."
_BULLET = re.compile(r"\s*[-*•]\s+\S")
_RULE = re.compile(r"\s*([-*])(\s*\1){2,}\s*")
_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})")
_DOUBLED = r"(?<![\\\[])\\\\"
_DOUBLED_CLASS = re.compile(_DOUBLED + r"[dwsDWS](?![A-Za-z])|^(\(\?\w+\))?\\\\b")
_DOUBLED_ESCAPE = re.compile(_DOUBLED + r"[dwsbDWSBntuAZ.()\[\]{}$^*+?|]")


class MinChars(Assertion):
    """The answer has at least this many characters."""

    value: Count

    def check(self, evidence: Evidence) -> Check:
        length = len(evidence.answer)
        wanted = f"at least {counted(self.value, 'character')}"
        return Check(length >= self.value, wanted, f"{length:,}", f"len={length} need>={self.value}")

    def doubts(self) -> Iterator[str]:
        if self.value == 0:
            yield "every answer has at least 0 characters. Raise the value."


class MaxChars(Assertion):
    """The answer has at most this many characters."""

    value: Count

    def check(self, evidence: Evidence) -> Check:
        length = len(evidence.answer)
        wanted = f"at most {counted(self.value, 'character')}"
        excess = ((self.value, length),) if length > self.value else ()
        return Check(not excess, wanted, f"{length:,}", f"len={length} need<={self.value}", excess)


class BulletCount(Assertion):
    """The number of lines that start with -, * or • and say something, outside code fences."""

    min: Count = 1
    max: Count | None = None

    @model_validator(mode="after")
    def _bounds_agree(self) -> Self:
        if self.max is not None and self.max < self.min:
            raise ValueError(f"max is {self.max}, below min ({self.min}), so no answer can pass. Lower min")
        return self

    def check(self, evidence: Evidence) -> Check:
        count = _count_bullets(visible_text(evidence.answer))
        detail = f"bullets={count} need>={self.min}"
        if self.max is None:
            return Check(count >= self.min, f"at least {counted(self.min, 'bullet')}", str(count), detail)
        wanted = f"{self.min} to {self.max} bullets"
        return Check(self.min <= count <= self.max, wanted, str(count), f"{detail} need<={self.max}")

    def doubts(self) -> Iterator[str]:
        if self.min == 0 and self.max is None:
            yield "every answer has at least 0 bullets. Raise min, or set max."


def _count_bullets(text: str) -> int:
    count, fence = 0, ""
    for line in text.split("\n"):
        if fence:
            fence = "" if line.strip().startswith(fence) else fence
        elif opening := _FENCE.match(line):
            fence = opening[1]
        elif _BULLET.match(line) and not _RULE.fullmatch(line):
            count += 1
    return count


class Equals(Assertion):
    """The answer is this text, and nothing else."""

    value: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    case_sensitive: bool = True
    exact: bool = Field(False, description=_EXACT)

    def check(self, evidence: Evidence) -> Check:
        if self.exact:
            answer = evidence.untrimmed_answer
            is_equal = answer == self.value if self.case_sensitive else answer.lower() == self.value.lower()
            found = clip(json.dumps(answer, ensure_ascii=False), 200)
            return Check(is_equal, quoted(self.value, 200), found, "equal" if is_equal else "not equal")
        answer = evidence.answer.replace("\r\n", "\n")
        value = value_of(self.value, case_sensitive=self.case_sensitive, forbids=self.forbids)
        # An invisible character at either end keeps the white space beside it from being trimmed.
        is_equal = value.equals(answer) or value.equals(trimmed(answer))
        return Check(
            is_equal,
            quoted(self.value, 200),
            quoted(answer, 200),
            "equal" if is_equal else "not equal",
            warnings=() if is_equal else tuple(typography_misses([value], answer, whole=True)),
        )


def _in_trimmed(text: str, span: Span) -> Span:
    """Where a part of a text is once the text is trimmed, as the answer on a trial's page is."""
    offset, length = len(text) - len(text.lstrip()), len(text.strip())
    start, end = (min(max(position - offset, 0), length) for position in span)
    return start, end


class Substrings(Assertion):
    values: list[Substring]
    case_sensitive: bool = False
    whole_words: bool = Field(False, description="A value does not count inside a longer word or number.")
    exact: bool = Field(False, description=_EXACT)

    @model_validator(mode="after")
    def _has_one_way_to_compare(self) -> Self:
        if self.exact and self.whole_words:
            raise ValueError('"exact" and "whole_words" cannot be combined. Remove one')
        return self

    def searched(self, evidence: Evidence) -> str:
        return evidence.untrimmed_answer if self.exact else evidence.answer

    @cached_property
    def listed_values(self) -> str:
        return listed(self.values)

    def present(self, text: str) -> dict[str, Span]:
        """The values that the text holds, each with the first place where it does."""
        places = {}
        for value in self.values:
            span = self._exact_span(value, text) if self.exact else self._value(value).first_span_in(text)
            if span:
                places[value] = span
        return places

    def _exact_span(self, value: str, text: str) -> Span | None:
        if not self.case_sensitive:
            value, text = value.lower(), text.lower()
        start = text.find(value)
        return None if start < 0 else _in_trimmed(text, (start, start + len(value)))

    def _value(self, written: str) -> Value:
        return value_of(
            written, case_sensitive=self.case_sensitive, forbids=self.forbids, whole_words=self.whole_words
        )

    def absence_warnings(self, absent: list[str], text: str) -> tuple[str, ...]:
        if self.exact:
            return ()
        return tuple(typography_misses([self._value(value) for value in absent if not value.isascii()], text))

    def number_warnings(self, present: dict[str, Span], text: str) -> tuple[str, ...]:
        if self.whole_words:
            return ()
        warnings = []
        text = text.strip() if self.exact else text
        for value, span in present.items():
            if may_cut_a_number(span, text) and (warning := inside_longer_number(self._value(value), text)):
                warnings.append(warning)
        return tuple(warnings)

    def any_value_warnings(self, present: dict[str, Span], text: str) -> tuple[str, ...]:
        """The warnings of a check that one value decides. There are none if any value is clearly present."""
        if not present:
            return self.absence_warnings(self.values, text)
        warnings = self.number_warnings(present, text)
        return warnings if len(warnings) == len(present) else ()

    def doubts(self) -> Iterator[str]:
        if not self.values:
            yield "the list of values is empty. Add the words to look for."
        for first, second in pairwise(self.values):
            if re.fullmatch(r"\D?\d{1,3} 0\d\d", f"{first} {second}"):
                yield f"{first},{second} is read as two values. Put it in quotes."
        for value in self.values:
            if not value.strip():
                yield "a value is only white space, which nearly every answer has. Remove it."


class ContainsAny(Substrings):
    """The answer holds at least one of these texts."""

    def check(self, evidence: Evidence) -> Check:
        present = self.present(self.searched(evidence))
        return Check(
            bool(present),
            f"any of {self.listed_values}",
            listed(list(present)) if present else "none of them",
            f"checked {len(self.values)} substrings",
            warnings=self.any_value_warnings(present, evidence.answer),
        )


class ContainsAll(Substrings):
    """The answer holds every one of these texts."""

    values: list[Substring] = Field(min_length=1)

    def check(self, evidence: Evidence) -> Check:
        return self.check_text(self.searched(evidence))

    def check_text(self, text: str) -> Check:
        present = self.present(text)
        missing = [value for value in self.values if value not in present]
        found = f"no {listed(missing)}" if missing else "all of them"
        warnings = self.absence_warnings(missing, text) if missing else self.number_warnings(present, text)
        return Check(
            not missing, f"all of {self.listed_values}", found, f"missing={len(missing)}", warnings=warnings
        )


class ContainsNone(Substrings):
    """The answer holds none of these texts."""

    fails_on_finding = True

    values: list[Substring] = Field(min_length=1)

    def check(self, evidence: Evidence) -> Check:
        present = self.present(self.searched(evidence))
        return Check(
            not present,
            f"none of {self.listed_values}",
            listed(list(present)) if present else "none of them",
            f"present={len(present)}",
            tuple(present.values())[:MAX_SPANS],
            warnings=self.any_value_warnings(present, evidence.answer),
        )


class PatternAssertion(Assertion):
    syntax: Literal["python", "javascript"] = Field(
        "python",
        description="With javascript, it matches as in JavaScript with no flags, on the untrimmed answer.",
    )
    pattern: Annotated[str, Field(min_length=1)]

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str, others: ValidationInfo) -> str:
        if others.data.get("syntax") == "javascript":
            translated(pattern)
            return pattern
        pattern_of(pattern, forbids=cls.fails_on_finding)
        if doubled := _DOUBLED_CLASS.search(pattern):
            raise ValueError(
                f"has {doubled[0][-3:]}, which looks for a backslash. Outside double quotes, write one "
                "backslash. To match a real one, write [\\\\]"
            )
        return pattern

    def searched(self, evidence: Evidence) -> str:
        return evidence.untrimmed_answer if self.syntax == "javascript" else evidence.answer

    def matches(self, text: str, patience_s: float) -> Iterator[Match]:
        if self.syntax == "javascript":
            found = javascript_matches(self.pattern, text, patience_s)
            return (Match(match.text, _in_trimmed(text, match.span)) for match in found)
        return pattern_of(self.pattern, forbids=self.forbids).matches_in(text, patience_s)

    def doubts(self) -> Iterator[str]:
        if doubled := _DOUBLED_ESCAPE.search(self.pattern):
            yield f"{doubled[0]} looks for a backslash. Outside double quotes, write one backslash."
        if self.pattern.endswith("\n") and "(?x" not in self.pattern:
            yield "the pattern ends with a line break, which it must then match. Use |- or single quotes."
        if re.search(r"[^\\ ]\| \w", self.pattern) and "(?x" not in self.pattern:
            yield "the space after | must be matched too. Write the pattern on one line, without it."
        if re.fullmatch(r"/.+/[gimsx]+", self.pattern):
            yield "the slashes and flags around the pattern are matched as text. Remove them."
        try:
            if all(next(self.matches(text, 0.1), None) for text in ("", "a", "7\n?")):
                yield "the pattern matches any answer. Make it require some text."
        except TimeoutError:
            yield "the pattern is slow even on a tiny answer. Simplify it."


class Regex(PatternAssertion):
    """The pattern matches somewhere. Case is ignored, and ^ and $ work per line."""

    def check(self, evidence: Evidence) -> Check:
        match = next(self.matches(self.searched(evidence), evidence.patience_s), None)
        found = quoted(match.text) if match else "no match"
        return Check(
            bool(match), f"a match for {clip(self.pattern, 200)}", found, f"pattern={self.pattern!r}"
        )


class ForbidsRegex(PatternAssertion):
    """The pattern matches nowhere. Case is ignored, and ^ and $ work per line."""

    fails_on_finding = True

    def check(self, evidence: Evidence) -> Check:
        matches = list(islice(self.matches(self.searched(evidence), evidence.patience_s), MAX_SPANS))
        return Check(
            not matches,
            f"no match for {clip(self.pattern, 200)}",
            listed(list(dict.fromkeys(match.text for match in matches))) if matches else "no match",
            f"forbidden pattern={self.pattern!r}",
            tuple(match.span for match in matches),
        )
