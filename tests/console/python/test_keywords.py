"""The Python API's keywords, and the command lines that they give."""

import inspect
from pathlib import Path

import pytest
from django.core.management import load_command_class

import tackroom
from pytest_tackroom.options import OPTIONS
from tackroom._keywords import command_line


def parser_of(command):
    return load_command_class("evals_app", command).create_parser("tackroom", command)


def flags_of(command):
    actions = [each for each in parser_of(command)._actions if each.help != "==SUPPRESS=="]
    return {each.option_strings[0] for each in actions if each.dest not in ("help", "json")}


def parsed(command, **keywords):
    return parser_of(command).parse_args(command_line(command, keywords)[1:])


@pytest.mark.parametrize("suffix", ["", "_async"])
@pytest.mark.parametrize("command", ["run", "compare", "experiment"])
def test_the_keywords_are_the_commands_flags(command, suffix):
    keywords = inspect.signature(getattr(tackroom, command + suffix)).parameters.keys() - {"quiet"}
    assert {"--" + name.replace("_", "-") for name in keywords} == flags_of(command)


def test_each_pytest_option_is_a_flag_of_run():
    assert {f"--{option.flag}" for option in OPTIONS} <= flags_of("run")


def test_values_reach_the_command_as_they_were_given():
    parameters = {"temperature": 0, "user": "1", "stop": ["a=b", "é"], "logprobs": False}
    options = parsed(
        "run",
        harness_dir=[Path("a b"), "-c"],
        scenario="--dry-run",
        tag=("x", "y"),
        param=parameters,
        judge_param="seed=1",
        retries=0,
        strict=True,
        allow_skips=False,
        model=None,
        quiet=True,
    )
    assert (options.harness_dir, options.scenarios, options.tags) == (
        ["a b", "-c"],
        ["--dry-run"],
        ["x", "y"],
    )
    assert (dict(options.parameters), options.judge_parameters) == (parameters, [("seed", 1)])
    assert (options.retries, options.strict) == (0, True)
    assert options.allow_skips is options.model is options.dry_run is None


def test_a_gates_limits_are_numbers_or_percentages():
    options = parsed(
        "compare", tolerance=0.1, max_cost_increase="150%", max_score_drop={"tone": "5%", "*": 0.2}
    )
    assert (options.tolerance, options.max_cost_increase) == (0.1, 1.5)
    assert dict(options.max_score_drop) == {"tone": 0.05, "*": 0.2}


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"modle": "a"}, "unexpected keyword argument 'modle'. Did you mean 'model'?"),
        ({"tolerance": None}, "unexpected keyword argument 'tolerance'"),
        ({"model": ["a", "b"]}, "for 'model', not"),
        ({"repeat": 1.5}, "for 'repeat', not 1.5"),
        ({"tag": True}, "for 'tag', not True"),
    ],
)
def test_a_wrong_keyword_is_a_type_error(keywords, message):
    with pytest.raises(TypeError, match=message):
        tackroom.run(**keywords)


@pytest.mark.parametrize("name", ["harness_dir", "harness_agent", "scenario", "tag"])
def test_an_empty_selection_does_not_run_everything(name):
    with pytest.raises(tackroom.UsageError, match=f"{name} is empty"):
        tackroom.run(**{name: []})
