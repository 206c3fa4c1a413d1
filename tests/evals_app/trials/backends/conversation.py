"""One trial with a history, an image, a simulated user, a state and a code check, to try each way of working it."""

import base64
import json

from tests.support.model_server import calls

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP4z8DwHwAFAAH/VscvDQAAAABJRU5ErkJggg=="
)
CANCEL = {
    "name": "cancel",
    "parameters": {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]},
    "entrypoint": "shop:cancel",
}
HISTORY = [{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "How can I help?"}]


def write_pack(project, model):
    project.write(
        "harnesses/clerk/shop.py",
        "def cancel(state, order):\n    state[order] = 'cancelled'\n    return 'Done.'\n",
    )
    project.write("harnesses/clerk/checks.py", "def keeps_b2(state):\n    return state['B2'] == 'open'\n")
    project.write("harnesses/clerk/lamp.png", PNG)
    project.scenario(
        description="Cancel this.",
        verbatim=True,
        history=HISTORY,
        fixtures=["../lamp.png"],
        state={"A7": "open", "B2": "open"},
        tools=[CANCEL],
        user={"instructions": "Your order is A7.", "model": "anthropic/player"},
        assertions=[
            {"type": "state_match", "value": {"A7": "cancelled"}},
            {"type": "python", "entrypoint": "checks:keeps_b2"},
        ],
        optional_eval={"rubric": "Kind.", "min_score": 0.5},
    )
    model.agent = reply


def reply(request):
    if request.body["model"] == "player":
        return "It is A7." if request.last == "Which order?" else "[END]"
    if request.messages[-1]["role"] == "tool":
        return "It is cancelled."
    sent = json.dumps(request.messages)
    if base64.b64encode(PNG).decode() not in sent or "How can I help?" not in sent:
        return "I lack the image or the history."
    return calls("cancel", order="A7") if "It is A7." in sent else "Which order?"


def write_traced_pack(project, model):
    """A real pydantic-ai agent, whose call is known only from its spans."""
    code = f"""
        from pydantic_ai import Agent
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.providers.openai import OpenAIProvider

        def cancel(order: str) -> str:
            return "Done."

        Agent.instrument_all()
        agent = Agent(OpenAIChatModel("m", provider=OpenAIProvider("{model.url}", "unused")), tools=[cancel])

        async def answer(text):
            return (await agent.run(text)).output
    """
    project.write("traced_shop.py", code)
    project.agent(type="deterministic", model=None, entrypoint="traced_shop:answer", traces=True)
    project.scenario(assertions=[{"type": "tool_called", "name": "cancel", "arguments": {"order": "A7"}}])
    model.script = [calls("cancel", order="A7"), "It is cancelled."]
