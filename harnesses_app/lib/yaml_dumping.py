"""Writing data as new YAML, in which every text is read back as the same text."""

import re
from typing import Any

import yaml

# Tackroom reads more spellings as numbers and booleans than PyYAML puts in quotes, such as 1e5.
_NUMBER_OR_BOOLEAN = re.compile(r"-?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|true|false", re.IGNORECASE)
# These come back as line feeds or spaces, unless they are escaped.
_RARE_LINE_BREAKS = re.compile("[\x85\u2028\u2029]")
# The reader takes curly quotes around a plain value for a mistake.
_OPENING_CURLY_QUOTES = ("\u2018", "\u201c", "\u201e")


def to_yaml(value: Any, width: int = 10**6) -> str:
    """Text of several lines is written as a block, so that it diffs line by line. Other text wraps at `width`."""
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=width)


def _style(text: str) -> str | None:
    """None leaves it to PyYAML, which adds quotes where the syntax needs them."""
    if _RARE_LINE_BREAKS.search(text):
        return '"'
    if "\n" in text:
        return "|"
    if _NUMBER_OR_BOOLEAN.fullmatch(text) or text.startswith(_OPENING_CURLY_QUOTES):
        return '"'
    return None


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", text, _style(text))


_Dumper.add_representer(str, _Dumper.represent_text)
