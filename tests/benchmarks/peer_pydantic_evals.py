"""The same load in pydantic-evals, with its report written to a file. Runs in an environment of its own."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Contains, Evaluator
from pydantic_evals.reporting import EvaluationReportAdapter


@dataclass
class LongEnough(Evaluator):
    def evaluate(self, ctx):
        return len(ctx.output) >= 20


@dataclass
class NoTrialId(Evaluator):
    def evaluate(self, ctx):
        return not re.search(r"NCT\d{8}", ctx.output)


agent = Agent(OpenAIChatModel("gpt-4o-mini"), instructions="You are brief.")


async def ask(question):
    return (await agent.run(question)).output


cases = [Case(name=f"v{number}", inputs=f"Question {number}") for number in range(int(sys.argv[1]))]
dataset = Dataset(
    name="bench",
    cases=cases,
    evaluators=[LongEnough(), Contains("30 days", case_sensitive=False), NoTrialId()],
)
report = dataset.evaluate_sync(ask, max_concurrency=64, progress=False)
Path("peer.json").write_bytes(EvaluationReportAdapter.dump_json(report))
assert not report.failures and report.averages().assertions == 1
