"""Tackroom's commands as Python functions. Each takes the command's flags as keywords, and returns its JSON.

result = tackroom.run("harnesses", model="openai/gpt-6-luna", repeat=3)
assert result, result.summary
"""

from tackroom._commands import compare, compare_async, experiment, experiment_async, run, run_async
from tackroom.errors import Error, NotPassed, UsageError
from tackroom.results import Estimate, RunResult, Trial
from tackroom.study_results import ComparisonResult, ExperimentResult

__all__ = [
    "ComparisonResult",
    "Error",
    "Estimate",
    "ExperimentResult",
    "NotPassed",
    "RunResult",
    "Trial",
    "UsageError",
    "compare",
    "compare_async",
    "experiment",
    "experiment_async",
    "run",
    "run_async",
]
