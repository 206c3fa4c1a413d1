"""Reading environment variables. Values are trimmed, and a blank one counts as unset."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from harnesses_app.lib.errors import UserError
from harnesses_app.lib.whole_numbers import read_whole_number

_REFERENCE = re.compile(r"\$\{(\w+)\}")

# The variables that `.env` gives one value and the shell another, which wins.
hidden_by_shell: set[str] = set()


def variable(*names: str) -> str | None:
    """The value of the first of these variables that is set."""
    for name in names:
        if value := os.environ.get(name, "").strip():
            return value
    return None


def notes_on_hidden(names: Iterable[str]) -> list[str]:
    """A sentence for each of these variables whose value in `.env` is not the one in use."""
    return [
        f"The shell's {'value of' if variable(name) else 'empty'} {name} hides the one in .env: unset it to use that."
        for name in names
        if name in hidden_by_shell
    ]


def switch(name: str, *, default: bool) -> bool:
    """Read an on/off variable. A value that is not recognised leaves the default."""
    value = (variable(name) or "").lower()
    if default:
        return value not in {"0", "false", "no", "off"}
    return value in {"1", "true", "yes", "on"}


def positive_number(name: str) -> int | None:
    value = variable(name)
    if value is None:
        return None
    number = read_whole_number(value)
    if not number:
        raise UserError(f'{name} is "{value}". Set it to a whole number of 1 or more.')
    return number


def path_list(text: str | None) -> list[str]:
    return [part.strip() for part in (text or "").split(os.pathsep) if part.strip()]


def comma_list(name: str) -> list[str]:
    return [part.strip() for part in (variable(name) or "").split(",") if part.strip()]


@contextmanager
def hidden_variables(prefix: str) -> Iterator[None]:
    """Unset the variables that start with `prefix` until the block ends. Use it only before any thread starts."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(prefix)}
    try:
        yield
    finally:
        os.environ.update(hidden)


def variables_in(texts: Iterable[str]) -> list[str]:
    """The names of the variables that the texts refer to as ${NAME}."""
    return list(dict.fromkeys(name for text in texts for name in _REFERENCE.findall(text)))


def expand(text: str) -> str:
    """Replace each ${NAME} with that variable's value, or with nothing if it is unset."""
    return _REFERENCE.sub(lambda match: variable(match[1]) or "", text)
