"""Where the agent's part of a trial runs."""

from pkgutil import resolve_name

from evals_app.packs.backend_names import BACKENDS, backend_name
from evals_app.trials.backends.base import Backend


def backend_class(written: str) -> type[Backend]:
    found: type[Backend] = resolve_name(BACKENDS[backend_name(written)])
    return found
