import argparse
import sys
from getpass import getpass

from console.accounts.organisations import find_organisation
from harnesses_app.core.actor import Actor
from harnesses_app.lib.errors import UserError
from harnesses_app.management.terminal import say, say_json


def add_common_flags(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser.add_argument("--org", metavar="NAME", help="the organisation (default: the default one)")
    parser.add_argument("--json", action="store_true", help="print JSON")
    return parser


def operator(options: argparse.Namespace) -> Actor:
    return Actor.operator(find_organisation(options.org).pk)


def confirm(options: argparse.Namespace, words: str, /, **facts: object) -> None:
    """Says what was done: the facts with --json, else the words."""
    say_json(facts) if options.json else say(words)


def read_secret(what: str) -> str:
    """Never from a flag, which other users and the shell's history could read."""
    secret = getpass(f"{what}: ") if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n")
    if not secret.strip():
        raise UserError(f"{what}: nothing was read. Type it when asked, or pipe it in as one line.")
    return secret
