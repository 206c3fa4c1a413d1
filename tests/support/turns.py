"""Running the real agent loop against the scripted server, with no database."""

import asyncio
from dataclasses import dataclass, field

from harnesses_app.runtime.context import Context, SessionState
from harnesses_app.runtime.conversation import Conversation
from harnesses_app.runtime.layers import Layer
from harnesses_app.runtime.loop import Turn
from harnesses_app.runtime.merge import merge
from harnesses_app.runtime.messages import Message
from harnesses_app.runtime.providers.base import CallLog, ModelRequest, ProviderError
from harnesses_app.runtime.providers.choice import ModelChoice
from harnesses_app.runtime.providers.client import ClientPool
from harnesses_app.runtime.providers.table import PROVIDERS
from harnesses_app.runtime.tools import Tool

CHOICES = {
    "chat": ModelChoice(provider="openai", name="tested"),
    "responses": ModelChoice(provider="openai", name="tested", api="responses"),
    "anthropic": ModelChoice(provider="anthropic", name="tested"),
}


async def _echo(arguments, context):
    return {"heard": arguments}


ECHO = Tool(
    "echo", "Repeats its arguments.", {"type": "object", "properties": {"word": {"type": "string"}}}, _echo
)


@dataclass
class Taken:
    log: CallLog = field(default_factory=CallLog)
    events: list = field(default_factory=list)
    result: object = None
    error: ProviderError | None = None


def _using(protocol, retries, changes, work):
    async def run():
        taken = Taken()
        async with ClientPool(PROVIDERS, retries) as pool:
            try:
                taken.result = await work(
                    pool, await pool.client(CHOICES[protocol].model_copy(update=changes)), taken
                )
            except ProviderError as error:
                taken.error = error
        return taken

    return asyncio.run(run())


def take_turn(
    protocol="chat", *, question="Hello", retries=0, max_iterations=None, streamed=False, **changes
):
    setup = merge([Layer(kind="harness", system_prompt="Be brief.", max_iterations=max_iterations)])

    def work(pool, client, taken):
        def emit(kind, data, private=None):
            taken.events.append((kind, data))

        conversation = Conversation([Message("user", question)])
        context = Context(
            SessionState("session", setup.new_workspace()), conversation, client, pool, taken.log, emit
        )
        return Turn(setup, context, [].append if streamed else None, extra_tools={"echo": ECHO}).run()

    return _using(protocol, retries, changes, work)


def ask(protocol, on_text=None):
    request = ModelRequest("Be brief.", [Message("user", "Hello")], (ECHO,), on_text=on_text)
    return _using(protocol, 0, {}, lambda pool, client, taken: client.complete(request, taken.log))
