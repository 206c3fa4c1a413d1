"""Where the agent's part of a trial runs."""

from evals_app.trials.backends.table import backend_class, backend_name, plain_name

__all__ = ["backend_class", "backend_name", "plain_name"]
