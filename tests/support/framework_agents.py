"""The same small agent in pydantic-ai and in LangGraph, and a scripted model for it."""

import os
import re
from contextlib import contextmanager

from tests.support.model_server import calls

# LangChain would send its runs to LangSmith if the shell asked for that.
os.environ["LANGSMITH_TRACING"] = os.environ["LANGSMITH_TRACING_V2"] = "false"


def order_status(order: str) -> dict:
    """Look up an order."""
    return {"order": order, "status": "shipped"}


def model(request):
    """Look up the order that the last message names, and then say what the tool said."""
    if request.messages[-1]["role"] == "tool":
        return f"Found {request.last}"
    return calls("order_status", order=re.findall(r"[A-Z]\d+", request.last)[-1])


def pydantic_agent(url, tools=(order_status,), **settings):
    from pydantic_ai import Agent, InstrumentationSettings
    from pydantic_ai.capabilities import Instrumentation
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    return Agent(
        OpenAIChatModel("gpt-4o-mini", provider=OpenAIProvider(base_url=url, api_key="unused")),
        instructions="You track orders.",
        tools=tools,
        capabilities=[Instrumentation(InstrumentationSettings(**settings))],
    )


def langgraph_agent(url, tools=(order_status,)):
    """It makes spans once OpenInference's LangChainInstrumentor is switched on."""
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    chat = ChatOpenAI(model="gpt-4o-mini", base_url=url, api_key="unused").bind_tools(tools)

    def ask(state):
        return {"messages": [chat.invoke([("system", "You track orders."), *state["messages"]])]}

    graph = StateGraph(MessagesState).add_node(ask).add_node(ToolNode(tools, handle_tool_errors=True))
    graph.add_edge(START, "ask").add_edge("tools", "ask").add_conditional_edges("ask", tools_condition)
    return graph.compile()


@contextmanager
def asking(framework, url, provider, tools=(order_status,)):
    """An instrumented agent, as an async function from a message and a history to the new history."""
    if framework == "pydantic-ai":
        agent = pydantic_agent(url, tools, tracer_provider=provider)

        async def ask_agent(text, history=()):
            return (await agent.run(text, message_history=history)).all_messages()

        yield ask_agent
        return
    from openinference.instrumentation.langchain import LangChainInstrumentor

    graph = langgraph_agent(url, tools)

    async def ask_graph(text, history=()):
        return (await graph.ainvoke({"messages": [*history, ("user", text)]}))["messages"]

    LangChainInstrumentor().instrument(tracer_provider=provider)
    try:
        yield ask_graph
    finally:
        LangChainInstrumentor().uninstrument()
