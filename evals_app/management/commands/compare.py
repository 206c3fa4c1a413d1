import argparse
from pathlib import Path
from urllib.parse import quote

from django.conf import settings

from evals_app.history.receive import receive_whole
from evals_app.history.report_files import ReportFile, read_report
from evals_app.management import flags
from evals_app.management.api_client import Server
from evals_app.management.foreground import check_report_paths, print_estimate
from evals_app.management.gate_flags import add_gate_flags, given_rules
from evals_app.management.history import send_run
from evals_app.management.local import LocalPacks
from evals_app.management.remote import other_agent_entries, request_from_files
from evals_app.management.studies import (
    Ending,
    follow_study,
    refuse_with_resume,
    say_budget,
    study_on_server,
    work_study,
)
from evals_app.models import Run, Study
from evals_app.packs.problems import shown
from evals_app.preflight.plan import with_environment
from evals_app.reports import files
from evals_app.reports.comparisons import (
    comparison_junit,
    comparison_lines,
    comparison_markdown,
    is_worse_on_passes,
)
from evals_app.reports.document import build_report
from evals_app.runs.lifecycle import is_short_id
from evals_app.runs.provenance import local_provenance
from evals_app.studies.requests import CURRENT, DEFAULT_REPEAT, ResumeRequest, SideChoice, is_side, parse_side
from evals_app.studies.resume import resume_study
from evals_app.studies.sequential.progress import evidence_progress
from evals_app.studies.start import REPEAT_WITH_TOLERANCE, propose, start_comparison
from evals_app.trials.snapshot import RunOptions
from harnesses_app.core.actor import Actor
from harnesses_app.core.data_folder import prepare_database
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.repeated_flags import add_flag_warnings
from harnesses_app.lib.text import Json, counted
from harnesses_app.lib.validation import parse
from harnesses_app.management.base import ProductCommand
from harnesses_app.management.terminal import note

_SIDE = "a run's id, `pinned`, a report file, or settings such as model=openai/x,harness=support@3,param.temperature=0"
# By their `dest`. All else was fixed when the comparison started.
_FLAGS_OF_RESUME = {"resume", "max_trials", "max_cost", "server", "json", "junit", "markdown", "verbose"}


class Command(ProductCommand):
    help = "Is the candidate worse than the baseline, beyond noise? Exits 1 if so, 3 if that could not be told, else 0."
    needs_database = False

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        add = parser.add_argument_group("the two sides").add_argument
        earlier_flags = len(parser._actions)
        add("--baseline", metavar="SIDE", help=f"{_SIDE} (required, unless you resume)")
        add(
            "--candidate",
            default=CURRENT,
            metavar="SIDE",
            help="the same (default: the packs as they are now)",
        )
        add(
            "--resume",
            metavar="ID",
            help="finish a comparison that has no verdict, by its id or `last`; "
            "--max-trials or --max-cost says how much more it may use",
        )
        add_gate_flags(parser)
        flags.add_source_flags(parser)
        flags.add_selection_flags(parser)
        flags.add_subject_flags(parser, DEFAULT_REPEAT)
        flags.add_judge_flags(parser)
        flags.add_work_flags(parser, without=["fail_fast"])
        flags.add_report_flags(parser)
        flags.add_server_flag(parser, "compare on a team's workers, with its runs and pins")
        self._flags_of_start = [
            action for action in parser._actions[earlier_flags:] if action.dest not in _FLAGS_OF_RESUME
        ]

    def run(self, options: argparse.Namespace) -> int:
        if options.resume is not None:
            refuse_with_resume(self._flags_of_start, options, "a comparison")
            return resume_comparison(options.resume, options)
        if options.baseline is None:
            raise UserError(f"--baseline is required. A side is {_SIDE}.")
        if options.tolerance is not None and options.repeat is not None:
            raise UserError(f"--repeat: {REPEAT_WITH_TOLERANCE}")
        run_options = with_environment(
            RunOptions(**{"repeat": DEFAULT_REPEAT} | flags.given_options(options))
        )
        check_report_paths(options)
        sides = [_side(getattr(options, name), name) for name in ("baseline", "candidate")]
        for choice, _ in sides:
            for warning in choice.warnings:
                note(f"warning: {warning}")
                options.flag_warnings.append(warning)
        return (_on_server if options.server else _here)(options, run_options, sides)


Sides = list[tuple[SideChoice, ReportFile | None]]


def _side(text: str, name: str) -> tuple[SideChoice, ReportFile | None]:
    if is_side(text) and not ((text.endswith(".json") or is_short_id(text)) and Path(text).is_file()):
        return parse_side(text, name), None
    if not Path(text).is_file():
        raise UserError(f'--{name}: there is no file "{text}". A side is {_SIDE}.')
    report = read_report(Path(text)).as_side()
    return SideChoice(Path(text).name, report.run.id), report


