"""An agent of the user's own can ask for a case's inputs, and the right answer is one of them."""

from collections.abc import Collection

from evals_app.models import StoredPack
from harnesses_app.definitions.queries import listed, profile_of
from harnesses_app.models import Agent


def answer_warning(stored: StoredPack, answer_inputs: Collection[str] = ("answer",)) -> str:
    """Why the pack's agent may see the inputs that hold a table's right answers. Blank if it cannot."""
    agent = listed(Agent, stored.org_id).filter(name=stored.agent_id).first()
    external = profile_of(agent).external if agent else None
    if external is None or not answer_inputs:
        return ""
    effect = "It could pass by repeating that, so make sure that it does not use it."
    # Only importing the function would tell which arguments it names.
    if external.entrypoint:
        return (
            f"The agent is a function of your own. If {external.entrypoint} has an argument named "
            f'"inputs", it gets every column, including the right answer. {effect}'
        )
    if external.slots & {"inputs", *(f"inputs.{name}" for name in answer_inputs)}:
        return f"The agent is a service whose request_template sends it the right answer. {effect}"
    return ""
