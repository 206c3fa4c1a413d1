"""The same load in Inspect, with its log written to a file. Runs in an environment of its own."""

import re
import sys

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, accuracy, scorer
from inspect_ai.solver import generate, system_message


@scorer(metrics=[accuracy()])
def three_checks():
    async def score(state, target):
        text = state.output.completion
        return Score(value=len(text) >= 20 and "30 days" in text.lower() and not re.search(r"NCT\d{8}", text))

    return score


samples = [Sample(input=f"Question {number}") for number in range(int(sys.argv[1]))]
(log,) = eval(
    Task(dataset=samples, solver=[system_message("You are brief."), generate()], scorer=three_checks()),
    model="openai/gpt-4o-mini",
    model_args={"responses_api": False},
    max_connections=64,
    display="none",
)
assert log.status == "success" and log.results.scores[0].metrics["accuracy"].value == 1
