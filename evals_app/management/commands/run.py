import argparse
from pathlib import Path

from evals_app.management import flags
from evals_app.management.foreground import check_report_paths, print_estimate, work_and_report
from evals_app.management.local import LocalPacks
from evals_app.models import Run
from evals_app.preflight.case_lists import read_case_list
from evals_app.preflight.plan import with_environment
from evals_app.runs.new_run import NewRun
from evals_app.runs.provenance import local_provenance
from evals_app.trials.snapshot import RunOptions
from harnesses_app.core.actor import Actor
from harnesses_app.core.data_folder import prepare_database
from harnesses_app.management.base import ProductCommand


class Command(ProductCommand):
    help = (
        "Run packs against a model. Exits 0 if all passed, 1 on a failure, 2 on bad input, 3 if incomplete."
    )
    needs_database = False

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        flags.add_source_flags(parser)
        flags.add_selection_flags(parser)
        flags.add_subject_flags(parser)
        parser.add_argument_group("a list of cases").add_argument(
            "--cases-from",
            type=Path,
            metavar="FILE",
            help="only the cases in this file, one a line, as `validate --list-cases` prints them",
        )
        flags.add_earlier_run_flags(parser)
        flags.add_judge_flags(parser)
        flags.add_work_flags(parser)
        flags.add_report_flags(parser)
        flags.add_server_flag(parser, "run these files on a team's workers")

    def run(self, options: argparse.Namespace) -> int:
        cases = read_case_list(options.cases_from) if options.cases_from else None
        run_options = with_environment(RunOptions(**flags.given_options(options), cases=cases))
        check_report_paths(options)
        if options.server:
            from evals_app.management.remote import run_on_server

            return run_on_server(options, run_options)
        prepare_database()
        packs = LocalPacks(options)
        plan = packs.plan(run_options)
        new_run = NewRun(plan)
        packs.warn(plan)
        if options.dry_run:
            return print_estimate(new_run.estimate(), options)
        author = Actor.operator(plan.org_id).name
        run = new_run.create(Run.WorkedBy.CLI, created_by=author, **local_provenance().model_dump())
        return work_and_report(run, options)
