"""Changing words in a folded block of YAML text (under >), so that its lines stay wrapped as they were."""

import re
from difflib import SequenceMatcher
from pathlib import Path

from evals_app.packs.problems import Problems
from evals_app.packs.yaml_text.reader import parse_yaml

# Comparing words takes quadratic time at worst.
_MOST_WORDS = 2000


def reworded(block: str, wanted: str) -> str | None:
    """The block, from its > on, now holding the wanted text. None if more than its words would have to change."""
    header, _, body = block.partition("\n")
    old, new = list(re.finditer(r"\S+", body)), wanted.split()
    if not old or not new or max(len(old), len(new)) > _MOST_WORDS:
        return None
    matcher = SequenceMatcher(None, [word[0] for word in old], new)
    # From the end, so that the earlier words stay where they were found.
    for change, first, after_last, new_first, new_after_last in reversed(matcher.get_opcodes()):
        words = " ".join(new[new_first:new_after_last])
        if change == "equal":
            continue
        if change == "replace":
            start, end = old[first].start(), old[after_last - 1].end()
        elif first == 0:
            start, end, words = old[0].start(), old[after_last].start(), words and f"{words} "
        else:
            start, end, words = old[first - 1].end(), old[after_last - 1].end(), words and f" {words}"
        body = body[:start] + words + body[end:]
    edited = f"{header}\n{body}"
    document = parse_yaml(f"text: {edited}\n", Path(), Problems())
    return edited if document and document.data == {"text": wanted} else None
