"""Telling a misspelling from a name that looks alike and means something else."""

import re

_NEGATIONS = frozenset(
    {"not", "no", "non", "none", "never", "without", "forbid", "forbids", "forbidden", "doesnt", "dont"}
)
_NEGATING_PREFIXES = ("not", "no", "non", "un", "dis", "in", "im")
_CONTRASTS = (
    ({"min", "minimum", "least"}, {"max", "maximum", "most"}),
    ({"input", "inputs"}, {"output", "outputs"}),
    ({"allow", "allowed"}, {"block", "blocked", "deny", "denied"}),
    ({"include", "includes"}, {"exclude", "excludes"}),
    ({"enable", "enabled"}, {"disable", "disabled"}),
    ({"pass", "passed"}, {"fail", "failed"}),
    ({"append"}, {"prepend"}),
    ({"read"}, {"write"}),
    ({"create", "add"}, {"delete", "remove"}),
    ({"import"}, {"export"}),
    ({"s"}, {"ms", "m", "min", "mins", "minutes", "h"}),
)


def differ_in_meaning(first: str, second: str) -> bool:
    """Whether one name negates the other, or they hold contrasting words such as "min" and "max"."""
    first_words, second_words = _words(first), _words(second)
    if first_words.isdisjoint(_NEGATIONS) != second_words.isdisjoint(_NEGATIONS):
        return True
    only_first, only_second = first_words - second_words, second_words - first_words
    return _contradicts(only_first, only_second) or _contradicts(only_second, only_first)


def _contradicts(words: set[str], others: set[str]) -> bool:
    if any(prefix + word in others for word in words for prefix in _NEGATING_PREFIXES):
        return True
    return any(words & one_side and others & other_side for one_side, other_side in _CONTRASTS)


def _words(name: str) -> set[str]:
    """The words of a name in snake case, kebab case or camel case."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return set(re.findall(r"[^\W_]+", spaced.lower()))
