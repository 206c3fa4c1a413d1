"""The assertion that an answer gives the right number."""

import re
from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from itertools import islice
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from evals_app.grading.checks import MAX_SPANS, ScanningAssertion, listed
from evals_app.grading.evidence import Evidence
from evals_app.grading.findings import Check
from evals_app.grading.matching.characters import trimmed
from evals_app.grading.number_reading import MAX_LENGTH, Number, NumberReader
from harnesses_app.lib.text import quoted

_TOLERANCE = r"(\d{1,30}(\.\d{1,30})?|\.\d{1,30})([eE][-+]?\d\d?)? ?%?"
_MARKUP = r"([\s#*$({]|\\boxed|\\\(|[A-Z]{1,3}$)*"
_POSITIONS = {"last": "as the last number", "first": "as the first number", "any": "among the numbers"}


class NumberEquals(ScanningAssertion):
    """The answer's last number equals this one."""

    value: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_LENGTH)]
    tolerance: str = Field("0", description="How far off it may be: an amount, or a share such as 1%.")
    which: Literal["last", "first", "any"] = Field("last", description="Which number of the answer counts.")
    decimal_comma: bool = Field(False, description="Read 1.234,5 as others write 1,234.5.")

    @field_validator("tolerance")
    @classmethod
    def _is_amount_or_share(cls, tolerance: str) -> str:
        if not re.fullmatch(_TOLERANCE, tolerance, re.ASCII):
            raise ValueError(
                f"is {quoted(tolerance, 40)}. Write an amount such as 0.01, or a share such as 1%"
            )
        return tolerance

    @model_validator(mode="after")
    def _value_is_one_number(self) -> Self:
        self._expected()
        return self

    def _expected(self) -> Fraction:
        subject = f'"value" is {quoted(self.value, 40)}'
        reader = NumberReader(self.value, decimal_comma=self.decimal_comma)
        numbers = list(reader)
        if not numbers or not self._has_only_markup_before(reader.written_span(numbers[0])[0]):
            raise ValueError(f"{subject}, which is not a number. Write it in digits, or use another check")
        if len(numbers) > 1 or numbers[0].value is None:
            advice = "Write one amount, such as 1234,5"
            if not self.decimal_comma:
                advice = 'Write one amount, such as 1234.5. For 1234,5, set "decimal_comma: true"'
            raise ValueError(f"{subject}, which is not clearly one number. {advice}")
        # Scripts and spreadsheets write a decimal point, whatever language the answers are in.
        if self.decimal_comma and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", self.value):
            raise ValueError(
                f"{subject}, where the point could mark thousands or decimals. Remove it, or make it a comma"
            )
        return numbers[0].value

    def _has_only_markup_before(self, start: int) -> bool:
        """Words or a comparison before the digits change their meaning, as in "May 18" or "> 18"."""
        return re.fullmatch(_MARKUP, trimmed(self.value[:start])) is not None

    def _margin(self, expected: Fraction) -> Fraction:
        if self.tolerance.endswith("%"):
            return abs(expected) * Fraction(self.tolerance.removesuffix("%")) / 100
        return Fraction(self.tolerance)

    def check(self, evidence: Evidence) -> Check:
        within = "" if self.tolerance == "0" else f" (within {self.tolerance})"
        wanted = f"{self.value}{within} {_POSITIONS[self.which]}"
        reader = NumberReader(evidence.answer, decimal_comma=self.decimal_comma)
        passed, numbers = self._deciding_numbers(reader)
        if not numbers:
            return Check(False, wanted, "no number", "no number")
        spans = tuple(map(reader.written_span, numbers))
        found = listed([evidence.answer[start:end] for start, end in spans])
        if len(numbers) == 1 and numbers[0].value is None:
            found += ", which is not clearly one number"
        return Check(passed, wanted, found, "equal" if passed else "not equal", spans)

    def _deciding_numbers(self, reader: NumberReader) -> tuple[bool, list[Number]]:
        """Whether a number fits. With it comes that number, or else the first few of those that were tried."""
        expected = self._expected()
        margin = self._margin(expected)
        tried: list[Number] = []
        for number in self._candidates(reader):
            is_read = number.value is not None or self.forbids
            if is_read and any(abs(reading - expected) <= margin for reading in number.readings):
                return True, [number]
            if len(tried) < MAX_SPANS:
                tried.append(number)
        return False, tried

    def _candidates(self, reader: NumberReader) -> Iterator[Number]:
        if self.which == "last":
            return iter(deque(reader, maxlen=1))
        return islice(reader, 1 if self.which == "first" else None)

    def doubts(self) -> Iterator[str]:
        if self.tolerance.endswith("%") and self._margin(Fraction(1)) >= 1:
            yield f"with a tolerance of {self.tolerance}, even 0 counts as the value. Lower it."
