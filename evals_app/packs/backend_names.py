"""The names of the backends that a pack or a flag can choose."""

from harnesses_app.lib.errors import UserError, suggest

# Each is imported on first use, by `evals_app.trials.backends`, so a run pays only for the backends that it uses.
BACKENDS = {
    "inprocess": "evals_app.trials.backends.inprocess:InProcess",
    "subprocess": "evals_app.trials.backends.subprocess:Subprocess",
    "kubernetes": "evals_app.trials.backends.kubernetes.backend:Kubernetes",
}
ALIASES = {"k8s": "kubernetes"}


def plain_name(written: str) -> str:
    """Normalise a backend's name and resolve its alias, without checking that the backend exists."""
    name = written.strip().lower()
    return ALIASES.get(name, name)


def backend_name(written: str) -> str:
    name = plain_name(written)
    if name not in BACKENDS:
        raise UserError(f'There is no backend named "{written}". {suggest(name, BACKENDS)}', field="backend")
    return name
