"""Two texts, with what differs between them marked."""

import re
from difflib import SequenceMatcher

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

# Matching takes quadratic time, so longer texts are compared by line, and past that not at all.
MAX_PIECES = 3000
_WORDS = re.compile(r"\s+|\w+|[^\w\s]")
_LINE_TAGS = {"+": "ins", "-": "del"}


def side_by_side(before: str, after: str) -> tuple[SafeString, SafeString]:
    old, new = _WORDS.findall(before), _WORDS.findall(after)
    if max(len(old), len(new)) > MAX_PIECES:
        old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    if max(len(old), len(new)) > MAX_PIECES:
        old, new = [before], [after]
    steps = SequenceMatcher(str.isspace, old, new).get_opcodes()
    left = (("span" if kind == "equal" else "del", "".join(old[i:j])) for kind, i, j, _, _ in steps if i < j)
    right = (("span" if kind == "equal" else "ins", "".join(new[i:j])) for kind, _, _, i, j in steps if i < j)
    return format_html_join("", "<{0}>{1}</{0}>", left), format_html_join("", "<{0}>{1}</{0}>", right)


def unified(diff: str) -> SafeString:
    lines = (
        (_LINE_TAGS.get(line[:1], "span"), "…" if line.startswith("@@") else line)
        for line in diff.split("\n")[3:]
    )
    return format_html(
        '<pre class="diff" tabindex="0">{}</pre>', format_html_join("", "<{0}>{1}</{0}>", lines)
    )
