import argparse
from pathlib import Path
from urllib.parse import quote

from django.conf import settings

from evals_app.management import flags
from evals_app.management.agreement import add_agreement_action
from evals_app.management.api_client import Server
from evals_app.management.foreground import check_report_paths, work_and_report, write_other_formats
from evals_app.management.history import add_history_actions
from evals_app.management.run_list import list_runs
from evals_app.models import Run
from evals_app.packs.discovery import discover
from evals_app.packs.loader import MANIFEST, load_pack
from evals_app.packs.pack import Pack
from evals_app.packs.problems import Problems, listing
from evals_app.preflight.plan import judge_is_on, with_environment
from evals_app.reports.document import build_report
from evals_app.reports.files import check_writable
from evals_app.reports.terminal import Display
from evals_app.runs.lifecycle import (
    cancel_run,
    find_run,
    refuse_health_check,
    refuse_history,
    reopen_run,
    why_skips_stay,
)
from evals_app.runs.regrade import create_regrade
from evals_app.studies.baselines import pin_run, unpin_run
from evals_app.studies.sequential.evidence import can_resume, has_tolerance
from evals_app.trials.snapshot import RunOptions
from harnesses_app.lib.errors import Conflict, NotFound
from harnesses_app.lib.repeated_flags import add_flag_warnings
from harnesses_app.management.base import ProductCommand, actions, whole_number
from harnesses_app.management.terminal import note, say, say_json


class Command(ProductCommand):
    help = "Work on stored runs. A run is named by its id, or `last`."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        add = actions(parser)
        listed = add(list_runs, "list")
        listed.add_argument(
            "--limit", type=whole_number(1, 10_000), default=20, help="how many (default: 20)"
        )
        listed.add_argument("--json", action="store_true", help="print JSON")
        for function in (show, resume, retry, regrade, cancel):
            action = add(function)
            action.add_argument("run", metavar="RUN", help="a run's id, or `last`")
            if function is regrade:
                flags.add_source_flags(action)
                flags.add_judge_flags(action)
                action.add_argument(
                    "--strict", action="store_true", help="treat warnings about the files as errors"
                )
            if function in (resume, retry, regrade):
                flags.add_work_flags(action, without=["dry_run"])
            if function is not cancel:
                flags.add_report_flags(action)
        for function in (pin, unpin):
            (action := add(function)).add_argument("run", metavar="RUN", help="a run's id, or `last`")
            flags.add_server_flag(action, "one of a team's runs")
        add_agreement_action(add)
        add_history_actions(add)


def _run(options: argparse.Namespace, *, as_baseline: bool = False) -> Run:
    return find_run(settings.DEFAULT_ORGANISATION_ID, options.run, as_baseline=as_baseline)


def show(options: argparse.Namespace) -> None:
    """Show a run's trials and summary, or write its reports again."""
    check_writable(options.junit, options.markdown)
    report = build_report(run := _run(options))
    add_flag_warnings(report, options)
    write_other_formats(report, options)
    if options.json:
        return say_json(report)
    say(f"{run.pk}: {run.status}, started {run.created_at:%Y-%m-%d %H:%M} UTC")
    for pack in report["packs"]:
        say(f"{pack['agent_provider_id']} on {pack['model']}, harness {pack['harness']}")
    display = Display(report["repeat"], verbose=options.verbose)
    display.trials(report["results"], all_to_stdout=True)
    return display.summary(report)


def resume(options: argparse.Namespace) -> int:
    """Finish the trials of an interrupted run."""
    study = _run(options).study
    if study and has_tolerance(study) and (study.is_active or can_resume(study)):
        raise Conflict(
            f"That run is a side of a comparison with a tolerance. Go on with `tackroom compare --resume {study.pk}`."
        )
    return _reopen(options, retry=False)


def retry(options: argparse.Namespace) -> int:
    """Redo a run's errors and skips. Where only the judge failed, only the judge is asked again."""
    return _reopen(options, retry=True)


def _reopen(options: argparse.Namespace, *, retry: bool) -> int:
    check_report_paths(options)
    changes = flags.given_options(options) | {"use_judge": judge_is_on()}
    run = reopen_run(_run(options).pk, Run.WorkedBy.CLI, changes, retry=retry)
    lasting_skips = why_skips_stay(run) if retry else None
    if lasting_skips:
        note(f"warning: {lasting_skips}")
    elif not run.is_active:
        note(f"{run.pk} has {'no errors or skips to redo' if retry else 'no unfinished trials'}.")
    return work_and_report(run, options)


def regrade(options: argparse.Namespace) -> int:
    """Apply the packs' current checks to a run's stored answers, as a new run. The agent is not called."""
    check_report_paths(options)
    refuse_history(source := _run(options))
    refuse_health_check(source, "regraded")
    from_variables = {"use_judge": True, "default_judge": None, "max_trials": None, "max_cost": None}
    given = source.options | from_variables | flags.given_options(options)
    run_options = with_environment(RunOptions.model_validate(given))
    run = create_regrade(source, _current_packs(source, options), run_options)
    for warning in run.warnings:
        note(f"warning: {warning}")
    return work_and_report(run, options)


def _current_packs(run: Run, options: argparse.Namespace) -> dict[str, Pack]:
    """From the folders that the run read, unless flags name others."""
    named = discover(flags.sources(options)).packs if options.harness_dir or options.example else None
    packs, problems = {}, Problems()
    for pack_run in run.pack_runs.select_related("pack"):
        agent_id, folder = pack_run.pack.agent_id, Path(pack_run.snapshot["folder"] or "")
        candidates = named or ([load_pack(folder)] if (folder / MANIFEST).exists() else [])
        for candidate in candidates:
            if candidate.pack.agent_id == agent_id or not named:
                problems.extend(candidate.problems.all)
                packs[candidate.pack.agent_id] = candidate.pack
        if agent_id not in packs and not problems.errors:
            raise NotFound(
                f'The pack for "{agent_id}" was not found. Say where it is now with --harness-dir.'
            )
    problems.check(strict=options.strict)
    for line in listing(problems.all):
        note(line)
    return packs


def cancel(options: argparse.Namespace) -> None:
    """Stop a run. Its unfinished trials are skipped."""
    run = _run(options)
    say(f"{run.pk} had already ended." if run.finished_at else f"{cancel_run(run.pk).pk} is cancelled.")


def pin(options: argparse.Namespace) -> None:
    """Make a run its packs' baseline: what `pinned` means, and what scheduled runs are compared with."""
    say(_on_server(options, "pin") if options.server else pin_run(_run(options, as_baseline=True)))


def unpin(options: argparse.Namespace) -> None:
    """Leave a run's packs without a baseline."""
    say(_on_server(options, "unpin") if options.server else unpin_run(_run(options, as_baseline=True)))


def _on_server(options: argparse.Namespace, action: str) -> str:
    return str(Server(options.server).post(f"runs/{quote(options.run, safe='')}/{action}", {})["message"])
