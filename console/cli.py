"""The `tackroom` command."""

import argparse
import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from harnesses_app.lib.errors import UserError, suggest
from harnesses_app.lib.imports import deferred_imports
from harnesses_app.lib.text import well_formed

COMMANDS = {
    "run": "Run packs against a model. Given only its flags, tackroom means tackroom run.",
    "compare": "Tell whether a candidate is worse than a baseline, beyond noise.",
    "explain": "Find the change that made a run worse.",
    "experiment": "Run several models, harnesses or agents on the same cases, and rank them.",
    "validate": "Check packs and catalogs without calling a model.",
    "health": "Check that agents are well defined, reachable and able to do a simple task.",
    "plan": "Ask a model to split a goal into steps, each for one of your agents.",
    "init": "Write a small working pack and agent to start from.",
    "import": "Turn a recorded trace or conversation into a scenario.",
    "runs": "List, show, resume, retry, regrade, cancel, pin, publish, import or prune runs, or check a judge.",
    "labels": "Import or export people's labels on a run's answers, as CSV.",
    "packs": "Pull a pack's files from the console into a folder, or push them back.",
    "stats": "Show lifetime and rolling results for each case, health checks, or the planner's hints.",
    "harnesses": "List, show, export, apply, diff or restore harnesses.",
    "agents": "The same for agents.",
    "sessions": "Create a session, and chat in it.",
    "providers": "Register model providers.",
    "models": "Register models, with their parameters and context windows.",
    "serve": "Serve the console and the REST API on 127.0.0.1:9300, with a worker inside.",
    "worker": "Work runs and chat turns for a team's server.",
    "tokens": "Create, list or revoke API tokens.",
    "users": "Add people to an organisation, or set their passwords.",
    "backup": "Copy the SQLite database while it is in use.",
    "reencrypt": "Encrypt stored secrets under a new key, so that the old one can be dropped.",
    "schema": "Print the JSON Schema of a YAML file, for editors.",
}
# A command line with only flags means `health` if it has one of HEALTH_FLAGS and none of PACK_FLAGS.
# Otherwise it means `run`. The original runner does the same.
HEALTH_FLAGS = (
    "--harness-batch",
    "--harness-tier",
    "--harness-filter",
    "--harness-profile",
    "--harness-max-agents",
)
PACK_FLAGS = ("--harness-dir", "--user-harness-run-all")
DJANGO_COMMANDS_WITH_DATABASE = ("createsuperuser", "changepassword", "shell")


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:
        arguments = sys.argv[1:]
    arguments = [well_formed(argument) for argument in arguments]
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        return _dispatch(arguments)
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except SystemExit as exit:
        if isinstance(exit.code, int):
            return exit.code
        return 0 if exit.code is None else 1
    except Exception as error:
        # Our own commands have said this already. Django's, such as createsuperuser, have not.
        from harnesses_app.core.outages import describe_outage, is_outage

        if not is_outage(error):
            raise
        print(f"error: {describe_outage(error)}", file=sys.stderr)
        return 3


def _dispatch(arguments: list[str]) -> int:
    if not arguments:
        print(_overview(), file=sys.stderr)
        return 2
    if arguments in (["-h"], ["--help"], ["help"]):
        print(_overview())
        return 0
    if arguments == ["--version"]:
        from importlib.metadata import version

        print(f"tackroom {version('tackroom')}")
        return 0
    if arguments[0] == "--execute-step":
        _collect_garbage_rarely()
        from evals_app.trials.backends.child import execute_step

        return execute_step(arguments[1:])
    if arguments[0].startswith("-"):
        arguments = _with_command(arguments)
    _start_django(arguments[0])
    if arguments[0] in ("serve", "worker"):
        from console.memory import tune_memory_for_server

        tune_memory_for_server()

    from django.core.management import ManagementUtility, get_commands

    if arguments[0] not in {*get_commands(), "help"}:
        raise UserError(f'there is no command named "{arguments[0]}". {suggest(arguments[0], COMMANDS)}')
    if arguments[0] not in COMMANDS:
        from harnesses_app.core.data_folder import prepare_database, prepare_home

        if arguments[0] in DJANGO_COMMANDS_WITH_DATABASE:
            prepare_database()
        else:
            prepare_home()
    ManagementUtility(["tackroom", *arguments]).execute()
    return 0


def _with_command(flags: list[str]) -> list[str]:
    """Put `run` or `health` before a command line that has only flags."""
    names = {flag.partition("=")[0] for flag in flags}
    if names.isdisjoint(HEALTH_FLAGS):
        return ["run", *flags]
    if names.isdisjoint(PACK_FLAGS):
        return ["health", *flags]
    ignored = argparse.ArgumentParser(add_help=False, allow_abbrev=False, prog="tackroom")
    for name in HEALTH_FLAGS:
        ignored.add_argument(name, nargs="?")
    print(
        f"warning: {min(names.intersection(PACK_FLAGS))} runs packs, which ignore "
        f"{', '.join(sorted(names.intersection(HEALTH_FLAGS)))}. For the tiers, start with `tackroom health`.",
        file=sys.stderr,
    )
    return ["run", *ignored.parse_known_args(flags)[1]]


def _start_django(command: str) -> None:
    from console.dotenv import load_env_file

    load_env_file()
    # In a user's shell this variable may belong to their own Django project.
    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
    _collect_garbage_rarely()
    import django
    from django.apps import apps

    if not apps.ready:
        # Django needs sqlparse only to migrate.
        with _never_collected(), deferred_imports("sqlparse"):
            django.setup()
            if command in COMMANDS:
                from django.core.management import get_commands, load_command_class

                # Loaded here, so that its imports are covered too.
                load_command_class(get_commands()[command], command)


@contextmanager
def _never_collected() -> Iterator[None]:
    """The garbage collector leaves alone what the block makes, both during it and afterwards."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _collect_garbage_rarely() -> None:
    # Imports make long-lived objects only, so collecting among them is wasted time, at exit too.
    gc.set_threshold(100_000, 20, 100)
    atexit.register(gc.freeze)


def _overview() -> str:
    lines = [
        "usage: tackroom COMMAND [options]",
        "",
        "Prove that a change did not make an LLM agent worse.",
        "",
    ]
    lines += [f"  {name:<10} {summary}" for name, summary in COMMANDS.items()]
    return "\n".join([*lines, "", "`tackroom COMMAND --help` lists a command's options."])
