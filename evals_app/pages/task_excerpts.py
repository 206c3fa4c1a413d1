"""A case's task in a line or two, chosen so that it differs from those of the cases around it."""

import re
from os.path import commonprefix
from typing import NamedTuple

from evals_app.packs.pack import Case
from evals_app.packs.placeholders import PLACEHOLDER, fill
from evals_app.runs.case_index import CaseIndex
from harnesses_app.lib.text import clip

TASK_CHARACTERS = 200
# Of a long opening that two cases share, at most this much is kept before the place where they differ.
LEAD_IN_CHARACTERS = 30
# A text up to this long fits in a row, so it is never cut.
WHOLE_CHARACTERS = 65
# An input counts as shown if the excerpt holds this much of it.
SHOWN_CHARACTERS = 20
_SENTENCE_END = re.compile(r"[.?!] ")
MOST_INPUTS, INPUT_CHARACTERS = 3, 80


class TaskExcerpt(NamedTuple):
    text: str
    # Names and values: the inputs that set the case apart and that the text does not show, and its last turn.
    details: list[tuple[str, str]]


def description_of(case: Case) -> str:
    """What the agent was asked, without the fixtures that follow it."""
    return fill(_template(case), case.inputs)


def task_excerpt(index: CaseIndex, position: int) -> TaskExcerpt:
    case, siblings = index.cases[position], index.siblings(position)
    text = _distinct_part(
        _one_line(description_of(case)), [_one_line(description_of(each)) for each in siblings]
    )
    varying = index.varying_inputs(case.scenario)
    asked = set(PLACEHOLDER.findall(_template(case))) | {"description", "description_append"}
    # Cases with one description differ in their fixtures, tools or checks, and only their inputs say how.
    names = [name for name in varying if name in asked] or varying
    details = []
    for name in names:
        value = _one_line(case.inputs.get(name, ""))
        if value[:SHOWN_CHARACTERS] not in text and name not in ("description", "description_append"):
            others = [_one_line(each.inputs.get(name, "")) for each in siblings]
            details.append((name, clip(_distinct_part(value, others), INPUT_CHARACTERS)))
    details = details[:MOST_INPUTS]
    if turns := case.scenario.turns:
        details.append(("then", clip(_one_line(fill(turns[-1], case.inputs)), INPUT_CHARACTERS)))
    return TaskExcerpt(text, details)


def _template(case: Case) -> str:
    paragraphs, _ = case.templates(case.inputs)
    return "\n\n".join(paragraphs)


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _distinct_part(text: str, others: list[str]) -> str:
    """The text's start, but without most of a long opening that one of the others has too."""
    openings = [commonprefix([text, other]) for other in others if other != text]  # noqa: RUF071
    shared = max(map(len, openings), default=0)
    if shared > LEAD_IN_CHARACTERS and len(text) > WHOLE_CHARACTERS:
        # It starts at a sentence if one is near, and else at a word.
        lead_in = text[shared - LEAD_IN_CHARACTERS : shared]
        sentences = _SENTENCE_END.split(lead_in)
        kept = sentences[-1] if len(sentences) > 1 else lead_in.split(" ", 1)[-1]
        text = f"… {kept}{text[shared:]}"
    return clip(text, TASK_CHARACTERS)
