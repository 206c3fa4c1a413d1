"""One line on how a draft differs from a rubric, so that drafts which start alike can be told apart in a list."""

from itertools import takewhile

from evals_app.packs.pack import Rubric
from harnesses_app.lib.text import clip


def difference_in_words(old: Rubric, new: Rubric) -> str:
    """Blank if only the judge differs."""
    parts = []
    if new.min_score != old.min_score:
        parts.append(f"minimum {new.min_score:g}")
    earlier = {criterion.name: criterion for criterion in old.criteria}
    for criterion in new.criteria:
        before = earlier.pop(criterion.name, None)
        if before is None:
            parts.append(f"new criterion {criterion.name}")
            continue
        if criterion.min_score != before.min_score:
            parts.append(f"{criterion.name} minimum {criterion.min_score:g}")
        if criterion.text != before.text:
            parts.append(f"{criterion.name}: {_changed_words(before.text, criterion.text)}")
    parts += [f"without {name}" for name in earlier]
    if new.text != old.text:
        parts.append(_changed_words(old.text, new.text))
    return clip("; ".join(parts), 300)


def _changed_words(old: str, new: str) -> str:
    """The new text from the first word that differs."""
    words = new.split()
    shared = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(old.split(), words, strict=False))))
    if shared == len(words):
        return "shorter text"
    return ("…" if shared else "") + " ".join(words[shared:])
