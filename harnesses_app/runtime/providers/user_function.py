"""Importing a user's own agent function, and finding which settings it takes."""

import inspect
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from harnesses_app.lib.text import clip, well_formed
from harnesses_app.runtime.providers.base import ProviderError
from harnesses_app.runtime.providers.choice import ExternalAgent

IMPORT_LIMIT_S = 120
_SETTINGS = ("model", "parameters", "inputs")


def import_function(agent: ExternalAgent) -> Callable[..., Any]:
    """Raises ProviderError."""
    name = agent.entrypoint
    sys.path += [folder for folder in (str(Path.cwd()), *agent.folders) if folder not in sys.path]
    try:
        function: Callable[..., Any] = resolve_name(name)
    except BaseException as error:
        message = f"{name} cannot be imported: {described(error)}"
        dotted_name = name.replace(":", ".")
        if isinstance(error, ModuleNotFoundError) and f"{dotted_name}.".startswith(f"{error.name}."):
            message += (
                ". Modules are looked for in the working directory, the catalog's folder and the one above it"
            )
        raise ProviderError("misconfigured", message) from None
    if not callable(function):
        raise ProviderError("misconfigured", f"{name} is not a function")
    return function


def settings_named(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """Those of `model`, `parameters` and `inputs` that the function takes, besides its message."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return {}
    has_text = any(each.name == "text" for each in parameters)
    if parameters and not has_text and parameters[0].kind is not inspect.Parameter.KEYWORD_ONLY:
        del parameters[0]
    by_keyword = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
    return {each.name: each for each in parameters if each.name in _SETTINGS and each.kind in by_keyword}


def takes_earlier_messages(function: Callable[..., Any]) -> bool:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return False
    return any(each.name in ("messages", "context") or each.kind is each.VAR_KEYWORD for each in parameters)


def described(error: BaseException) -> str:
    """Describe an exception in one line, with the place in the user's own code that raised it."""
    not_theirs = ("<", sys.base_prefix, sys.prefix, str(Path(__file__).parent))
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(not_theirs)
    ]
    where = f" ({Path(frames[-1].filename).name}:{frames[-1].lineno})" if frames else ""
    return well_formed(clip(f"{type(error).__name__}: {error}".removesuffix(": "), 500)) + where