def _here(options: argparse.Namespace, run_options: RunOptions, sides: Sides) -> int:
    prepare_database()
    actor = Actor.operator(settings.DEFAULT_ORGANISATION_ID)
    for report in filter(None, (report for _, report in sides)):
        receive_whole(actor, report.run, report.trials)
    choices, agent_ids = [choice for choice, _ in sides], flags.agent_ids(options)
    packs = None if all(choice.stored for choice in choices) else LocalPacks(options)
    agent_ids = [subject.pack.agent_id for subject in packs.subjects] if packs else agent_ids
    proposal = propose(
        actor.org_id, choices, run_options, agent_ids, packs.plan if packs else None, given_rules(options)
    )
    if packs:
        packs.warn(*proposal.plans)
    if options.dry_run:
        return print_estimate(proposal.estimate(), options)
    study = start_comparison(actor, proposal, Run.WorkedBy.CLI, local_provenance().model_dump())
    trials = 0 if options.tolerance else sum(plan.trial_count for plan in proposal.plans)
    note(
        f"Comparing {choices[1].label} with {choices[0].label}"
        + (f", in {counted(trials, 'trial')} to begin with" if trials else "")
    )
    ending = _work(study)
    if ending.result and proposal.candidate.plan and not options.tolerance:
        _keep_as_next_baseline(build_report(Run.objects.get(pk=ending.result["candidate_run_id"])), options)
    return _deliver(ending, options)


def _work(study: Study) -> Ending:
    if progress := evidence_progress(study):
        say_budget(progress)
    note(f"If it is stopped, go on with: tackroom compare --resume {study.pk}")
    return work_study(study)


def resume_comparison(reference: str, options: argparse.Namespace) -> int:
    """`options` has the flags for limits and reports."""
    check_report_paths(options)
    request = parse(ResumeRequest, {"max_trials": options.max_trials, "max_cost": options.max_cost})
    if getattr(options, "server", None):
        server = Server(options.server)
        resumed = server.post(f"comparisons/{quote(reference, safe='')}/resume", request.model_dump())
        return _deliver(follow_study(server, "comparisons", resumed), options)
    prepare_database()
    study = resume_study(settings.DEFAULT_ORGANISATION_ID, reference, Run.WorkedBy.CLI, request)
    note(
        f"Resuming the comparison of {study.sides['candidate']['label']} with {study.sides['baseline']['label']}"
    )
    return _deliver(_work(study), options)


def _on_server(options: argparse.Namespace, run_options: RunOptions, sides: Sides) -> int:
    server, doubts = Server(options.server), list[str]()
    if all(choice.stored for choice, _ in sides):
        request = run_options.model_dump(exclude_defaults=True) | {"packs": flags.agent_ids(options)}
    else:
        request, doubts = request_from_files(options, run_options)
        request |= other_agent_entries(options, [choice for choice, _ in sides])
    for line in doubts:
        note(line)
    request["repeat"] = run_options.repeat
    if options.tolerance:
        del request["repeat"]
    request |= given_rules(options).model_dump(exclude_defaults=True)
    for name, (choice, report) in zip(("baseline", "candidate"), sides, strict=True):
        request[name] = send_run(server, report.run, report.trials_json())[0] if report else choice.label
    if options.dry_run:
        return print_estimate(server.post("comparisons", request | {"dry_run": True}), options)
    ending = study_on_server(server, "comparisons", request)
    if ending.result and not sides[1][0].stored and not options.tolerance:
        _keep_as_next_baseline(server.get(f"runs/{ending.result['candidate_run_id']}/report"), options)
    return _deliver(ending, options)


def _keep_as_next_baseline(report: Json, options: argparse.Namespace) -> None:
    """Not with a tolerance: a run that stopped early may lack cases, and has extra trials of those that fell."""
    add_flag_warnings(report, options)
    note(f"(user-harness) report: {shown(files.write_json_report(report))}")


def _deliver(ending: Ending, options: argparse.Namespace) -> int:
    server = f" --server {options.server}" if getattr(options, "server", None) else ""
    next_steps = (
        [f"To go on: tackroom compare --resume {ending.resumable_id}{server}"] if ending.resumable_id else []
    )
    if not (result := ending.result):
        return ending.report(next_steps, options)
    add_flag_warnings(result, options)
    result["report_path"] = str(files.write_json_report(result, "comparison"))
    for path, write in ((options.junit, comparison_junit), (options.markdown, comparison_markdown)):
        if path:
            files.write_text_report(path, write(result))
    lines = comparison_lines(result, verbose=options.verbose)
    if is_worse_on_passes(result) and result["can_explain"]:
        lines.append(
            f"To find the cause: tackroom explain {result['baseline_run_id']} {result['candidate_run_id']}{server}"
        )
    return ending.report([*lines, *next_steps], options)
