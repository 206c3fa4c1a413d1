"""Guessing what each column of an uploaded table holds, from its heading and its cells."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from evals_app.packs.tables.rows import Header, Record, guess_header

# In each list, the words of an earlier line are the surer sign.
_QUESTION_WORDS = (
    "question questions frage fragen pregunta domanda pergunta vraag 问题 質問 вопрос",
    "prompt query input task q",
    "message request instruction problem utterance user text description",
)
_ANSWER_WORDS = (
    "expected correct right reference gold golden truth ideal target solution losung erwartet attendue",
    "answer answers antwort reponse respuesta risposta resposta antwoord 答案 回答 ответ",
    "a output response result completion label class",
)
_NAME_WORDS = ("id name label title key slug", "case test nom nombre nr no number")
# A heading with one of these is about a question or an answer, and does not hold it.
_ABOUT_WORDS = frozenset(("id", "type", "category", "format", "source", "actual", "model", "system"))
_USUAL_WORDS = frozenset(" ".join((*_QUESTION_WORDS, *_ANSWER_WORDS, *_NAME_WORDS)).split()) - {"no"}
_LONGEST_NAME = 80


class AnyHeadings:
    """For a table that no scenario names yet."""

    def is_expected(self, heading: str) -> bool:
        words = _words(heading)
        return 0 < len(words) <= 2 and _USUAL_WORDS.issuperset(words)

    def find_header(self, records: Iterable[Record]) -> Header:
        return guess_header(records, self.is_expected)


@dataclass(frozen=True)
class Roles:
    """The heading of the column that has each role. It is blank if none does."""

    question: str
    answer: str
    label: str


def guess_roles(columns: Mapping[str, list[str]]) -> Roles:
    """`columns` has the cells under each heading."""
    filled = [heading for heading, cells in columns.items() if any(map(str.strip, cells))] or list(columns)
    names = [heading for heading in filled if _could_name_rows(columns[heading])]
    texts = [heading for heading in filled if _ABOUT_WORDS.isdisjoint(_words(heading))] or filled
    answer = _best(texts, _ANSWER_WORDS[:2]) if len(filled) > 1 else ""
    others = [each for each in texts if each != answer] or [each for each in filled if each != answer]
    question = _best(others, _QUESTION_WORDS) or max(others, key=lambda each: _question_score(columns[each]))
    label = _best([heading for heading in names if heading not in (question, answer)], _NAME_WORDS)
    rest = [heading for heading in texts if heading not in (question, label)]
    answer = answer or _best(rest, _ANSWER_WORDS)
    if not answer and len(rest) == 1 and len(filled) == 2 + bool(label):
        answer = rest[0]
    return Roles(question, answer, label)


def _words(heading: str) -> list[str]:
    """In lower case and without accents. `expectedAnswer` is two words."""
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", heading[:200])
    letters = "".join(
        each for each in unicodedata.normalize("NFKD", spaced) if not unicodedata.combining(each)
    )
    return re.findall(r"[^\W_]+", letters.lower())


def _best(headings: list[str], ranks: tuple[str, ...]) -> str:
    for rank in ranks:
        signs = set(rank.split())
        # One letter means something only as a whole heading.
        long_signs = {sign for sign in signs if len(sign) > 1}
        found = [each for each in headings if each.lower() in signs or long_signs.intersection(_words(each))]
        if found:
            return min(found, key=lambda each: len(_words(each)))
    return ""


def _could_name_rows(cells: list[str]) -> bool:
    names = [cell.strip() for cell in cells if cell.strip()]
    return len(set(names)) > 0.8 * len(cells) and all(len(name) <= _LONGEST_NAME for name in names)


def _question_score(cells: list[str]) -> tuple[int, int]:
    """How much these cells look like questions."""
    return sum(cell.rstrip().endswith(("?", "\uff1f")) for cell in cells), sum(map(len, cells))
