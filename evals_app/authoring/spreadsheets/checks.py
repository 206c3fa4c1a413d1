"""The ways in which the answers to a table's questions can be checked."""

import re
from dataclasses import dataclass, field

from evals_app.packs.recordings.from_session import MIN_SCORE
from harnesses_app.lib.text import Json

_POINT_NUMBER = re.compile(r"[-+]?[$€£]?(0|[1-9]\d{0,2}(,\d{3})+|[1-9]\d*)(\.\d+)?%?")
_COMMA_NUMBER = re.compile(r"[-+]?(0|[1-9]\d{0,2}(\.\d{3})+|[1-9]\d*)(,\d+)?%?")
_MOST_WORDS_TO_LOOK_FOR = 4


@dataclass(frozen=True)
class TableCheck:
    title: str
    # It follows "It passes if", and comes before the right answer.
    condition: str
    assertion: Json = field(default_factory=dict)
    needs_answer: bool = True


_NUMBER = {"type": "number", "value": "{answer}"}
CHECKS = {
    "contains": TableCheck(
        "It contains the right answer",
        "the answer holds these words, in upper or lower case",
        {"type": "contains_all", "values": ["{answer}"], "whole_words": True},
    ),
    "equals": TableCheck(
        "It is the right answer, and nothing else",
        "the whole answer is this, in upper or lower case",
        {"type": "equals", "value": "{answer}", "case_sensitive": False},
    ),
    "number": TableCheck("It gives the right number (1,234.5)", "the answer's last number is", _NUMBER),
    "number_comma": TableCheck(
        "It gives the right number (1.234,5)",
        "the answer's last number is",
        _NUMBER | {"decimal_comma": True},
    ),
    "judge": TableCheck(
        "A judge compares it with the right answer", "the judge finds that the answer agrees with"
    ),
    "rubric": TableCheck(
        "A judge scores it by your rubric",
        f"the judge gives it {MIN_SCORE} or more, out of 1, by your rubric",
        needs_answer=False,
    ),
    "none": TableCheck("No check for now", "", needs_answer=False),
}


def check_fields(check: str, rubric: str, *, has_answer: bool) -> Json:
    """The keys of a scenario that make this check. None of them is shown to the agent."""
    reference = {"reference": "{answer}"} if has_answer else {}
    if check == "judge":
        return {
            "optional_eval": reference
            | {"criteria": {"correct": {"preset": "correct", "min_score": MIN_SCORE}}}
        }
    if check == "rubric":
        return {"optional_eval": {"rubric": rubric, "min_score": MIN_SCORE} | reference}
    assertion = CHECKS[check].assertion
    return {"assertions": [assertion]} if assertion else {}


def guess_check(answers: list[str]) -> str:
    answers = [answer.strip() for answer in answers if answer.strip()]
    if not answers:
        return "rubric"
    if all(map(_POINT_NUMBER.fullmatch, answers)):
        return "number"
    if all(map(_COMMA_NUMBER.fullmatch, answers)):
        return "number_comma"
    # An agent seldom repeats a whole sentence word for word.
    is_short = all(len(answer.split()) <= _MOST_WORDS_TO_LOOK_FOR and len(answer) <= 40 for answer in answers)
    return "contains" if is_short else "judge"
