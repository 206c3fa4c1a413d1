"""Places in a scenario's YAML."""

from typing import Any

from evals_app.packs.scenarios.written import OPTIONAL_EVAL
from evals_app.packs.yaml_text.reader import Location

CRITERIA: Location = (*OPTIONAL_EVAL, "criteria")


def value_at(data: Any, location: Location) -> Any:
    """None if the data has nothing there."""
    for step in location:
        if isinstance(data, list) and isinstance(step, int) and step < len(data):
            data = data[step]
        else:
            data = data.get(step) if isinstance(data, dict) else None
    return data
