"""Whether a tool's function can take the calls that the tool's `parameters` allow."""

from collections.abc import Iterator
from pathlib import Path

from evals_app.packs.frozen_code.python_modules import FunctionNode, parameters_of
from evals_app.packs.problems import shown
from harnesses_app.lib.text import Json, quoted


def signature_faults(function: FunctionNode, path: Path, schema: Json) -> Iterator[str]:
    title, signature = f"{function.name} ({shown(path)}:{function.lineno})", function.args
    positional = [each.arg for each in (*signature.posonlyargs, *signature.args)]
    declared, required = schema["properties"], schema.get("required", ())
    if not positional and signature.vararg:
        return
    if not positional or (positional[0] in declared and not signature.posonlyargs):
        yield f"{title} is given the state first. Put a parameter for it before the tool's own."
        return
    parameters = parameters_of(function)
    del parameters[positional[0]]
    for each in signature.posonlyargs[1:]:
        yield f'{title} takes "{each.arg}" only by position, but arguments come by name. Remove the "/".'
    for name in declared:
        if name not in parameters and not signature.kwarg:
            yield f"the tool has the parameter {quoted(name)}, but {title} does not. Add it there."
    for name, is_needed in parameters.items():
        if is_needed and name not in required:
            keys = '"required"' if name in declared else '"properties" and "required"'
            yield f'{title} needs "{name}", which a call may lack. List it under {keys}, or give it a default.'
