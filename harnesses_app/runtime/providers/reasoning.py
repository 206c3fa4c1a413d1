"""Separating a model's inline thinking from its answer."""

import re

_OPENING = re.compile(r"\s*<(think|thinking)>")
# Some chat templates write the opening tag themselves. The closing one then ends a line, sentence or word;
# after a space in mid-sentence, a quote or other markup, it is being talked about.
_CLOSING_ALONE = re.compile(r"(?:^|(?<=[\w\n.!?}\])])|(?<=[.!?] ))</think>")


def split_reasoning(text: str) -> tuple[str, str]:
    """Return the reasoning and the answer."""
    thoughts: list[str] = []
    while len(thoughts) < 100:
        opening = _OPENING.match(text)
        if not opening:
            break
        thought, _, text = text[opening.end() :].partition(f"</{opening[1]}>")
        thoughts.append(thought.strip())
    if thoughts:
        return "\n\n".join(thoughts), text.lstrip()
    closing = _CLOSING_ALONE.search(text) if "</think>" in text else None
    if closing and "<think>" not in text[: closing.start()]:
        return text[: closing.start()].strip(), text[closing.end() :].lstrip()
    return "", text
