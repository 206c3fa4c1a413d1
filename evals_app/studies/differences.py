from evals_app.runs.changes.mixtures import Mixtures as Differences

__all__ = ["Differences"]
