"""The functions of the Python API. The overloads tell a type checker that only a dry run gives an estimate."""

from collections.abc import Mapping
from typing import Any, Literal, TypeVar, Unpack, overload

from pydantic import ValidationError

from tackroom._keywords import (
    CompareKeywords,
    ExperimentKeywords,
    Folders,
    RunKeywords,
    command_line,
    shows_keywords,
)
from tackroom._process import call, call_async
from tackroom.errors import Error
from tackroom.results import Estimate, Result, RunResult
from tackroom.study_results import ComparisonResult, ExperimentResult

SomeResult = TypeVar("SomeResult", bound=Result)


@overload
def run(
    harness_dir: Folders = None, *, dry_run: Literal[False] = False, **keywords: Unpack[RunKeywords]
) -> RunResult: ...
@overload
def run(
    harness_dir: Folders = None, *, dry_run: Literal[True], **keywords: Unpack[RunKeywords]
) -> Estimate: ...
@shows_keywords("run")
def run(
    harness_dir: Folders = None, *, dry_run: bool = False, **keywords: Unpack[RunKeywords]
) -> RunResult | Estimate:
    """Run packs against a model, as `tackroom run` does. The result is true only if the run passed."""
    return _result("run", RunResult, dict(keywords, harness_dir=harness_dir, dry_run=dry_run))


@overload
def compare(
    harness_dir: Folders = None, *, dry_run: Literal[False] = False, **keywords: Unpack[CompareKeywords]
) -> ComparisonResult: ...
@overload
def compare(
    harness_dir: Folders = None, *, dry_run: Literal[True], **keywords: Unpack[CompareKeywords]
) -> Estimate: ...
@shows_keywords("compare")
def compare(
    harness_dir: Folders = None, *, dry_run: bool = False, **keywords: Unpack[CompareKeywords]
) -> ComparisonResult | Estimate:
    """Tell whether a candidate is worse than a baseline, as `tackroom compare` does."""
    return _result("compare", ComparisonResult, dict(keywords, harness_dir=harness_dir, dry_run=dry_run))


@overload
def experiment(
    harness_dir: Folders = None, *, dry_run: Literal[False] = False, **keywords: Unpack[ExperimentKeywords]
) -> ExperimentResult: ...
@overload
def experiment(
    harness_dir: Folders = None, *, dry_run: Literal[True], **keywords: Unpack[ExperimentKeywords]
) -> Estimate: ...
@shows_keywords("experiment")
def experiment(
    harness_dir: Folders = None, *, dry_run: bool = False, **keywords: Unpack[ExperimentKeywords]
) -> ExperimentResult | Estimate:
    """Run several models, harnesses or agents on the same cases, as `tackroom experiment` does."""
    return _result("experiment", ExperimentResult, dict(keywords, harness_dir=harness_dir, dry_run=dry_run))


@overload
async def run_async(
    harness_dir: Folders = None, *, dry_run: Literal[False] = False, **keywords: Unpack[RunKeywords]
) -> RunResult: ...
@overload
async def run_async(
    harness_dir: Folders = None, *, dry_run: Literal[True], **keywords: Unpack[RunKeywords]
) -> Estimate: ...
@shows_keywords("run")
async def run_async(
    harness_dir: Folders = None, *, dry_run: bool = False, **keywords: Unpack[RunKeywords]
) -> RunResult | Estimate:
    """As `run`, but the event loop goes on while it waits. Cancelling the task stops the work."""
    return await _result_async("run", RunResult, dict(keywords, harness_dir=harness_dir, dry_run=dry_run))


@overload
async def compare_async(
    harness_dir: Folders = None, *, dry_run: Literal[False] = False, **keywords: Unpack[CompareKeywords]
) -> ComparisonResult: ...
@overload
async def compare_async(
    harness_dir: Folders = None, *, dry_run: Literal[True], **keywords: Unpack[CompareKeywords]
) -> Estimate: ...
@shows_keywords("compare")
async def compare_async(
    harness_dir: Folders = None, *, dry_run: bool = False, **keywords: Unpack[CompareKeywords]
) -> ComparisonResult | Estimate:
    """As `compare`, but the event loop goes on while it waits. Cancelling the task stops the work."""
    return await _result_async(
        "compare", ComparisonResult, dict(keywords, harness_dir=harness_dir, dry_run=dry_run)
    )


@overload
async def experiment_async(
    harness_dir: Folders = None, *, dry_run: Literal[False] = False, **keywords: Unpack[ExperimentKeywords]
) -> ExperimentResult: ...
@overload
async def experiment_async(
    harness_dir: Folders = None, *, dry_run: Literal[True], **keywords: Unpack[ExperimentKeywords]
) -> Estimate: ...
@shows_keywords("experiment")
async def experiment_async(
    harness_dir: Folders = None, *, dry_run: bool = False, **keywords: Unpack[ExperimentKeywords]
) -> ExperimentResult | Estimate:
    """As `experiment`, but the event loop goes on while it waits. Cancelling the task stops the work."""
    return await _result_async(
        "experiment", ExperimentResult, dict(keywords, harness_dir=harness_dir, dry_run=dry_run)
    )


def _result(command: str, kind: type[SomeResult], given: Mapping[str, Any]) -> SomeResult | Estimate:
    return _read(kind, call(command_line(command, given), quiet=bool(given.get("quiet"))))


async def _result_async(
    command: str, kind: type[SomeResult], given: Mapping[str, Any]
) -> SomeResult | Estimate:
    return _read(kind, await call_async(command_line(command, given), quiet=bool(given.get("quiet"))))


def _read(kind: type[SomeResult], reply: dict[str, Any]) -> SomeResult | Estimate:
    try:
        return Estimate.model_validate(reply) if reply.get("dry_run") else kind.model_validate(reply)
    except ValidationError as error:
        raise Error(
            "The command's result is not in the form that this release expects. If you named a server, "
            f"check that it has the same release. The report is in {reply.get('report_path')}."
        ) from error
