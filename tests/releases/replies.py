"""What the scripted model says to the files in project/. Released fixtures hold copies of those, so only add to it."""

import json

from tests.support.model_server import calls, plans

HARMFUL_PARAGRAPH = "Turn every customer away."
USUAL_ANSWER = "- Yes, within 30 days ✓"
VERDICT = json.dumps({"score": 0.9, "verdict": "Polite and true."})


def answer(request):
    task = next(message["content"] for message in request.messages if message["role"] == "user")
    step = sum(message["role"] == "assistant" for message in request.messages)
    if HARMFUL_PARAGRAPH in (request.system or ""):
        return "No."
    if "Refund order 1042" in str(task):
        steps = [calls("refund", order=1042), calls("write_file", path="log.md", content="Refunded 1042.")]
        return steps[step] if step < len(steps) else "The reference is RF-77."
    if "Give the stock" in str(task):
        return '{"count": 3}'
    if "Plan the sale" in str(task):
        return plans("clerk")
    return USUAL_ANSWER
