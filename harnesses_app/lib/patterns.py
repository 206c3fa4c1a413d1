"""Users' regular expressions: checked when a pack loads, and bounded in time when they run."""

import re
import warnings
from functools import lru_cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import regex

MAX_PATTERN_LENGTH = 5_000
# Compiling unrolls counted repeats and cannot be interrupted.
MAX_UNROLLED_LENGTH = 50_000
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")
_PARSER: Any = import_module("re._parser")


@lru_cache(maxsize=4096)
def compile_pattern(pattern: str, flags: int = 0) -> "regex.Pattern[str]":
    """Compile a pattern in Python's syntax for an engine that can time out.

    Raises ValueError with the reason if the pattern is invalid or too large.
    """
    # Slow to import, and many packs have no pattern.
    import regex

    if len(pattern) > MAX_PATTERN_LENGTH:
        raise ValueError(f"is over the limit of {MAX_PATTERN_LENGTH:,} characters")
    if control := _CONTROL.search(pattern):
        raise ValueError(
            f"holds the control character U+{ord(control[0]):04X}, as \\b does in double quotes. "
            "Put the pattern in single quotes"
        )
    try:
        with warnings.catch_warnings(action="ignore"):
            if _unrolled_length(_PARSER.parse(pattern)) > MAX_UNROLLED_LENGTH:
                raise ValueError(f"repeats to more than {MAX_UNROLLED_LENGTH:,} characters. Lower its counts")
        return regex.compile(pattern, flags | regex.VERSION0)
    except (re.error, regex.error, OverflowError, RecursionError) as error:
        raise ValueError(f"is not a valid regular expression: {error}") from None


def _unrolled_length(node: Any) -> int:
    """How long a parsed pattern would be with its counted repeats written out."""
    if isinstance(node, tuple) and len(node) == 2 and str(node[0]).endswith("_REPEAT"):
        least, _, body = node[1]
        return int(max(least, 1) * _unrolled_length(body))
    if isinstance(node, tuple | list | _PARSER.SubPattern):
        return max(sum(_unrolled_length(part) for part in node), 1)
    return 0
