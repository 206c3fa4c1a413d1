"""A schedule's settings, in the words of the form that set them."""

from collections.abc import Iterator

from evals_app.studies.rules import EVERY_SCORE
from harnesses_app.lib.text import Json, counted

_LABELS = {
    "judge_model": "judge",
    "concurrency": "trials at once",
    "scenarios": "only the scenarios",
    "tags": "only the tags",
    "max_cost": "budget in dollars",
    "max_trials": "budget in trials",
    "timeout_s": "time limit in seconds",
}
_SHARES = {
    "tolerance": "tolerance",
    "max_cost_increase": "cost may rise by",
    "max_latency_increase": "time may rise by",
}


def settings_in_words(request: Json) -> Iterator[str]:
    for name, value in request.items():
        if name in _SHARES:
            yield f"{_SHARES[name]} {100 * value:g}%"
        elif name == "max_score_drop":
            for score, drop in value.items():
                yield f"{'a score' if score == EVERY_SCORE else score} may fall by {drop:g}"
        elif name == "repeat":
            yield counted(value, "repeat")
        elif name != "packs" or len(value) > 1:
            yield f"{_LABELS.get(name, name.replace('_', ' '))}: {_shown(value)}"


def _shown(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}={each}" for key, each in value.items())
    if isinstance(value, bool):
        return "yes" if value else "no"
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)
