"""The actions of `tackroom runs` that move or thin out history."""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

from django.conf import settings

from evals_app.history.export import in_batches, run_record, trial_records
from evals_app.history.prune import prunable_runs, prune_run
from evals_app.history.receive import receive_whole
from evals_app.history.report_files import read_report
from evals_app.management import flags
from evals_app.management.api_client import Server
from evals_app.packs.problems import shown
from evals_app.runs.lifecycle import find_run
from harnesses_app.core.actor import Actor
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json, counted
from harnesses_app.management.base import whole_number
from harnesses_app.management.terminal import say
from harnesses_app.runtime.providers.example_model import EXAMPLE_MODEL


def add_history_actions(add: Callable[..., argparse.ArgumentParser]) -> None:
    action = add(publish)
    action.add_argument("run", metavar="RUN", help="a run's id, or `last`")
    flags.add_server_flag(action, "the team's console", required=True)
    action = add(import_reports, "import")
    action.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="a report, or a folder of them")
    action.add_argument("--model", metavar="PROVIDER/NAME", help="the model, for reports that name none")
    flags.add_server_flag(action, "import into a team's console")
    action = add(prune)
    days = whole_number(0, 36_500)
    action.add_argument("--older-than", type=days, default=90, metavar="DAYS", help="default: 90")
    action.add_argument("--dry-run", action="store_true", help="only say what would be dropped")


def publish(options: argparse.Namespace) -> None:
    """Send a run, with its transcripts, to a team's console. Sending it again adds nothing."""
    run, server = find_run(settings.DEFAULT_ORGANISATION_ID, options.run), Server(options.server)
    run_id, is_new = send_run(server, run_record(run), trial_records(run))
    say(f"{'Published' if is_new else 'Already published'}: {server.url}/runs/{run_id}")


def send_run(server: Server, record: object, trials: Iterator[Json]) -> tuple[str, bool]:
    run = server.post("published-runs", record)
    is_new = run["status"] == "interrupted"
    if run["is_history"] and (is_new or run["errors"] or run["skipped"]):
        for batch in in_batches(trials):
            server.post(f"published-runs/{run['id']}/trials", {"trials": batch})
    return run["id"], is_new


def import_reports(options: argparse.Namespace) -> None:
    """Load user_batch_*.json reports as history. If one cannot be read, none is loaded."""
    if options.model and not all(options.model.partition("/")):
        raise UserError(f"Write --model as provider/name, such as {EXAMPLE_MODEL}.")
    paths = [
        file
        for path in options.paths
        for file in (sorted(path.glob("user_batch_*.json")) if path.is_dir() else [path])
    ]
    if not paths:
        raise UserError("There are no user_batch_*.json files there.")
    # Read twice, so that years of reports need not be in memory together.
    began = {path: read_report(path, options.model).run.created_at for path in paths}
    server = options.server and Server(options.server)
    for path in sorted(began, key=began.__getitem__):
        report = read_report(path, options.model)
        if server:
            run_id, is_new = send_run(server, report.run, report.trials_json())
        else:
            operator = Actor.operator(settings.DEFAULT_ORGANISATION_ID)
            run_id, is_new = receive_whole(operator, report.run, report.trials)
        loaded = counted(len(report.trials), "trial") if is_new else "already there"
        say(f"{shown(path)}: {loaded} as {run_id}")


def prune(options: argparse.Namespace) -> None:
    """Drop the transcripts of old runs. Outcomes, answers, statistics and trends stay."""
    runs = list(prunable_runs(options.older_than).only("trial_count"))
    if not options.dry_run:
        for run in runs:
            prune_run(run)
    trials = counted(sum(run.trial_count for run in runs), "trial")
    say(
        f"{'Would drop' if options.dry_run else 'Dropped'} the transcripts of {trials} in {counted(len(runs), 'run')}."
    )
