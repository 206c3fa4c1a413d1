"""Noticing when a flag is given again, so that its earlier value is dropped."""

import argparse
import re
from collections.abc import Mapping
from typing import Any

from harnesses_app.lib.text import Json, quoted

_URL_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]*@")


class KeepLast(argparse.Action):
    """The action of a flag that takes one value. It keeps the last value, and notes all that were given."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: Any,
        option_string: str | None = None,
    ) -> None:
        setattr(namespace, self.dest, values)
        if option_string:
            _note_value(namespace, self.option_strings[0], values)


class AppendPair(argparse._AppendAction):
    """The action of a repeatable KEY=VALUE flag, where the last value of each key is used."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: Any,
        option_string: str | None = None,
    ) -> None:
        super().__call__(parser, namespace, values, option_string)
        key, value = values
        _note_value(namespace, f"{self.option_strings[0]} {key}", value)


def watch_for_repeats(parser: argparse.ArgumentParser) -> None:
    """Make KeepLast the action of every flag that is added to the parser from now on and names no other."""
    parser.register("action", None, KeepLast)


def _note_value(namespace: argparse.Namespace, name: str, value: Any) -> None:
    given = vars(namespace).setdefault("given_values", {})
    given.setdefault(name, []).append(value)


def warnings_about_flags(options: argparse.Namespace) -> list[str]:
    """A warning for each flag of a parsed command line that had a value dropped."""
    return warnings_about_repeats(getattr(options, "given_values", {}))


def warnings_about_repeats(given: Mapping[str, list[Any]]) -> list[str]:
    """A warning for each name that was given different values, of which only the last is used."""
    warnings = []
    for name, values in given.items():
        used = values[-1]
        dropped = dict.fromkeys(_shown(value) for value in values if value != used)
        if dropped:
            verb = "is" if len(dropped) == 1 else "are"
            warnings.append(
                f"{name} was given more than once, so {_shown(used)} is used and "
                f"{', '.join(dropped)} {verb} dropped. Give it once."
            )
    return warnings


def _shown(value: Any) -> str:
    return quoted(_URL_CREDENTIALS.sub("", str(value)), 320)


def add_flag_warnings(report: Json, options: argparse.Namespace) -> Json:
    """Put the command line's warnings first among a report's `warnings`, and return the report."""
    known = report.get("warnings", [])
    new = [warning for warning in options.flag_warnings if warning not in known]
    report["warnings"] = new + known
    return report
