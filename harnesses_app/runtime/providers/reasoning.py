"""Separating a model's inline thinking from its answer."""

import re

_OPENING = re.compile(r"\s*<(think|thinking)>")
# Some chat templates write the opening tag themselves. A tag in quotes or between words is prose.
_CLOSING_ALONE = re.compile(r"(?<![`'\" ])</think>|</think>(?=\n)")


def split_reasoning(text: str) -> tuple[str, str]:
    """Return the reasoning and the answer."""
    if opening := _OPENING.match(text):
        reasoning, _, answer = text[opening.end() :].partition(f"</{opening[1]}>")
        return reasoning.strip(), answer.lstrip()
    closing = _CLOSING_ALONE.search(text) if "</think>" in text else None
    if closing and "<think>" not in text[: closing.start()]:
        return text[: closing.start()].strip(), text[closing.end() :].lstrip()
    return "", text
