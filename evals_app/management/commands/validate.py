import argparse

from django.conf import settings

from evals_app.management import flags
from evals_app.packs.backend_names import backend_name
from evals_app.packs.discovery import discover
from evals_app.packs.problems import listing
from evals_app.preflight.case_lists import listed_cases
from evals_app.preflight.lint import review
from evals_app.preflight.selection import select_packs, select_sources
from harnesses_app.core.data_folder import database_exists, prepare_database
from harnesses_app.lib.environment import variable
from harnesses_app.lib.text import counted
from harnesses_app.management.base import ProductCommand
from harnesses_app.management.terminal import note, say, say_json
from harnesses_app.registry.lookup import Registry


class Command(ProductCommand):
    help = "Check packs and catalogs without calling a model. Exits 2 if anything is wrong."
    needs_database = False

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        flags.add_source_flags(parser)
        flags.add_selection_flags(parser)
        parser.add_argument(
            "--json", action="store_true", help="print the packs and agents as they were read"
        )
        parser.add_argument(
            "--list-cases",
            action="store_true",
            help="print each case as AGENT/CASE, without checking the agents and harnesses that packs name",
        )

    def run(self, options: argparse.Namespace) -> None:
        if options.list_cases:
            return _list_cases(options)
        backend_name(variable("AGENTIC_EXECUTION_BACKEND") or "inprocess")
        registry = None
        # Where there is no database, none is made: it could hold nothing that the files refer to.
        if database_exists():
            prepare_database()
            registry = Registry(settings.DEFAULT_ORGANISATION_ID)
        library = discover(flags.sources(options))
        subjects, _ = select_packs(library, flags.agent_ids(options), registry)
        sources = {source.pack.agent_id: source for source in library.packs}
        for subject in subjects:
            review(sources[subject.pack.agent_id], subject, registry)
        _, doubts = select_sources(library, flags.agent_ids(options), strict=options.strict)
        for line in listing(doubts):
            note(line)
        if options.json:
            return say_json(
                {"packs": [{"pack": subject.pack, "agent": subject.agent} for subject in subjects]}
            )
        for pack in (subject.pack for subject in subjects):
            say(
                f"{pack.agent_id}: {counted(len(pack.scenarios), 'scenario')}, {counted(len(pack.cases()), 'case')}"
            )
        return say(f"Valid, with {counted(len(doubts), 'warning')}." if doubts else "Valid.")


def _list_cases(options: argparse.Namespace) -> None:
    """It needs no database, so it also works for packs that name what only a team's server has."""
    library = discover(flags.sources(options))
    sources, doubts = select_sources(library, flags.agent_ids(options), strict=options.strict)
    for line in listing(doubts):
        note(line)
    cases = list(listed_cases(sources))
    if options.json:
        say_json({"cases": cases})
    else:
        # Names hold no control characters, and `run --cases-from` must get them unchanged.
        print(*(case["id"] for case in cases), sep="\n")
