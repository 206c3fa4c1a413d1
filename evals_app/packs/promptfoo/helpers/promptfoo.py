"""Calls a check that was written for promptfoo, and gives its result in the form that Tackroom reads."""

import asyncio
import importlib.util
import inspect
import json
import math
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

Json = dict[str, Any]
_MISSING = ("provider", "providerResponse", "test", "logProbs", "trace", "metadata")


class Context(dict[str, Any]):
    """Asking for what only promptfoo has makes the trial an error, whatever the check would do without it."""

    def __missing__(self, name: str) -> Any:
        if name in _MISSING:
            sys.exit(f"Tackroom has no context[{name!r}]. Write the check without it.")
        raise KeyError(name)

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self or name in _MISSING else default


@cache
def copied_function(path: str, name: str = "get_assert") -> Any:
    file = Path(__file__).parent / path
    sys.path.insert(0, str(file.parent))
    spec = importlib.util.spec_from_file_location(file.stem, file)
    assert spec and spec.loader
    found: Any = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(found)
    for part in name.split("."):
        found = getattr(found, part)
    return found


def run_check(
    function: Callable[[Any, Json], Any],
    answer: str,
    inputs: Json,
    messages: list[Json],
    *,
    threshold: float | None = None,
    negated: bool = False,
    parses_answer: bool = False,
    config: Any = None,
) -> Json:
    # The last message still has the white space around the answer.
    last = messages[-1].get("content")
    output: Any = last if isinstance(last, str) and last.strip() == answer else answer
    if parses_answer:
        with suppress(ValueError):
            output = json.loads(output)
    try:
        returned = function(output, _context(inputs, messages, config))
        if inspect.iscoroutine(returned):
            with ThreadPoolExecutor(1) as thread:
                returned = thread.submit(asyncio.run, returned).result()
        passed, score, reason = _read(returned, threshold)
    except ImportError:
        # A package that is not installed says nothing about the answer.
        raise
    except Exception as error:
        # promptfoo fails a check that raises, even a negated one.
        return {"pass": False, "reason": f"{type(error).__name__}: {error}"}
    result = {"pass": passed != negated, "reason": reason}
    # Tackroom's scores are from 0 to 1.
    return result | {"score": score} if score is not None and 0 <= score <= 1 else result


def _context(inputs: Json, messages: list[Json], config: Any) -> Context:
    variables = dict(inputs)
    # Tackroom gives every case this topic unless it has its own.
    if variables.get("topic") == "User harness":
        del variables["topic"]
    variables |= json.loads(variables.pop("code_vars", "{}"))
    prompts = [message["content"] for message in messages if message["role"] == "user"]
    context = Context(vars=variables, prompt=prompts[-1])
    if config is not None:
        context["config"] = config
    return context


def _read(returned: Any, threshold: float | None) -> tuple[bool, float | None, str]:
    """Whether a returned value passes, with its score and its reason."""
    if isinstance(returned, str):
        returned = json.loads(returned if returned.startswith("{") else returned.lower())
    if isinstance(returned, bool):
        return returned, None, ""
    if _is_number(returned):
        passed = returned > 0 if threshold is None else returned >= threshold
        return passed, float(returned), f"returned {returned}"
    if isinstance(returned, dict):
        passed, score, reason = (
            returned.get("pass", returned.get("pass_")),
            returned.get("score"),
            returned.get("reason"),
        )
        if isinstance(passed, bool) and score is not None and _is_number(score) and isinstance(reason, str):
            return passed and (threshold is None or score >= threshold), float(score), reason
    raise ValueError("a check must return a boolean, a number, or all of pass, score and reason")


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)
