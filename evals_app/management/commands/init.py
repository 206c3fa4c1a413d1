import argparse
import shlex
from pathlib import Path

from evals_app.packs.starter import write_starter
from harnesses_app.lib.environment import variable
from harnesses_app.management.base import ProductCommand
from harnesses_app.management.terminal import say
from harnesses_app.runtime.providers.example_model import EXAMPLE_MODEL


class Command(ProductCommand):
    help = "Write a small working pack and agent to start from. No file is overwritten."
    needs_database = False

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "folder", nargs="?", type=Path, default=Path(), help="where to write (default: here)"
        )
        parser.add_argument(
            "--agent", default="assistant", metavar="ID", help="the agent's id (default: assistant)"
        )
        parser.add_argument(
            "--model", metavar="PROVIDER/NAME", help="the agent's model (default: TACKROOM_MODEL)"
        )

    def run(self, options: argparse.Namespace) -> None:
        for path in write_starter(options.folder, options.agent, options.model):
            say(f"Wrote {path}")
        command = "tackroom run"
        if options.folder != Path():
            command += f" --harness-dir {shlex.quote(str(options.folder / 'harnesses'))}"
        if options.model or variable("TACKROOM_MODEL"):
            return say(f"\nNext: {command}")
        say(f"\nNext: {command} --model {EXAMPLE_MODEL}")
        return say(f"With no key: {command} --model local/HuggingFaceTB/SmolLM2-360M-Instruct")
