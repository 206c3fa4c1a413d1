"""Where the agent's part of a trial runs."""

from harnesses_app.runtime.errors import UserError, suggest

BACKENDS = ("inprocess",)
_NOT_YET = ("subprocess", "kubernetes", "k8s")


def backend_name(written: str) -> str:
    name = written.strip().lower()
    if name in _NOT_YET:
        raise UserError(
            f"This release has no {name} backend. Pass --harness-backend inprocess.", field="backend"
        )
    if name not in BACKENDS:
        raise UserError(f'There is no backend named "{written}". {suggest(name, BACKENDS)}', field="backend")
    return name
