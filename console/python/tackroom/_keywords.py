"""The keywords of each function, and the command line that they stand for.

A keyword is its flag's name with underscores. None means that the flag is not given.
"""

import inspect
import json
import os
from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypedDict, TypeVar, get_type_hints

from pydantic import TypeAdapter, ValidationError

from tackroom.errors import UsageError
from tackroom.results import RunResult

Function = TypeVar("Function", bound=Callable[..., Any])
File = str | Path
Folders = File | Sequence[File] | None
# For a flag that can be repeated: one value, or several.
Texts = str | Sequence[str] | None
Parameters = Mapping[str, Any] | Texts
# Such as 0.1 or "10%".
Share = float | str
# An empty list gives no flag, which for these would run everything.
_SELECTORS = ("harness_dir", "harness_agent", "scenario", "tag")


class _SharedKeywords(TypedDict, total=False):
    example: str | None
    agent_providers_catalog: File | None
    mcp_providers_catalog: File | None
    harness_agent: Texts
    user_harness_run_all: bool
    strict: bool
    param: Parameters
    scenario: Texts
    tag: Texts
    repeat: int | None
    harness_backend: str | None
    judge_model: str | None
    judge_param: Parameters
    concurrency: int | None
    timeout: float | None
    retries: int | None
    max_trials: int | None
    max_cost: float | None
    allow_skips: bool
    markdown: File | None
    harness_verbose: bool
    server: str | None
    # The only one that is not a flag. It keeps the command's progress and summary off stderr.
    quiet: bool


class RunKeywords(_SharedKeywords, total=False):
    model: str | None
    harness: str | None
    cases_from: File | None
    reuse: str | RunResult | None
    only_failed: str | RunResult | None
    harness_fail_fast: bool
    junit: File | None


class CompareKeywords(_SharedKeywords, total=False):
    baseline: File | RunResult | None
    candidate: File | RunResult | None
    resume: str | None
    tolerance: Share | None
    max_score_drop: Share | Mapping[str, Share] | Sequence[str] | None
    max_cost_increase: Share | None
    max_latency_increase: Share | None
    model: str | None
    harness: str | None
    junit: File | None


class ExperimentKeywords(_SharedKeywords, total=False):
    model: Texts
    harness: Texts
    arm: Texts
    resume: str | None


KEYWORDS = {"run": RunKeywords, "compare": CompareKeywords, "experiment": ExperimentKeywords}


def _types(command: str) -> dict[str, Any]:
    return {"harness_dir": Folders, **get_type_hints(KEYWORDS[command]), "dry_run": bool}


def command_line(command: str, given: Mapping[str, Any]) -> list[str]:
    """Raises TypeError for an unknown keyword or a value of the wrong type. The command checks the rest."""
    types, arguments = _types(command), [command, "--json"]
    for name, value in given.items():
        if name not in types:
            advice = "".join(f". Did you mean {match!r}?" for match in get_close_matches(name, types, n=1))
            raise TypeError(f"{command}() got an unexpected keyword argument {name!r}{advice}")
        if value is None:
            continue
        try:
            checked = TypeAdapter(types[name]).validate_python(value)
        except ValidationError:
            wanted = inspect.formatannotation(types[name])
            raise TypeError(f"{command}() takes {wanted} for {name!r}, not {value!r}") from None
        if name != "quiet":
            arguments += _flags(name, checked)
    return arguments


def _flags(name: str, value: Any) -> list[str]:
    flag = "--" + name.replace("_", "-")
    if isinstance(value, bool):
        return [flag] if value else []
    values = _values(name, value)
    if not values and name in _SELECTORS:
        raise UsageError(f"{name} is empty, so it chooses nothing. Leave it out to use the default.")
    # With the equals sign, a value that starts with a dash is still a value.
    return [f"{flag}={each}" for each in values]


def _values(name: str, value: Any) -> list[str]:
    if isinstance(value, RunResult):
        return [value.run_id]
    if isinstance(value, Mapping):
        # As JSON, the parameter "1" stays a text and does not become a number.
        write = str if name == "max_score_drop" else json.dumps
        return [f"{key}={write(each)}" for key, each in value.items()]
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [os.fspath(each) for each in value]
    return [str(value)]


def shows_keywords(command: str) -> Callable[[Function], Function]:
    """List each keyword in the function's signature, for `help` and for completion in notebooks."""

    def decorate(function: Function) -> Function:
        first, *others = (
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=False if hint is bool else None, annotation=hint
            )
            for name, hint in _types(command).items()
        )
        parameters = [first.replace(kind=inspect.Parameter.POSITIONAL_OR_KEYWORD), *others]
        vars(function)["__signature__"] = inspect.signature(function).replace(parameters=parameters)
        function.__module__ = "tackroom"
        return function

    return decorate
