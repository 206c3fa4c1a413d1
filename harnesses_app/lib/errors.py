"""Problems that the person can fix. Commands print them and exit 2; the API answers 4xx."""

from collections.abc import Iterable
from difflib import get_close_matches

from harnesses_app.lib.opposites import differ_in_meaning


class UserError(Exception):
    def __init__(self, message: str, *, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class NotFound(UserError):
    pass


class Conflict(UserError):
    pass


class Forbidden(UserError):
    pass


class Stale(UserError):
    """The write was based on a revision that is no longer the newest."""


def closest(word: str, known: Iterable[str], cutoff: float = 0.8) -> str | None:
    """The known word that `word` looks most like. It may mean the opposite, so offer it with `did_you_mean`."""
    by_plain_form = {plain_form(name): name for name in known}
    matches = get_close_matches(plain_form(word[:200]), by_plain_form, n=1, cutoff=cutoff)
    return by_plain_form[matches[0]] if matches else None


def did_you_mean(word: str, match: str | None) -> str:
    """A question that offers `match` in place of `word`, or nothing if that would change the meaning."""
    if match is None or differ_in_meaning(word[:200], match):
        return ""
    return f'Did you mean "{match}"?'


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or lists the choices."""
    names = sorted(known)
    if question := did_you_mean(word, closest(word, names, cutoff=0.7)):
        return question
    if not names:
        return "There are none yet."
    more = f" and {len(names) - 20} more" if len(names) > 20 else ""
    return f"Choose from: {', '.join(names[:20])}{more}."


def plain_form(word: str) -> str:
    return word.strip().lower().replace("-", "_").replace(" ", "_")
