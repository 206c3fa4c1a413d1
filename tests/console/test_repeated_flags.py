import argparse
import json
from pathlib import Path

import pytest
from django.core.management import get_commands, load_command_class

from console.cli import COMMANDS
from harnesses_app.lib.repeated_flags import AppendPair, KeepLast


def only_warning(outcome):
    (warning,) = outcome.json["warnings"]
    assert outcome.err.count(warning) == 1
    return warning


def flags_of(parser):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for subparser in action.choices.values():
                yield from flags_of(subparser)
        elif action.option_strings and action.nargs != 0:
            yield action


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_with_a_value_keeps_all_values_or_notices_a_repeat(name):
    parser = load_command_class(get_commands()[name], name).create_parser("tackroom", name)
    for flag in flags_of(parser):
        wanted = AppendPair if flag.metavar == "KEY=VALUE" else (KeepLast, argparse._AppendAction)
        assert isinstance(flag, wanted), flag.option_strings


def test_the_last_model_is_used_and_the_stored_run_names_the_dropped_one(project, model):
    project.scenario()
    outcome = project.run("--model", "openai/a", "--model=openai/b", "--repeat", 1, "--repeat", 1)
    assert (outcome.code, outcome.result["model"]) == (0, "openai/b")
    assert '"openai/b" is used and "openai/a" is dropped' in only_warning(outcome)
    assert project.tackroom("runs", "show", "last", "--json").json["warnings"] == outcome.json["warnings"]


def test_only_a_repeated_key_of_a_parameter_is_dropped(project, model):
    project.scenario()
    outcome = project.run("--param", "seed=1", "--param", "top_p=1", "--param", "seed=2")
    assert only_warning(outcome).startswith('--param seed was given more than once, so "2" is used and "1"')
    assert outcome.json["packs"][0]["parameters"] == {"seed": 2, "top_p": 1}


@pytest.mark.parametrize(
    "command",
    [
        ["runs", "resume", "last"],
        ["runs", "retry", "last"],
        ["runs", "regrade", "last"],
        ["run", "--dry-run"],
        ["health"],
        ["compare", "--baseline", "last"],
    ],
    ids=" ".join,
)
def test_every_report_names_a_dropped_value(project, command):
    project.scenario()
    project.run()
    outcome = project.tackroom(*command, "--json", "--retries", 7, "--retries", 0)
    assert '"7" is dropped' in only_warning(outcome)


@pytest.mark.parametrize(
    ("candidates", "dropped"),
    [
        (["--candidate", "model=openai/a", "--candidate", "model=openai/b"], "model=openai/a"),
        (["--candidate", "param.seed=1,param.seed=2"], "1"),
    ],
)
def test_a_comparisons_file_names_a_dropped_setting(project, candidates, dropped):
    project.scenario()
    outcome = project.tackroom("compare", "--json", "--baseline", "current", *candidates)
    warning = only_warning(outcome)
    assert f'"{dropped}" is dropped' in warning
    assert json.loads(Path(outcome.json["report_path"]).read_text())["warnings"] == [warning]


def test_a_dropped_address_is_shown_without_its_password(project):
    addresses = ["--base-url", "http://me:hunter2@127.0.0.1:1/v1", "--base-url", "http://127.0.0.1:2/v1"]
    outcome = project.tackroom("providers", "add", "mine", *addresses)
    assert '"http://127.0.0.1:1/v1" is dropped' in outcome.err and "hunter2" not in outcome.err
