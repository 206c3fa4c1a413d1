"""Run in a checkout, prints the commands, routes and names that Django, argparse and Celery know."""

import argparse
import os
import pkgutil
import re
import tomllib
from pathlib import Path

import django
from celery import current_app
from django.apps import apps
from django.core.management import get_commands, load_command_class
from django.urls import URLResolver, get_resolver
from django.utils.module_loading import autodiscover_modules

ROOT = Path(os.environ["PYTHONPATH"])
# Deployments and migration files name these.
PYTHON_NAMES = (
    "console.asgi:application",
    "console.cli:main",
    "console.settings",
    "harnesses_app.models.fields:AnyTextField",
    "harnesses_app.models.fields:DocumentField",
    "harnesses_app.models.fields:IdField",
)


def own_apps():
    return [app for app in apps.get_app_configs() if (ROOT / app.name.partition(".")[0]).is_dir()]


def commands():
    owners = {app.name for app in own_apps()}
    for name, owner in get_commands().items():
        if owner in owners:
            yield from _parser(name, load_command_class(owner, name).create_parser("tackroom", name))


def _parser(command, parser):
    yield f"command {command}"
    for position, action in enumerate(parser._get_positional_actions(), 1):
        if isinstance(action, argparse._SubParsersAction):
            for name, subparser in action.choices.items():
                yield from _parser(f"{command} {name}", subparser)
        else:
            yield from _uses(f"argument {command} #{position}", action)
    if not any(action.required for action in parser._get_optional_actions()):
        yield f"command {command} (needs no flag)"
    for action in parser._get_optional_actions():
        # Django's own flags are hidden.
        if action.help != argparse.SUPPRESS and action.dest != "help":
            for flag in action.option_strings:
                yield from _uses(f"flag {command} {flag}", action)


def _uses(name, action):
    """One line for each way to write it, so that accepting more removes none."""
    yield name if action.nargs == 0 else f"{name} VALUE"
    yield from (f"{name} {choice}" for choice in action.choices or ())
    if action.nargs in ("*", "+") or isinstance(action, argparse._AppendAction):
        yield f"{name} (several)"
    if not action.option_strings and action.nargs in ("?", "*"):
        yield f"{name} (optional)"


def routes(patterns, prefix="/"):
    for entry in patterns:
        path = prefix + re.sub(r"<path:\w+>", "{…}", re.sub(r"<(?!path:)[\w:]+>", "{}", str(entry.pattern)))
        if path.startswith("/admin"):
            yield "route GET /admin/"
        elif isinstance(entry, URLResolver):
            yield from routes(entry.url_patterns, path)
        else:
            view = getattr(entry.callback, "view_class", None)
            methods = [name for name in ("get", "post", "put", "patch", "delete") if hasattr(view, name)] or [
                "get"
            ]
            # Every page inherits a POST, whether or not it has a form.
            yield from (f"route {name.upper()} {path}" for name in methods[: None if "/api/" in path else 1])


def names():
    yield from (f"app {app.label}" for app in own_apps())
    autodiscover_modules("tasks")
    yield from (f"task {name}" for name in current_app.tasks if not name.startswith("celery."))
    scripts = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
    yield from (f"script {name} {target}" for name, target in scripts.items())
    for name in PYTHON_NAMES:
        pkgutil.resolve_name(name)
        yield f"python {name}"


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
    django.setup()
    print(*commands(), *routes(get_resolver().url_patterns), *names(), sep="\n")
