import argparse
from pathlib import Path

from django.conf import settings

from evals_app.labels.exporting import file_content, labels_csv
from evals_app.labels.importing import MAX_FILE_BYTES, LabelTable, import_labels, read_table
from evals_app.models import Run
from evals_app.packs.files import read_bytes
from evals_app.packs.problems import Problems, shown
from evals_app.runs.lifecycle import find_run
from evals_app.runs.queries import find_trial
from harnesses_app.core.actor import Actor
from harnesses_app.core.data_folder import write_whole
from harnesses_app.lib.errors import NotFound, UserError
from harnesses_app.management.base import ProductCommand, actions
from harnesses_app.management.terminal import note, say


class Command(ProductCommand):
    help = "Import or export the labels on a run's answers, as CSV. A run is named by its id, or `last`."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        add = actions(parser)
        exporting = add(export)
        exporting.add_argument("run", metavar="RUN", nargs="?", help="a run's id, or `last` (the default)")
        exporting.add_argument("file", metavar="FILE", nargs="?", help="where to write (default: stdout)")
        exporting.add_argument("--out", "--output", "-o", metavar="FILE", help="the same as FILE")
        exporting.add_argument(
            "--criterion", default="", metavar="NAME", help="a row for this criterion only"
        )
        importing = add(import_file, "import")
        importing.add_argument(
            "run",
            metavar="RUN",
            nargs="?",
            help="a run's id, or `last` (default: the run of the file's trials)",
        )
        importing.add_argument("file", metavar="FILE", help="a CSV, TSV or .xlsx file")
        for action in (exporting, importing):
            action.add_argument("--run", dest="named_run", metavar="RUN", help="the same as RUN")


def export(options: argparse.Namespace) -> None:
    """Write a row for each of a run's answers, with its inputs, task and label. Fill in `verdict`, then import it."""
    run = _find(_either("run", options.run, options.named_run) or "last")
    written = _either("file", options.file, options.out)
    if written in (None, "-"):
        say(labels_csv(run, options.criterion).removesuffix("\n"))
        return
    path = Path(str(written)).expanduser()
    if path.suffix.lower() in (".xlsx", ".xlsm", ".tsv", ".json"):
        raise UserError(f"Labels are written as CSV, so give a name such as {path.with_suffix('.csv')}.")
    content = file_content(labels_csv(run, options.criterion))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, content)
    except OSError as error:
        raise UserError(f"{shown(path)} cannot be written: {error.strerror}. Give another file.") from None
    say(f"Wrote the answers of {run.pk} to {shown(path)}.")


def import_file(options: argparse.Namespace) -> None:
    """Take the labels in a table that has the columns `verdict`, and `trial_id` or `case`. It takes all or none."""
    reference, path = _either("run", options.run, options.named_run), Path(options.file).expanduser()
    if options.run and not path.exists() and Path(options.run).is_file():
        reference, path = options.file, Path(options.run)
    if not path.exists():
        raise UserError(f"{shown(path)} does not exist.")
    problems = Problems()
    content = read_bytes(path, MAX_FILE_BYTES, problems)
    if content is None:
        raise UserError(str(problems.errors[0]))
    table = read_table(path, content)
    run = _find(reference) if reference else _run_of(table)
    imported = import_labels(Actor.operator(settings.DEFAULT_ORGANISATION_ID), run, table)
    for warning in imported.warnings:
        note(warning)
    say(imported.summary)


def _either(what: str, argument: str | None, flag: str | None) -> str | None:
    if argument and flag and argument != flag:
        raise UserError(f'The {what} is given twice, as "{argument}" and as "{flag}". Keep one.')
    return argument or flag


def _find(reference: str) -> Run:
    return find_run(settings.DEFAULT_ORGANISATION_ID, reference)


def _run_of(table: LabelTable) -> Run:
    try:
        return find_trial(
            settings.DEFAULT_ORGANISATION_ID, table.rows[0].cells.get("trial_id", "").strip()
        ).run
    except NotFound:
        advice = "Say which run it is for, as in `tackroom labels import last FILE`."
        raise UserError(f"The file's first row names no stored trial. {advice}") from None
