"""Reading a scenario's `state`: the data that its tools read and change."""

from evals_app.packs.attachments import Attachments
from evals_app.packs.yaml_reader import Document


def read_state(document: Document, attachments: Attachments, texts: dict[str, str]) -> str | None:
    """Add the state to `texts` as JSON, and return its key there."""
    return None
