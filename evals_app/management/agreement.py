"""`tackroom runs agreement`."""

import argparse
from collections.abc import Callable
from urllib.parse import quote, urlencode

from django.conf import settings

from evals_app.agreement.run_agreement import MAX_DISAGREEMENTS, Listing, run_agreement
from evals_app.management import flags
from evals_app.management.api_client import Server
from evals_app.reports.agreement import agreement_lines
from evals_app.runs.lifecycle import find_run
from harnesses_app.management.base import whole_number
from harnesses_app.management.terminal import say, say_json

LISTED_AS_TEXT = 10


def add_agreement_action(add: Callable[..., argparse.ArgumentParser]) -> None:
    action = add(agreement)
    action.add_argument("run", metavar="RUN", help="a run's id, or `last`")
    action.add_argument("--json", action="store_true", help="print JSON")
    action.add_argument(
        "--limit",
        type=whole_number(0, MAX_DISAGREEMENTS),
        help=f"how many disagreements to list (default: {LISTED_AS_TEXT}, or {Listing().limit} with --json)",
    )
    action.add_argument("--offset", type=whole_number(0, 10**9), default=0, help="how many to pass over")
    flags.add_server_flag(action, "one of a team's runs")


def agreement(options: argparse.Namespace) -> None:
    """Show how well a run's judge agrees with people's labels, and the pass rate that those imply."""
    default_limit = Listing().limit if options.json else LISTED_AS_TEXT
    listing = Listing(offset=options.offset, limit=default_limit if options.limit is None else options.limit)
    if options.server:
        path = f"runs/{quote(options.run, safe='')}/agreement?{urlencode(listing.model_dump())}"
        document = Server(options.server).get(path)
    else:
        document = run_agreement(find_run(settings.DEFAULT_ORGANISATION_ID, options.run), listing)
    if options.json:
        return say_json(document)
    for line in agreement_lines(document):
        say(line)
    if document["labels_needed"] and not document["left_out"]["unfinished"]:
        address = f"{options.server or ''}/runs/{document['drawn_in']}/review"
        say()
        say(
            f"To label answers, open {address}"
            + ("" if options.server else " in the console (tackroom serve).")
        )
    return None
