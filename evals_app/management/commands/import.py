import argparse
import sys
from pathlib import Path

from evals_app.packs.recordings.from_trace import PERSONAL_DATA, import_trace
from harnesses_app.lib.errors import Conflict, UserError
from harnesses_app.management.base import ProductCommand, actions
from harnesses_app.management.terminal import note, say


class Command(ProductCommand):
    help = "Turn a recorded conversation or a promptfoo file into scenarios."
    needs_database = False

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        add_action = actions(parser)
        action = add_action(promptfoo)
        action.add_argument("file", type=Path, metavar="FILE", help="a promptfoo config, in YAML or JSON")
        action.add_argument(
            "--out", type=Path, metavar="DIR", required=True, help="the folder to write the project in"
        )
        action = add_action(trace)
        action.add_argument(
            "file",
            type=Path,
            metavar="FILE",
            help="OTLP JSON, messages in OpenAI's chat format, or text with User: and Assistant: lines",
        )
        action.add_argument(
            "--trace", metavar="ID", help="the trace's id or its start, if the file has several"
        )
        action.add_argument(
            "--out", type=Path, metavar="FILE", help="a new file to write (default: print it)"
        )


def promptfoo(options: argparse.Namespace) -> int:
    """Write a project that sends the same prompts as a promptfoo config, and makes the same checks."""
    # Imported here, so that no other command pays for it.
    from evals_app.packs.promptfoo.importing import import_config

    imported = import_config(options.file, options.out)
    say(imported.report)
    return 1 if imported.errors else 0


def trace(options: argparse.Namespace) -> None:
    """Write a scenario that replays a recorded conversation from its last user message."""
    imported = import_trace(options.file, options.trace)
    if options.out:
        _write_new(options.out, imported.text)
        note(f"Wrote {options.out}")
    else:
        # As bytes, since the terminal's encoding may lack some of the recorded characters.
        sys.stdout.buffer.write(imported.text.encode())
        sys.stdout.buffer.flush()
    for text in imported.notes:
        note(f"note: {text}")
    note(PERSONAL_DATA)
    note('Next: replace "type: todo" with what a good answer must do.')


def _write_new(path: Path, text: str) -> None:
    if path.exists():
        raise Conflict(f"{path} already exists, so nothing was written. Give --out another name.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise UserError(f"{path} cannot be written: {error.strerror}. Give --out another place.") from None
