import argparse

from django.conf import settings

from evals_app.management import flags
from evals_app.management.api_client import Server
from evals_app.management.foreground import print_estimate
from evals_app.management.studies import study_on_server, work_study
from evals_app.models import Run
from evals_app.reports.explanations import explanation_lines
from evals_app.studies.requests import ExplanationRequest
from evals_app.studies.start import estimate_explanation, prepare_explanation, start_study
from harnesses_app.core.actor import Actor
from harnesses_app.core.data_folder import prepare_database
from harnesses_app.lib.validation import parse
from harnesses_app.management.base import ProductCommand


class Command(ProductCommand):
    help = "Find the change that made one run worse than another. Exits 0 if it is found, and 3 if it could not be told."
    needs_database = False

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.usage = "%(prog)s GOOD_RUN BAD_RUN [options]"
        parser.add_argument("good_run_id", metavar="GOOD_RUN", help="a run's id, or `pinned`")
        parser.add_argument("bad_run_id", metavar="BAD_RUN", help="a run's id, or `last`")
        parser.add_argument(
            "--scenario",
            dest="scenarios",
            action="append",
            metavar="GLOB",
            help="only these cases; repeatable",
        )
        parser.add_argument(
            "--json",
            "--harness-json",
            action="store_true",
            help="print the result as JSON, and nothing else, on stdout",
        )
        flags.add_work_flags(parser, without=["fail_fast", "allow_skips"])
        flags.add_server_flag(parser, "explain two of a team's runs, on its workers")

    def run(self, options: argparse.Namespace) -> int:
        request = parse(
            ExplanationRequest, {name: getattr(options, name) for name in ExplanationRequest.model_fields}
        )
        if options.server:
            server, body = Server(options.server), request.model_dump(exclude_defaults=True)
            if request.dry_run:
                return print_estimate(server.post("explanations", body), options)
            ending = study_on_server(server, "explanations", body)
        else:
            prepare_database()
            study = prepare_explanation(
                Actor.operator(settings.DEFAULT_ORGANISATION_ID), request, Run.WorkedBy.CLI
            )
            if request.dry_run:
                return print_estimate(estimate_explanation(study), options)
            ending = work_study(start_study(study))
        return ending.report(explanation_lines(ending.result) if ending.result else [], options)
