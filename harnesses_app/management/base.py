"""What every Tackroom command shares: plain help, exit codes, and errors without a traceback."""

import argparse
import math
import os
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandParser
from django.db import DatabaseError, InterfaceError

from harnesses_app.core.data_folder import prepare_database, prepare_home
from harnesses_app.core.outages import describe_outage, is_outage
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.repeated_flags import warnings_about_flags, watch_for_repeats
from harnesses_app.management.terminal import note

USAGE, INCOMPLETE = 2, 3


class ProductCommand(BaseCommand):
    requires_system_checks = []
    needs_database = True

    def run(self, options: argparse.Namespace) -> int | None:
        """Do the work, and return the exit code. A command with actions runs the one that was named."""
        code: int | None = options.action(options)
        return code

    def add_base_argument(self, parser: CommandParser, *names: Any, **options: Any) -> None:
        # Django calls this before `add_arguments`, so it is the first place where the parser can be reached.
        watch_for_repeats(parser)
        options["help"] = argparse.SUPPRESS
        parser.add_argument(*names, **options)

    def create_parser(self, prog_name: str, subcommand: str, **options: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand, allow_abbrev=False, **options)
        # Keep the mistake in view: the full usage of `run` would push it off the screen.
        parser.usage = None if parser._subparsers else "%(prog)s [options]"
        return parser

    def handle(self, *arguments: Any, **options: Any) -> None:
        parsed = argparse.Namespace(**options)
        parsed.flag_warnings = warnings_about_flags(parsed)
        for warning in parsed.flag_warnings:
            note(f"warning: {warning}")
        if code := self._exit_code(parsed):
            raise SystemExit(code)

    def _exit_code(self, options: argparse.Namespace) -> int | None:
        try:
            if self.needs_database:
                prepare_database()
            return self.run(options)
        except UserError as error:
            note(f"error: {error}")
            return USAGE
        except BrokenPipeError:
            _discard_output()
        except (DatabaseError, InterfaceError, OSError) as error:
            note(" ".join([f"error: {_describe(error)}", *getattr(error, "__notes__", ())]))
            try:
                sys.stdout.flush()
            except OSError:
                _discard_output()
        except Exception as error:
            note(f"error: Tackroom failed unexpectedly ({type(error).__name__}). {_keep_traceback()}")
            if options.traceback:
                traceback.print_exc()
        return INCOMPLETE


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and not is_outage(error):
        return f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}"
    return describe_outage(error)


def _discard_output() -> None:
    """It cannot be written, and Python would complain again when it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _keep_traceback() -> str:
    with suppress(OSError, UserError):
        prepare_home()
        (path := settings.TACKROOM_HOME / "crash.log").write_text(traceback.format_exc(), errors="replace")
        return f"Please report it, with {path}."
    return "Run it again with --traceback, and please report it."


def actions(parser: argparse.ArgumentParser) -> Callable[..., argparse.ArgumentParser]:
    """Returns the function that adds an action. Each is named after its function and explained by its docstring."""
    group = parser.add_subparsers(required=True, metavar="ACTION")

    def add(
        function: Callable[[argparse.Namespace], int | None], name: str | None = None
    ) -> argparse.ArgumentParser:
        summary = function.__doc__
        action = group.add_parser(
            name or function.__name__, help=summary, description=summary, allow_abbrev=False
        )
        action.set_defaults(action=function)
        watch_for_repeats(action)
        return action

    return add


def whole_number(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        with suppress(ValueError):
            if least <= int(text) <= most:
                return int(text)
        raise argparse.ArgumentTypeError(f"give a whole number from {least} to {most:,}, not {text!r}")

    return parse


def positive_number(most: float) -> Callable[[str], float]:
    def parse(text: str) -> float:
        with suppress(ValueError):
            if math.isfinite(number := float(text)) and 0 < number <= most:
                return number
        raise argparse.ArgumentTypeError(f"give a number above 0 and at most {most:,}, not {text!r}")

    return parse
