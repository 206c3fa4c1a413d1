import argparse
from pathlib import Path
from urllib.parse import quote

from django.conf import settings

from evals_app.management import flags
from evals_app.management.api_client import Server
from evals_app.management.foreground import print_estimate
from evals_app.management.local import LocalPacks
from evals_app.management.remote import other_agent_entries, request_from_files
from evals_app.management.studies import Ending, follow_study, refuse_with_resume, study_on_server, work_study
from evals_app.models import Run, Study
from evals_app.packs.limits import MAX_ARMS
from evals_app.packs.problems import shown
from evals_app.preflight.plan import with_environment
from evals_app.reports import files
from evals_app.reports.experiments import experiment_lines, experiment_markdown
from evals_app.runs.provenance import local_provenance
from evals_app.studies.experiment_start import plan_experiment, start_experiment
from evals_app.studies.experiments.requests import ARM_SYNTAX, ArmChoice, choose_arms
from evals_app.studies.requests import DEFAULT_REPEAT, ResumeRequest
from evals_app.studies.resume import resume_study
from evals_app.trials.snapshot import RunOptions
from harnesses_app.core.actor import Actor
from harnesses_app.core.data_folder import prepare_database
from harnesses_app.lib.repeated_flags import add_flag_warnings
from harnesses_app.lib.text import counted
from harnesses_app.lib.validation import parse
from harnesses_app.management.base import ProductCommand
from harnesses_app.management.terminal import note

# By their `dest`. All else was fixed when the experiment started.
_FLAGS_OF_RESUME = {"resume", "max_trials", "max_cost", "server", "json", "markdown", "verbose"}


class Command(ProductCommand):
    help = (
        "Run several models, harnesses or agents on the same cases, and rank them. "
        "Exits 3 if a trial was not graded, else 0."
    )
    needs_database = False

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        # Its --model and --harness can be repeated, and replace those that other commands have.
        arms = parser.add_argument_group(f"the arms (2 to {MAX_ARMS})", conflict_handler="resolve")
        earlier_flags = len(parser._actions)
        parser.add_argument(
            "--resume",
            metavar="ID",
            help="finish an incomplete experiment, by its id or `last`; "
            "--max-trials or --max-cost says how much more it may use",
        )
        flags.add_source_flags(parser)
        flags.add_selection_flags(parser)
        flags.add_subject_flags(parser, DEFAULT_REPEAT)
        for flag, dest, metavar, help in (
            ("--model", "models", "PROVIDER/NAME", "a model to run on each --harness"),
            ("--harness", "harnesses", "NAME[@REV]", "a harness to run with each --model"),
            ("--arm", "arms", "SIDE", f"one more arm: {ARM_SYNTAX}"),
        ):
            arms.add_argument(
                flag,
                dest=dest,
                action="append",
                default=[],
                type=_named,
                metavar=metavar,
                help=f"{help}; repeatable",
            )
        flags.add_judge_flags(parser)
        flags.add_work_flags(parser, without=["fail_fast"])
        add = parser.add_argument_group("reports").add_argument
        add(
            "--json",
            "--harness-json",
            action="store_true",
            help="print the result as JSON, and nothing else, on stdout",
        )
        add("--markdown", type=Path, metavar="FILE", help="write Markdown")
        add(
            "--harness-verbose",
            dest="verbose",
            action="store_true",
            help="list every case that the arms disagree on",
        )
        flags.add_server_flag(parser, "run it on a team's workers")
        self._flags_of_start = [
            action for action in parser._actions[earlier_flags:] if action.dest not in _FLAGS_OF_RESUME
        ]

    def run(self, options: argparse.Namespace) -> int:
        if options.resume is not None:
            refuse_with_resume(self._flags_of_start, options, "an experiment")
            return _resume(options)
        run_options = with_environment(
            RunOptions(**{"repeat": DEFAULT_REPEAT} | flags.given_options(options))
        )
        choices = choose_arms(options.models, options.harnesses, options.arms)
        files.check_writable(files.REPORTS_FOLDER / "experiment.json", options.markdown)
        for warning in (warning for choice in choices for warning in choice.side.warnings):
            note(f"warning: {warning}")
            options.flag_warnings.append(warning)
        return (_on_server if options.server else _here)(options, run_options, choices)


def _named(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("it is blank")
    return text.strip()


def _here(options: argparse.Namespace, run_options: RunOptions, choices: list[ArmChoice]) -> int:
    prepare_database()
    packs = LocalPacks(options)
    plan = plan_experiment(choices, run_options, packs.plan)
    packs.warn(*(arm.plan for arm in plan.arms))
    if options.dry_run:
        return print_estimate(plan.estimate(), options)
    actor = Actor.operator(settings.DEFAULT_ORGANISATION_ID)
    study = start_experiment(actor, plan, Run.WorkedBy.CLI, local_provenance().model_dump())
    each = plan.trial_count // len(choices)
    if run_options.max_trials:
        each = min(each, run_options.max_trials // len(choices))
    note(f"Running {len(choices)} arms of {counted(each, 'trial')} each: {study.pk}")
    return _deliver(work_study(study), options)


def _on_server(options: argparse.Namespace, run_options: RunOptions, choices: list[ArmChoice]) -> int:
    request, doubts = request_from_files(options, run_options)
    request |= {name: getattr(options, name) for name in ("models", "harnesses", "arms")}
    request |= {"repeat": run_options.repeat} | other_agent_entries(options, [each.side for each in choices])
    for line in doubts:
        note(line)
    server = Server(options.server)
    if options.dry_run:
        return print_estimate(server.post("experiments", request | {"dry_run": True}), options)
    ending = study_on_server(server, "experiments", request)
    for warning in ending.result["warnings"] if ending.result else ():
        note(f"warning: {warning}")
    return _deliver(ending, options)


def _resume(options: argparse.Namespace) -> int:
    files.check_writable(files.REPORTS_FOLDER / "experiment.json", options.markdown)
    request = parse(ResumeRequest, {"max_trials": options.max_trials, "max_cost": options.max_cost})
    if options.server:
        server = Server(options.server)
        resumed = server.post(f"experiments/{quote(options.resume, safe='')}/resume", request.model_dump())
        return _deliver(follow_study(server, "experiments", resumed), options)
    prepare_database()
    org_id, kind = settings.DEFAULT_ORGANISATION_ID, Study.Kind.EXPERIMENT
    return _deliver(
        work_study(resume_study(org_id, options.resume, Run.WorkedBy.CLI, request, kind)), options
    )


def _deliver(ending: Ending, options: argparse.Namespace) -> int:
    if ending.resumable_id:
        server = f" --server {options.server}" if options.server else ""
        note(f"To go on: tackroom experiment --resume {ending.resumable_id}{server}")
    if not (result := ending.result):
        return ending.report([], options)
    add_flag_warnings(result, options)
    path = files.write_json_report(result, "experiment")
    result["report_path"] = str(path)
    if options.markdown:
        files.write_text_report(options.markdown, experiment_markdown(result))
    return ending.report(
        [*experiment_lines(result, verbose=options.verbose), f"Report: {shown(path)}"], options
    )
