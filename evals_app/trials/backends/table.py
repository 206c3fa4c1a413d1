"""The backends that are known by name."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from harnesses_app.runtime.errors import UserError, suggest

if TYPE_CHECKING:
    from evals_app.trials.backends.base import Backend

# Imported on first use: a run pays only for the backends that it uses.
BACKENDS = {
    "inprocess": "evals_app.trials.backends.inprocess:InProcess",
    "subprocess": "evals_app.trials.backends.subprocess:Subprocess",
    "kubernetes": "evals_app.trials.backends.kubernetes.backend:Kubernetes",
}
ALIASES = {"k8s": "kubernetes"}


def plain_name(written: str) -> str:
    """As the table would spell it, whether or not there is such a backend."""
    name = written.strip().lower()
    return ALIASES.get(name, name)


def backend_name(written: str) -> str:
    name = plain_name(written)
    if name not in BACKENDS:
        raise UserError(f'There is no backend named "{written}". {suggest(name, BACKENDS)}', field="backend")
    return name


def backend_class(written: str) -> "type[Backend]":
    found: type[Backend] = resolve_name(BACKENDS[backend_name(written)])
    return found
