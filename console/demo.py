"""`tackroom serve --demo`: the shipped examples, and a real run to watch."""

from evals_app.packs.discovery import SHIPPED_EXAMPLES, Sources
from evals_app.running.requests import RunRequest
from evals_app.running.starting import start_run
from harnesses_app.actor import Actor
from harnesses_app.runtime.validation import parse

AGENT = "support_desk"


def with_examples(sources: Sources) -> Sources:
    roots = sorted(str(root) for root in SHIPPED_EXAMPLES.glob("*/harnesses"))
    return sources.model_copy(update={"harness_dirs": [*sources.harness_dirs, *roots]})


def start_demo(org_id: str, model: str | None) -> str:
    """The path of the page to watch."""
    # A small model wanders unless it is told not to. Some hosted ones refuse the parameter.
    parameters = {"temperature": 0} if model is None or model.startswith("local/") else {}
    request = parse(RunRequest, {"pack": AGENT, "model": model, "parameters": parameters})
    run, _ = start_run(Actor(org_id, "the demo", is_operator=True), request)
    return f"/runs/{run.pk}"
