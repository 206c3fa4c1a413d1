"""`traces: true` through the real command, with real frameworks and the user's own exporter."""

import threading
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support import framework_agents as agents

ROOT = Path(__file__).parents[4]
AGENT = """
import functools, json, os, threading

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

from tests.support import framework_agents

URL, lock = os.environ["OPENAI_BASE_URL"], threading.Lock()

@functools.cache
def start_exporting():
    provider = TracerProvider()
    exporter = ConsoleSpanExporter(out=open("spans.txt", "a"), formatter=lambda span: span.name + "\\n")
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)

if os.environ["FRAMEWORK"] == "pydantic-ai":
    agent = framework_agents.pydantic_agent(URL)

    async def answer(text):
        start_exporting()  # Only once the trials have begun.
        return (await agent.run(text)).output
else:
    from openinference.instrumentation.langchain import LangChainInstrumentor

    start_exporting()
    LangChainInstrumentor().instrument()
    graph = framework_agents.langgraph_agent(URL)

    def answer(text):
        return graph.invoke({"messages": [("user", text)]})["messages"][-1].content
"""


def run(processes, model, framework, count, *flags):
    all_started = threading.Event()

    def reply(request):
        # The first replies wait, so that trials overlap however fast the machine is.
        if len(model.requests) >= min(count, 32):
            all_started.set()
        said = agents.model(request)
        return said if all_started.is_set() else replace(said, gate=all_started)

    model.agent = reply
    processes.write("shop.py", AGENT)
    entry = {"id": "clerk", "type": "deterministic", "entrypoint": "shop:answer", "traces": True}
    processes.write("agent_providers/clerk.yaml", entry)
    processes.scenario(
        description="Where is A{n}?",
        verbatim=True,
        inputs={"matrix": [{"label": f"v{n}", "n": n} for n in range(count)]},
        assertions=[
            {"type": "tool_called", "name": "order_status", "arguments": {"order": "A{n}"}},
            {"type": "max_tool_calls", "value": 1},
            {"type": "tool_not_called", "name": "refund"},
        ],
    )
    outcome = processes.process("run", "--harness-json", *flags, FRAMEWORK=framework, PYTHONPATH=str(ROOT))
    assert outcome.code == 0 and len(outcome.results) == count, outcome.err + outcome.out[:3000]
    return outcome


@pytest.mark.slow
@pytest.mark.parametrize("framework", ["pydantic-ai", "langgraph"])
def test_no_span_of_200_trials_at_concurrency_32_goes_to_the_wrong_one(processes, model, framework):
    outcome = run(processes, model, framework, 200, "--concurrency", "32")
    assert {result["usage"]["input_tokens"] for result in outcome.results} == {200}
    assert model.most_in_flight >= 32
    exported = (processes.folder / "spans.txt").read_text().splitlines()
    assert sum(name.endswith("order_status") for name in exported) == 200
    assert sum(name.lower().startswith("chat") for name in exported) == 400


@pytest.mark.slow
def test_spans_are_read_on_the_subprocess_backend(processes, model):
    run(processes, model, "pydantic-ai", 1, "--harness-backend", "subprocess")
